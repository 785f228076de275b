package submit

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// Rerun creates a copy of a finished job under a new name, with the same packages and a Secret of its own.
// The job itself keeps its result.
func Rerun(ctx context.Context, c *ops.Client, job *rayv1.RayJob) (*rayv1.RayJob, error) {
	again, err := Copy(ctx, c, job)
	if err != nil {
		return nil, err
	}
	return again.Job, again.Create(ctx, c, again.Job)
}

// Copy returns what Rerun would create, once it has found all that it needs.
func Copy(ctx context.Context, c *ops.Client, job *rayv1.RayJob) (*Stored, error) {
	if err := ops.RunAgain.Check(job); err != nil {
		return nil, err
	}
	ref, again := view.RefOf(job), &Stored{Job: build.CopyJob(job)}
	if name := job.Annotations[rayv1.AnnotationRuntimeEnvSecret]; name != "" {
		data, err := secretReader(ctx, c, job.Namespace)(name)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("read the runtime environment of %s: %w", ref, err)
		}
		if again.RuntimeEnv = data[rayv1.RuntimeEnvSecretKey]; again.RuntimeEnv == nil {
			return nil, view.Refuse("%s cannot run again: its runtime environment, such as its variables and "+
				"pip packages, was in the Secret %s, which is gone. Submit it again", ref, name)
		}
	}
	if refs := job.Annotations[rayv1.AnnotationPackages]; refs != "" {
		switch err := hasPackages(ctx, c, job.Namespace, strings.Split(refs, ",")); {
		case apierrors.IsNotFound(err):
			return nil, view.Refuse("%s cannot run again: the server no longer has its folder. Submit it again", ref)
		case err != nil:
			return nil, fmt.Errorf("look for the folder of %s: %w", ref, err)
		}
	}
	return again, nil
}
