package console

import (
	"fmt"
	"maps"
	"slices"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/user/view"
)

type poolDetail struct {
	Clusters listing[row]       `json:"clusters"`
	Queue    listing[queuedJob] `json:"queue"`
}

type queuedJob struct {
	row
	Place    int    `json:"place"`
	Priority string `json:"priority,omitempty"`
}

// describePool takes the pool's clusters, and jobs that include all of its own.
func (d *detail) describePool(pool *v1alpha1.RayClusterPool, clusters, jobs Snapshot) {
	var own []row
	for _, cluster := range slices.SortedFunc(maps.Values(clusters.Objects), view.StockFirst) {
		own = append(own, rowOf(cluster))
	}
	var queue []queuedJob
	for ahead, job := range view.WaitingFor(pool.Name, jobs.list()) {
		queue = append(queue, queuedJob{rowOf(job), ahead + 1, job.GetAnnotations()[rayv1.AnnotationPriority]})
	}
	d.Conditions, d.Pool = pool.Status.Conditions, &poolDetail{listingOf(own, clusters), listingOf(queue, jobs)}
	idle := fact{Label: "Idle timeout"}
	if seconds := pool.Spec.IdleTimeoutSeconds; seconds != nil {
		idle.Text = fmt.Sprintf("%d s", *seconds)
	}
	d.addFacts(
		fact{Label: "Warm", Text: fmt.Sprintf("%d of %d", pool.Status.Warm, pool.Spec.Warm)},
		fact{Label: "Starting", Text: fmt.Sprint(pool.Status.Starting)},
		fact{Label: "Claimed", Text: fmt.Sprint(pool.Status.Claimed)},
		fact{Label: "Limit", Text: view.PoolLimit(pool)},
		idle,
		fact{Label: "Unused since", Time: pool.Status.UnusedSince},
	)
}

// poolFact links to the pool that an object uses or came from, if there is one.
func poolFact(namespace, name string) fact {
	if name == "" {
		return fact{}
	}
	return fact{Label: "Pool", Link: new(refTo(view.Ref{Kind: view.Pool, Namespace: namespace, Name: name}))}
}
