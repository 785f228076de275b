package plan

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

const defaultDeletionTimeout = 5 * time.Minute

// planDeletion releases a retained claim, or clears Redis, before it lets a deleted cluster go. It is
// keyed on the finalizer alone, so that no spec, setting or stuck pod can hold a deletion for ever.
func (p *planner) planDeletion() {
	cluster := p.cluster
	if slices.Contains(cluster.Finalizers, metav1.FinalizerDeleteDependents) {
		p.unblockDeletion()
	}
	if p.mustReleaseClaim() {
		p.releaseClaim()
		p.blocker = &raystatus.Blocker{Reason: rayv1.ReasonReleasingClaim, Message: "its claim is to be kept"}
		p.wake(p.now.Add(time.Second)) // The cache may not hold that claim.
		return
	}
	if !slices.Contains(cluster.Finalizers, rayv1.FinalizerRedisCleanup) {
		p.skip = len(p.children) == 0 // The garbage collector does the rest.
		return
	}
	switch backend := rayspec.GcsBackend(&cluster.Spec, cluster.Annotations); {
	case backend == rayv1.GcsBackendRocksDB:
		p.letGo()
	case !p.options.RedisCleanup:
		p.letGo(KeysLeftEvent(cluster, "the operator's Redis clean-up is turned off"))
	case backend == "" || len(cluster.Spec.HeadGroupSpec.Template.Spec.Containers) == 0:
		p.letGo(KeysLeftEvent(cluster, "its spec no longer says how to reach Redis"))
	case slices.Contains(cluster.Finalizers, metav1.FinalizerOrphanDependents):
		p.letGo(KeysLeftEvent(cluster, "its pods are to go on running"))
	case p.pods.orphanHead() != nil && !raypod.Finished(p.pods.orphanHead()):
		p.letGo(KeysLeftEvent(cluster, "head pod "+p.pods.orphanHead().Name+" has no owner, and goes on running"))
	default:
		p.planRedisCleanup(deletionTimeout(cluster))
	}
}

// unblockDeletion keeps a deletion in the foreground from waiting for abandoned pods.
func (p *planner) unblockDeletion() {
	for _, pod := range p.pods.abandoned {
		if writes := dependent.UnblockOwnerDeletion(pod); len(writes) > 0 && len(p.children) < p.slice() {
			p.children = append(p.children, childStep{write: writes[0]})
		}
	}
}

func (p *planner) planRedisCleanup(timeout time.Duration) {
	if !p.keysUnrecorded() {
		p.deletePods(wholeCluster, "the cluster is being deleted", p.pods.all)
	}
	deadline, waitingFor := p.cluster.DeletionTimestamp.Add(timeout), "the clean-up Job to be created"
	job, exit, user := p.seen.cleanupJob(p.cluster), p.seen.cleanupExit, p.remainingKeyUser()
	awaited := func(head *corev1.Pod) bool { return !raypod.Finished(head) && !raypod.Abandoned(head, p.now) }
	switch {
	case job != nil && (jobIs(job, batchv1.JobComplete) || ptr.Equal(exit, new(int32(0)))):
		p.letGo()
		return
	case job != nil && (jobIs(job, batchv1.JobFailed) || jobIs(job, batchv1.JobFailureTarget) || exit != nil):
		p.letGo(KeysLeftEvent(p.cluster, "the clean-up Job failed"))
		return
	case job != nil: // It gets its full time, however long the head took to stop.
		deadline, waitingFor = job.CreationTimestamp.Add(timeout), "Job "+job.Name+" to finish"
		p.wake(p.now.Add(recheck)) // No watch covers its pod.
	case slices.ContainsFunc(p.pods.heads, awaited):
		waitingFor = "the head to stop writing to Redis"
	case user != "":
		p.letGo(change.Normal("Cleanup", "RedisKeysKept", "The keys of storage namespace %s stay in Redis, as %s uses them",
			rayspec.RedisKeysOf(p.cluster).StorageNamespace, user))
		return
	case slices.ContainsFunc(p.seen.keyUsers.heads, awaited):
		waitingFor = "another head to stop writing to the same keys"
		p.wake(p.now.Add(recheck))
	case slices.Contains(p.cluster.Finalizers, metav1.FinalizerDeleteDependents):
		waitingFor = "the garbage collector, which would delete the clean-up Job too"
	default:
		job := manifest.CleanupJob(p.cluster, p.options.Manifest, int64(timeout.Seconds()))
		p.children, p.confirm = append(p.children, childStep{write: change.Create(job)}), true
	}

	if !p.now.Before(deadline) {
		event := KeysLeftEvent(p.cluster, "it waited "+timeout.String()+" for "+waitingFor)
		event.Reason = "ForceDeletedStuckCluster"
		p.letGo(event)
		return
	}
	p.wake(deadline)
	p.blocker = &raystatus.Blocker{Reason: rayv1.ReasonClearingRedis, Message: "waiting for " + waitingFor}
}

func (s *snapshot) cleanupJob(cluster *rayv1.RayCluster) *batchv1.Job {
	if job, ok := s.children[childKey{"Job", rayspec.CleanupJobName(cluster)}].(*batchv1.Job); ok && metav1.IsControlledBy(job, cluster) {
		return job
	}
	return nil
}

func (p *planner) letGo(farewell ...change.Event) { p.release, p.farewell = true, farewell }

// KeysLeftEvent warns that a cluster is deleted without a clean-up of Redis.
func KeysLeftEvent(cluster *rayv1.RayCluster, why string) change.Event {
	return change.Warning("Cleanup", "RedisCleanupSkipped",
		"Redis may still hold the keys of storage namespace %s. The cluster is deleted all the same, as %s",
		cmp.Or(rayspec.RedisKeysOf(cluster).StorageNamespace, rayspec.StorageNamespace(cluster)), why)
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
