package plan

import (
	"cmp"
	"slices"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// requeueTimeout is how long Kueue gets to suspend a cluster whose counts were raised. It may not be installed.
const requeueTimeout = 30 * time.Second

func (in *inputs) queued() bool { return rayspec.Queued(in.cluster, &in.cluster.Spec) }

// planQueue returns the next status.queue. A cluster starts with the counts that Kueue admitted.
func (in *inputs) planQueue() (queue *rayv1.QueueStatus, wakeAt time.Time) {
	was := in.stored.Status.Queue
	if !in.queued() || in.suspending() || (was == nil && (len(in.pods.own) == 0 || len(in.pods.orphans) > 0)) {
		return nil, time.Time{}
	}
	queue = &rayv1.QueueStatus{Admitted: map[string]int32{}}
	awaitsRequeue, raised := false, raystatus.Time(in.now)
	if was != nil && rayspec.RequeuedOnResize(in.cluster) {
		raised = cmp.Or(was.RaisedTime, raised)
		awaitsRequeue = !in.passed(raised.Add(requeueTimeout))
	}
	for _, spec := range in.cluster.Spec.WorkerGroupSpecs {
		name, pods := spec.GroupName, saturate(wantedPods(&spec))
		if awaitsRequeue && pods > was.Admitted[name] {
			pods, queue.RaisedTime, wakeAt = was.Admitted[name], raised, raised.Add(requeueTimeout)
		}
		queue.Admitted[name] = pods
		// Only pods that were found running count as over quota, and only until the group is scaled down.
		foundRunning := was == nil || (slices.Contains(was.OverQuota, name) && pods >= was.Admitted[name])
		if foundRunning && count(in.pods.byGroup[name], active) > int(pods) {
			queue.OverQuota = append(queue.OverQuota, name)
		}
	}
	return queue, wakeAt
}

func wantedPods(spec *rayv1.WorkerGroupSpec) int64 {
	return rayspec.WorkerGroup(spec).DesiredPods
}
