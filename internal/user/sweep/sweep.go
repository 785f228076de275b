// Package sweep runs one command with many settings, as a RayJob for each. A sweep is no object of its own:
// it is the jobs that have its name as a label.
package sweep

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/user/ops"
)

// annotationSize is the number of a sweep's settings, which shows that some have no job.
const annotationSize = "remora.ray.io/sweep-size"

// A Sweep is the jobs of one name, as they were when it was read.
type Sweep struct {
	Namespace, Name string
	// Jobs are all of them, oldest first, with those that a rerun has replaced.
	Jobs []*rayv1.RayJob
}

// List returns a namespace's sweeps, by name.
func List(ctx context.Context, c *ops.Client, namespace string) ([]*Sweep, error) {
	return read(ctx, c, namespace, client.HasLabels{rayv1.LabelSweep})
}

// Get returns a sweep that has at least one job.
func Get(ctx context.Context, c *ops.Client, namespace, name string) (*Sweep, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	found, err := read(ctx, c, namespace, client.MatchingLabels{rayv1.LabelSweep: name})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("there is no sweep %q in the namespace %s", name, namespace)
	}
	return found[0], nil
}

func read(ctx context.Context, c *ops.Client, namespace string, which client.ListOption) (sweeps []*Sweep, _ error) {
	jobs, err := ops.ListAs[*rayv1.RayJob](ctx, c, &rayv1.RayJobList{}, client.InNamespace(namespace), which)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(jobs, rayspec.ByAge)
	byName := map[string][]*rayv1.RayJob{}
	for _, job := range jobs {
		name := job.Labels[rayv1.LabelSweep]
		byName[name] = append(byName[name], job)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		sweeps = append(sweeps, &Sweep{Namespace: namespace, Name: name, Jobs: byName[name]})
	}
	return sweeps, nil
}

// Latest returns the job that counts for each setting, by name.
func (s *Sweep) Latest() []*rayv1.RayJob {
	latest := map[string]*rayv1.RayJob{}
	for _, job := range s.Jobs {
		key := settingKey(job)
		// Times are in whole seconds. Within one, the job that has failed is the one that was run again.
		before := latest[key]
		if before == nil || before.CreationTimestamp.Before(&job.CreationTimestamp) || failed(before) {
			latest[key] = job
		}
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b *rayv1.RayJob) int { return cmp.Compare(a.Name, b.Name) })
}

// settingKey is the same for a job and its reruns.
func settingKey(job *rayv1.RayJob) string {
	return cmp.Or(job.Annotations[rayv1.AnnotationParameters], job.Name)
}

// Size is the number of settings. It is more than Latest has if jobs were deleted or never created.
func (s *Sweep) Size() int {
	size, _ := strconv.Atoi(s.Jobs[0].Annotations[annotationSize]) // Jobs that were labelled by hand have none.
	return max(size, len(s.Latest()))
}

// Failed returns the latest jobs that have failed.
func (s *Sweep) Failed() []*rayv1.RayJob {
	return slices.DeleteFunc(s.Latest(), func(job *rayv1.RayJob) bool { return !failed(job) })
}

func failed(job *rayv1.RayJob) bool { return job.Status.Result() == rayv1.ResultFailed }

// Ended reports whether a job will go no further by itself.
func Ended(job *rayv1.RayJob) bool {
	state := job.Status.JobDeploymentStatus
	return state.Finished() || state == rayv1.JobDeploymentStatusValidationFailed
}

// waiting reports whether a job has no cluster yet.
func waiting(job *rayv1.RayJob) bool {
	state := job.Status.JobDeploymentStatus
	return !Ended(job) && (job.Status.RayClusterName == "" || state == rayv1.JobDeploymentStatusSuspended)
}

// WaitingFirst returns all jobs in an order in which ending one never makes room for a later one.
func (s *Sweep) WaitingFirst() []*rayv1.RayJob {
	var first, others []*rayv1.RayJob
	for _, job := range slices.Backward(s.Jobs) {
		if waiting(job) {
			first = append(first, job)
		} else {
			others = append(others, job)
		}
	}
	return append(first, others...)
}

// SettingOf returns a job's parameters, or nil if it has none that can be read.
func SettingOf(job *rayv1.RayJob) (setting Setting) {
	if json.Unmarshal([]byte(job.Annotations[rayv1.AnnotationParameters]), &setting) != nil {
		return nil
	}
	return setting
}
