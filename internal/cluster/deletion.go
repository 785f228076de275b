package cluster

import (
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/change"
	"github.com/remora-ray/remora/internal/diagnose"
	"github.com/remora-ray/remora/internal/manifest"
)

const defaultDeletionTimeout = 5 * time.Minute

// planDeletion clears Redis before it lets a deleted cluster go. It is keyed on the finalizer alone,
// and every step has a deadline, so that no spec, setting or stuck pod can hold a deletion for ever.
func (p *plan) planDeletion() {
	cluster := p.cluster
	if !slices.Contains(cluster.Finalizers, rayv1.FinalizerRedisCleanup) {
		p.skip = true // The garbage collector does the rest.
		return
	}
	switch backend := manifest.GcsBackend(&cluster.Spec, cluster.Annotations); {
	case backend == rayv1.GcsBackendRocksDB:
		p.letGo()
	case !p.options.RedisCleanup:
		p.letGo(keysLeft(cluster, "the operator's Redis clean-up is turned off"))
	case backend == "" || len(cluster.Spec.HeadGroupSpec.Template.Spec.Containers) == 0:
		p.letGo(keysLeft(cluster, "its spec no longer says how to reach Redis"))
	case slices.Contains(cluster.Finalizers, metav1.FinalizerOrphanDependents):
		p.letGo(keysLeft(cluster, "its pods are to go on running"))
	default:
		p.planRedisCleanup(deletionTimeout(cluster))
	}
}

func (p *plan) planRedisCleanup(timeout time.Duration) {
	p.deletePods(wholeCluster, "the cluster is being deleted", p.pods.all)
	deadline, waitingFor := p.cluster.DeletionTimestamp.Add(timeout), "the clean-up Job to be created"
	job, _ := p.seen.children[childKey{"Job", manifest.CleanupJobName(p.cluster)}].(*batchv1.Job)
	switch {
	case job != nil && jobIs(job, batchv1.JobComplete):
		p.letGo()
		return
	case job != nil && (jobIs(job, batchv1.JobFailed) || jobIs(job, batchv1.JobFailureTarget)):
		p.letGo(keysLeft(p.cluster, "the clean-up Job failed"))
		return
	case job != nil: // It gets its full time, however long the head took to stop.
		deadline, waitingFor = job.CreationTimestamp.Add(timeout), "Job "+job.Name+" to finish"
	case slices.ContainsFunc(p.pods.heads, func(head *corev1.Pod) bool { return !diagnose.Finished(head) }):
		waitingFor = "the head to stop writing to Redis"
	case slices.Contains(p.cluster.Finalizers, metav1.FinalizerDeleteDependents):
		waitingFor = "the garbage collector, which would delete the clean-up Job too"
	default:
		job := manifest.CleanupJob(p.cluster, p.options.Manifest, int64(timeout.Seconds()))
		p.children = append(p.children, childStep{write: change.Create(job)})
	}

	if !p.now.Before(deadline) {
		event := keysLeft(p.cluster, "it waited "+timeout.String()+" for "+waitingFor)
		event.Reason = "ForceDeletedStuckCluster"
		p.letGo(event)
		return
	}
	p.wake(deadline)
	p.blocker = &diagnose.Cause{Reason: rayv1.ReasonClearingRedis, Message: "waiting for " + waitingFor, StuckAt: never}
}

func (p *plan) letGo(farewell ...change.Event) { p.release, p.farewell = true, farewell }

func keysLeft(cluster *rayv1.RayCluster, why string) change.Event {
	return change.Warning("Cleanup", "RedisCleanupSkipped",
		"Redis may still hold the keys of storage namespace %s. The cluster is deleted all the same, as %s", manifest.StorageNamespace(cluster), why)
}

func deletionTimeout(cluster *rayv1.RayCluster) time.Duration {
	if seconds, err := strconv.ParseInt(cluster.Annotations[rayv1.AnnotationDeletionTimeout], 10, 32); err == nil && seconds > 0 {
		return time.Duration(seconds) * time.Second
	}
	return defaultDeletionTimeout
}

func jobIs(job *batchv1.Job, state batchv1.JobConditionType) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == state && c.Status == corev1.ConditionTrue
	})
}
