package plan

import (
	"cmp"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// keyUsers are the others that use a cluster's keys in Redis.
type keyUsers struct {
	// clusters name the keys, whether or not they run.
	clusters []*rayv1.RayCluster
	// heads may be running on them. Their clusters may be gone, or may name other keys by now.
	heads []*corev1.Pod
	// possibleClusters name the same keys on a server that may or may not be the same.
	possibleClusters []*rayv1.RayCluster
	// claimed says that the cluster's own claim to the keys is stored.
	claimed bool
}

func (in *inputs) storageNamespace() string { return rayspec.RedisKeysOf(in.cluster).StorageNamespace }

func (in *inputs) findKeyUsers(snapshot Snapshot) keyUsers {
	cluster, clusters := in.cluster, snapshot.RedisClusters
	users, keys := keyUsers{claimed: hasKeyClaim(cluster)}, rayspec.RedisKeysOf(cluster)
	shares := keys.Shares
	if cluster.DeletionTimestamp != nil {
		shares = keys.MayShare // Keys are not cleared while in doubt.
	} else if users.claimed {
		// Those of other namespaces get no head without a claim, so they hold nothing up.
		clusters = filter(clusters, func(c *rayv1.RayCluster) bool { return in.isLocal(c) || hasKeyClaim(c) })
	}
	// A stable order keeps the blocker the same from one reconcile to the next.
	byUID := func(a, b *rayv1.RayCluster) int { return cmp.Compare(a.UID, b.UID) }
	for _, other := range slices.SortedFunc(slices.Values(clusters), byUID) {
		switch used := rayspec.RedisKeysOf(other); {
		case other.UID == cluster.UID:
		case shares(used):
			users.clusters = append(users.clusters, other)
		case keys.MayShare(used):
			users.possibleClusters = append(users.possibleClusters, other)
		}
	}
	for _, head := range filter(snapshot.RedisPods, in.isOtherLiveHead) {
		used, owner := rayspec.RedisKeysOfHead(head), ownerAmong(clusters, head)
		if owner != nil && rayspec.StorageNamespace(owner) == used.StorageNamespace {
			used = rayspec.RedisKeysOf(owner) // Only the spec names the server.
		}
		if shares(used) {
			users.heads = append(users.heads, head)
		}
	}
	slices.SortFunc(users.heads, raypod.ByAge)
	return users
}

// isOtherLiveHead reports whether a pod is a head that may run, and that this cluster neither owns nor adopts.
func (in *inputs) isOtherLiveHead(pod *corev1.Pod) bool {
	return unfinishedHead(pod) && !metav1.IsControlledBy(pod, in.cluster) &&
		!slices.ContainsFunc(in.pods.orphans, func(orphan *corev1.Pod) bool { return orphan.UID == pod.UID })
}

// isLocal reports whether an object is in the cluster's namespace.
func (in *inputs) isLocal(object metav1.Object) bool {
	return object.GetNamespace() == in.cluster.Namespace
}

func ownerAmong(clusters []*rayv1.RayCluster, pod *corev1.Pod) *rayv1.RayCluster {
	return first(clusters, func(cluster *rayv1.RayCluster) bool {
		return cluster.Namespace == pod.Namespace && metav1.IsControlledBy(pod, cluster)
	})
}

// describeCluster gives away no name from another namespace.
func (in *inputs) describeCluster(namespace, name string) string {
	if namespace != in.cluster.Namespace {
		return "a RayCluster in another namespace"
	}
	return "RayCluster " + name
}

func (in *inputs) describeClusterOf(pod *corev1.Pod) string {
	return in.describeCluster(pod.Namespace, pod.Labels[rayv1.LabelCluster])
}

// keysBlocker returns why a new head may not have the cluster's keys yet, or nil.
func (in *inputs) keysBlocker() *raystatus.Blocker {
	if claimant := in.keyClaimant(); claimant != nil && claimant.DeletionTimestamp == nil {
		return raystatus.Stalled(rayv1.ReasonRedisKeysInUse,
			"a RayCluster in another namespace has the same keys in Redis; "+
				"set another externalStorageNamespace than %s, or wait until it is deleted", in.storageNamespace())
	}
	if blocker := in.waitForKeyUsers(in.keyUsers); blocker != nil {
		return blocker
	}
	// With a head but no claim, it would be overlooked by another that claimed the keys meanwhile.
	if !in.keyUsers.claimed && len(in.remoteKeyUsers().clusters) > 0 {
		return raystatus.Waiting(rayv1.ReasonRedisKeysInUse,
			"claiming its keys in Redis, which a RayCluster in another namespace names too")
	}
	return nil
}

// waitForKeyUsers returns a blocker if one of these users has the keys now, or else nil.
func (in *inputs) waitForKeyUsers(users keyUsers) *raystatus.Blocker {
	const reason = rayv1.ReasonRedisKeysInUse
	usedBy := func(user string) string {
		return user + " uses the same keys in Redis; set another externalStorageNamespace than " +
			in.storageNamespace() + ", or wait until it stops"
	}
	if len(users.heads) > 0 {
		head := users.heads[0]
		if in.isLocal(head) {
			return in.waitForPod(head, reason, usedBy(in.describeClusterOf(head)))
		}
		return untilPodEnds(head, reason, usedBy(in.describeClusterOf(head)))
	}
	for _, other := range users.clusters {
		switch user := in.describeCluster(other.Namespace, other.Name); {
		case other.DeletionTimestamp != nil && slices.Contains(other.Finalizers, rayv1.FinalizerRedisCleanup):
			return raystatus.Waiting(reason, "%s is being deleted, and may be clearing the same keys in Redis", user)
		case betweenHeads(other) && !betweenHeads(in.cluster):
			return raystatus.Stalled(reason, "%s", usedBy(user))
		}
	}
	return nil
}

// betweenHeads reports whether a cluster without a head has been running, and is to go on.
func betweenHeads(cluster *rayv1.RayCluster) bool {
	return cluster.DeletionTimestamp == nil && !wantsSuspension(cluster) &&
		meta.IsStatusConditionTrue(cluster.Status.Conditions, rayv1.ConditionProvisioned)
}

// remainingKeyUser names a cluster that will use the keys after this one has gone, if there is one.
func (in *inputs) remainingKeyUser() string {
	for _, other := range in.keyUsers.clusters {
		if other.DeletionTimestamp == nil {
			return in.describeCluster(other.Namespace, other.Name)
		}
	}
	for _, head := range filter(in.keyUsers.heads, active) {
		if ownerAmong(in.keyUsers.clusters, head) == nil {
			return in.describeClusterOf(head)
		}
	}
	return ""
}

var uidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// inheritedKeys returns the value for status.storageNamespace. By default a cluster's keys are named
// after its UID, so a head that has outlived a restore keeps its state under an earlier one.
func inheritedKeys(cluster *rayv1.RayCluster, pods *podSet) string {
	head := cmp.Or(pods.head, pods.orphanHead())
	if head == nil {
		return cluster.Status.StorageNamespace
	}
	if used := head.Annotations[rayv1.AnnotationStorageNamespace]; used != string(cluster.UID) &&
		used != rayspec.NamedStorageNamespace(cluster) && uidPattern.MatchString(used) {
		return used
	}
	return ""
}

// keysUnrecorded reports whether the stored status has yet to say which keys are the cluster's. Until
// it does, the head's pod is the only record, and must stay.
func (in *inputs) keysUnrecorded() bool {
	return in.cluster.Status.StorageNamespace != in.stored.Status.StorageNamespace
}
