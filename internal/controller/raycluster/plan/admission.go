package plan

import (
	"cmp"
	"slices"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// queueWait is how long Kueue gets to suspend a cluster whose counts were raised. It may not be installed.
const queueWait = 30 * time.Second

// admission returns the value for status.queue. A cluster starts with the counts that Kueue admitted.
func (p *planner) admission() *rayv1.QueueStatus {
	if !p.queued() || p.suspending() || (p.stored.Queue == nil && (len(p.pods.all) == 0 || len(p.pods.orphans) > 0)) {
		return nil
	}
	was, queue := p.stored.Queue, &rayv1.QueueStatus{Admitted: map[string]int32{}}
	holds, since := false, p.timestamp()
	if was != nil && rayspec.RequeuedOnResize(p.cluster) {
		since = cmp.Or(was.RaisedTime, since)
		holds = p.now.Before(since.Add(queueWait))
	}
	for i := range p.cluster.Spec.WorkerGroupSpecs {
		group := &p.cluster.Spec.WorkerGroupSpecs[i]
		name, pods := group.GroupName, saturate(rayspec.Replicas(group)*rayspec.Hosts(group))
		if holds && pods > was.Admitted[name] {
			pods, queue.RaisedTime = was.Admitted[name], since
			p.wake(since.Add(queueWait))
		}
		queue.Admitted[name] = pods
		found := was == nil || (slices.Contains(was.OverQuota, name) && pods >= was.Admitted[name])
		if found && len(staying(p.pods.workers[name])) > int(pods) {
			queue.OverQuota = append(queue.OverQuota, name)
		}
	}
	return queue
}
