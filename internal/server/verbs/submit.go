package verbs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/web"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/pack"
	"github.com/remora-ray/remora/internal/user/submit"
)

// uploadTimeout bounds how long a slow sender holds memory that others may need.
const uploadTimeout = 3 * time.Minute

// submit stores a folder, and creates a RayJob that runs in it.
func (v *Verbs) submit(ctx context.Context, c *call) error {
	namespace := c.PathValue("namespace")
	create := []access.Right{access.OnKind("create", rayv1.KindRayJob, "")}
	need := access.Need{Action: "submitting a job", Namespace: namespace, Rights: create}
	if err := v.Rights.Require(ctx, c.caller, need); err != nil {
		return err
	}
	release, err := v.uploads.reserve(c.caller.Username, c.ContentLength)
	if err != nil {
		return err
	}
	defer release()

	control := http.NewResponseController(c.out.w)
	_ = control.SetReadDeadline(time.Now().Add(uploadTimeout))
	c.Body = http.MaxBytesReader(c.out.w, c.Body, MaxSubmission)
	sent, err := readForm(c.Request)
	if err != nil {
		return err
	}
	_ = control.SetReadDeadline(time.Time{})
	request, err := newRequest(namespace, sent)
	if err != nil {
		return web.Failure(http.StatusUnprocessableEntity, "job: "+err.Error())
	}

	stored, err := submit.Store(ctx, c.client, request, silent{})
	if err != nil {
		return err
	}
	job := stored.Job
	job.Spec.JobID = request.Job.Spec.JobID
	if err := stored.Create(ctx, c.client, job); err != nil {
		return err
	}
	job.APIVersion, job.Kind = rayv1.GroupVersion.String(), rayv1.KindRayJob
	c.out.contentType = typeJSON
	c.out.start(http.StatusCreated)
	return c.out.json(job, nil)
}

// newRequest reads nothing but what was sent.
func newRequest(namespace string, sent *form) (none submit.Request, _ error) {
	job, err := build.DecodeJob(sent.job)
	if err != nil {
		return none, err
	}
	spec := &job.Spec
	switch mode := cmp.Or(spec.SubmissionMode, rayv1.HTTPMode); {
	case cmp.Or(job.Namespace, namespace) != namespace:
		return none, fmt.Errorf("metadata.namespace: it must be %s, as in the path, or left out", namespace)
	case mode != rayv1.HTTPMode && mode != rayv1.InteractiveMode:
		return none, errors.New("spec.submissionMode: leave it out, as a job with a stored folder is in HTTPMode")
	}
	spec.SubmissionMode = rayv1.HTTPMode
	build.MakeNew(job, namespace, job.Name)
	environment, err := pack.PrepareUploaded(spec.RuntimeEnvYAML, sent.archive)
	if err != nil {
		return none, fmt.Errorf("spec.runtimeEnvYAML: %w", err)
	}
	if err := build.ValidateJob(job); err != nil {
		return none, err
	}
	resources, err := manifest.EntrypointResources(spec)
	return submit.Request{Job: job, Packages: environment.Packages, Submission: ray.Submission{
		Entrypoint: spec.Entrypoint, RuntimeEnv: environment.JSON, Metadata: spec.Metadata,
		NumCPUs: spec.EntrypointNumCpus, NumGPUs: spec.EntrypointNumGpus, Resources: resources,
	}}, err
}

type silent struct{}

func (silent) Say(string, ...any) {}

func (silent) Progress(string) {}
