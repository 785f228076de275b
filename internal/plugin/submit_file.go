package plugin

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	name := cmp.Or(f.Name, job.Name)
	if name == "" {
		name = build.NewJobName(job.GenerateName)
	}
	// What `kubectl get -o yaml` added belongs to an earlier object.
	job.Status, job.ObjectMeta = rayv1.RayJobStatus{}, metav1.ObjectMeta{
		Name: name, Namespace: namespace, OwnerReferences: job.OwnerReferences,
		Labels: labels.Merge(job.Labels, f.Labels), Annotations: labels.Merge(job.Annotations, f.Annotations),
	}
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
