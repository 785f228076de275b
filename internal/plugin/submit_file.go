package plugin

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/build"
)

func (f *submitFlags) jobFromFile(a *app) (*rayv1.RayJob, error) {
	text, err := a.readFile(f.file)
	if err != nil {
		return nil, err
	}
	job, err := build.ParseJobFile(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.file, err)
	}
	namespace, err := a.namespaceFor(job.Namespace)
	if err != nil {
		return nil, err
	}
	build.MakeNew(job, namespace, cmp.Or(f.Name, job.Name))
	job.Labels, job.Annotations = labels.Merge(job.Labels, f.Labels), labels.Merge(job.Annotations, f.Annotations)
	switch spec := &job.Spec; {
	case f.KeepCluster:
		build.KeepCluster(spec)
	case f.all.Changed("ttl-seconds-after-finished"):
		spec.ShutdownAfterJobFinishes, spec.TTLSecondsAfterFinished = true, f.TTLSeconds
	}
	if err := build.ValidateJob(job); err != nil {
		return nil, fmt.Errorf("%s: %w", f.file, err)
	}
	return job, build.Amend(job, f.jobOptions())
}
