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

const defaultCleanupTimeout = 5 * time.Minute

// planDeletion releases a retained volume claim, or clears Redis, before it lets a deleted cluster go. It
// goes by the finalizer alone, so that no spec, setting or unresponsive pod can hold a deletion for ever.
func (in *inputs) planDeletion() Plan {
	s, release := in.planForegroundDeletion(), in.planVolumeRelease()
	switch whyNot := in.whyNoCleanup(); {
	case len(release.children) > 0:
		s.add(release, step{
			blocker: raystatus.Waiting(rayv1.ReasonReleasingClaim, "its claim is to be kept"),
			wakeAt:  in.now.Add(cacheRecheckInterval), // The cache may not hold that claim.
		})
	case !in.hasFinalizer(rayv1.FinalizerRedisCleanup):
		if len(s.children) == 0 {
			return Plan{} // The garbage collector does the rest.
		}
	case in.gcsBackend() == rayv1.GcsBackendRocksDB:
		return removeFinalizer()
	case whyNot != "":
		return removeFinalizer(KeysLeftEvent(in.cluster, whyNot))
	default:
		return in.planRedisCleanup(s)
	}
	return in.newPlan(s, &in.cluster.Status)
}

func removeFinalizer(events ...change.Event) Plan {
	return Plan{RemoveFinalizer: true, FinalEvents: events}
}

// planForegroundDeletion keeps the garbage collector from waiting for abandoned pods.
func (in *inputs) planForegroundDeletion() (s step) {
	if !in.hasFinalizer(metav1.FinalizerDeleteDependents) {
		return step{}
	}
	for _, pod := range in.pods.abandoned {
		if writes := dependent.UnblockOwnerDeletion(pod); len(writes) > 0 && len(s.children) < in.batchLimit() {
			s.add(writeStep(writes[0]))
		}
	}
	return s
}

// whyNoCleanup is empty if the cluster's keys can be removed from Redis.
func (in *inputs) whyNoCleanup() string {
	switch orphan := in.pods.orphanHead(); {
	case !in.settings.RedisCleanup:
		return "the operator's Redis clean-up is turned off"
	case in.gcsBackend() == "" || len(in.cluster.Spec.HeadGroupSpec.Template.Spec.Containers) == 0:
		return "its spec no longer says how to reach Redis"
	case in.hasFinalizer(metav1.FinalizerOrphanDependents):
		return "its pods are to go on running"
	case orphan != nil && !raypod.Finished(orphan):
		return "head pod " + orphan.Name + " has no owner, and goes on running"
	}
	return ""
}

// planRedisCleanup goes on from the earlier steps. It stops the pods, waits until no head writes to the keys,
// and then runs a Job.
func (in *inputs) planRedisCleanup(s step) Plan {
	if !in.keysUnrecorded() {
		s.add(in.deletePods(clusterScope, "the cluster is being deleted", in.pods.own...))
	}
	timeout, recheckAt := in.cleanupTimeout(), in.now.Add(blockerRecheckInterval)
	deadline, waitingFor := in.cluster.DeletionTimestamp.Add(timeout), "the clean-up Job to be created"
	job, exitCode := CleanupJob(in.cluster, in.snapshot.Children), in.snapshot.CleanupExitCode
	switch user := in.remainingKeyUser(); {
	case job != nil && (jobIs(job, batchv1.JobComplete) || ptr.Equal(exitCode, new(int32(0)))):
		return removeFinalizer()
	case job != nil && (jobIs(job, batchv1.JobFailed) || jobIs(job, batchv1.JobFailureTarget) || exitCode != nil):
		return removeFinalizer(KeysLeftEvent(in.cluster, "the clean-up Job failed"))
	case job != nil: // It gets its full time, however long the head took to stop. No watch covers its pod.
		deadline, waitingFor, s.wakeAt = job.CreationTimestamp.Add(timeout), "Job "+job.Name+" to finish", recheckAt
	case slices.ContainsFunc(in.pods.heads, in.mayStillRun):
		waitingFor = "the head to stop writing to Redis"
	case user != "":
		return removeFinalizer(change.Normal("Cleanup", "RedisKeysKept",
			"The keys of storage namespace %s stay in Redis, as %s uses them", in.storageNamespace(), user))
	case slices.ContainsFunc(in.keyUsers.heads, in.mayStillRun):
		waitingFor, s.wakeAt = "another head to stop writing to the same keys", recheckAt
	case in.hasFinalizer(metav1.FinalizerDeleteDependents):
		waitingFor = "the garbage collector, which would delete the clean-up Job too"
	default:
		create := change.Create(manifest.CleanupJob(in.cluster, in.settings.Manifest, int64(timeout.Seconds())))
		s.add(writeStep(create), step{confirm: true})
	}

	if in.passed(deadline) {
		event := KeysLeftEvent(in.cluster, "it waited "+timeout.String()+" for "+waitingFor)
		event.Reason = "ForceDeletedStuckCluster"
		return removeFinalizer(event)
	}
	s.add(step{blocker: raystatus.Waiting(rayv1.ReasonClearingRedis, "waiting for %s", waitingFor), wakeAt: deadline})
	return in.newPlan(s, &in.cluster.Status)
}

func (in *inputs) cleanupTimeout() time.Duration {
	seconds, err := strconv.ParseInt(in.cluster.Annotations[rayv1.AnnotationDeletionTimeout], 10, 32)
	if err != nil || seconds <= 0 {
		return defaultCleanupTimeout
	}
	return time.Duration(seconds) * time.Second
}

// CleanupJob returns the cluster's own Job that clears Redis, or nil.
func CleanupJob(cluster *rayv1.RayCluster, children []change.Object) *batchv1.Job {
	for _, child := range children {
		job, isJob := child.(*batchv1.Job)
		if isJob && job.Name == rayspec.CleanupJobName(cluster) && metav1.IsControlledBy(job, cluster) {
			return job
		}
	}
	return nil
}

// KeysLeftEvent warns that a cluster is deleted without a clean-up of Redis.
func KeysLeftEvent(cluster *rayv1.RayCluster, why string) change.Event {
	return change.Warning("Cleanup", "RedisCleanupSkipped",
		"Redis may still hold the keys of storage namespace %s. The cluster is deleted all the same, as %s",
		cmp.Or(rayspec.RedisKeysOf(cluster).StorageNamespace, rayspec.StorageNamespace(cluster)), why)
}

func jobIs(job *batchv1.Job, state batchv1.JobConditionType) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == state && c.Status == corev1.ConditionTrue
	})
}
