package plan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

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
	// doubtful name the same keys on a server that may or may not be the same.
	doubtful []*rayv1.RayCluster
	// claimed says that the cluster's own claim to the keys is stored.
	claimed bool
}

// findKeyUsers picks them from among some clusters and pods.
func findKeyUsers(cluster *rayv1.RayCluster, own *podSet, clusters []*rayv1.RayCluster, pods []*corev1.Pod) keyUsers {
	users := keyUsers{claimed: hasClaim(cluster)}
	keys := rayspec.RedisKeysOf(cluster)
	shares := keys.Shares
	if cluster.DeletionTimestamp != nil {
		shares = keys.MayShare // Keys are not cleared while in doubt.
	} else if users.claimed {
		clusters = withoutLatecomers(clusters, cluster.Namespace)
	}
	// A stable order keeps the cause the same from pass to pass.
	byUID := func(a, b *rayv1.RayCluster) int { return strings.Compare(string(a.UID), string(b.UID)) }
	for _, other := range slices.SortedFunc(slices.Values(clusters), byUID) {
		switch used := rayspec.RedisKeysOf(other); {
		case other.UID == cluster.UID:
		case shares(used):
			users.clusters = append(users.clusters, other)
		case keys.MayShare(used):
			users.doubtful = append(users.doubtful, other)
		}
	}
	for _, pod := range pods {
		isOrphan := slices.ContainsFunc(own.orphans, func(orphan *corev1.Pod) bool { return orphan.UID == pod.UID })
		if !raypod.IsHead(pod) || raypod.Finished(pod) || metav1.IsControlledBy(pod, cluster) || isOrphan {
			continue
		}
		used := rayspec.RedisKeysOfHead(pod)
		if owner := ownerAmong(clusters, pod); owner != nil && rayspec.StorageNamespace(owner) == used.StorageNamespace {
			used = rayspec.RedisKeysOf(owner) // Only the spec names the server.
		}
		if shares(used) {
			users.heads = append(users.heads, pod)
		}
	}
	slices.SortFunc(users.heads, raypod.ByAge)
	return users
}

func ownerAmong(clusters []*rayv1.RayCluster, pod *corev1.Pod) *rayv1.RayCluster {
	return first(clusters, func(cluster *rayv1.RayCluster) bool {
		return cluster.Namespace == pod.Namespace && metav1.IsControlledBy(pod, cluster)
	})
}

// describeCluster gives away no name from another namespace.
func (p *planner) describeCluster(namespace, name string) string {
	if namespace != p.cluster.Namespace {
		return "a RayCluster in another namespace"
	}
	return "RayCluster " + name
}

func (p *planner) describeClusterOf(pod *corev1.Pod) string {
	return p.describeCluster(pod.Namespace, pod.Labels[rayv1.LabelCluster])
}

// keysInUse returns why a new head may not have the cluster's keys yet, or nil.
func (p *planner) keysInUse() *raystatus.Blocker {
	users := p.seen.keyUsers
	if owner := p.claimant(); owner != nil && owner.DeletionTimestamp == nil {
		return &raystatus.Blocker{Reason: rayv1.ReasonRedisKeysInUse, Message: fmt.Sprintf(
			"a RayCluster in another namespace has the same keys in Redis; set another externalStorageNamespace than %s, "+
				"or wait until it is deleted", rayspec.RedisKeysOf(p.cluster).StorageNamespace), Stalled: true}
	}
	if cause := p.turnOf(users); cause != nil {
		return cause
	}
	// With a head but no claim, it would be overlooked by another that claimed the keys meanwhile.
	if !users.claimed && len(users.outside(p.cluster.Namespace).clusters) > 0 {
		return &raystatus.Blocker{Reason: rayv1.ReasonRedisKeysInUse,
			Message: "claiming its keys in Redis, which a RayCluster in another namespace names too"}
	}
	return nil
}

// turnOf returns a cause if it is the turn of one of these users.
func (p *planner) turnOf(users keyUsers) *raystatus.Blocker {
	usedBy := func(user string) string {
		return fmt.Sprintf("%s uses the same keys in Redis; set another externalStorageNamespace than %s, or wait until it stops",
			user, rayspec.RedisKeysOf(p.cluster).StorageNamespace)
	}
	if len(users.heads) > 0 {
		head := users.heads[0]
		why := usedBy(p.describeClusterOf(head))
		if head.Namespace != p.cluster.Namespace {
			return &raystatus.Blocker{Reason: rayv1.ReasonRedisKeysInUse, Message: why, Stalled: !terminating(head), StallsAt: raypod.AbandonedAt(head)}
		}
		return waitForPod(head, rayv1.ReasonRedisKeysInUse, why, p.now)
	}
	for _, other := range users.clusters {
		cause, user := &raystatus.Blocker{Reason: rayv1.ReasonRedisKeysInUse, Stalled: true}, p.describeCluster(other.Namespace, other.Name)
		switch {
		case other.DeletionTimestamp != nil && slices.Contains(other.Finalizers, rayv1.FinalizerRedisCleanup):
			cause.Message, cause.Stalled = user+" is being deleted, and may be clearing the same keys in Redis", false
			return cause
		case betweenHeads(other) && !betweenHeads(p.cluster):
			cause.Message = usedBy(user)
			return cause
		}
	}
	return nil
}

// betweenHeads reports whether a cluster without a head has been running, and is to go on.
func betweenHeads(cluster *rayv1.RayCluster) bool {
	return cluster.DeletionTimestamp == nil && !wantsSuspension(cluster) &&
		meta.IsStatusConditionTrue(cluster.Status.Conditions, rayv1.ConditionProvisioned)
}

// warnAboutSharedKeys tells of a second head that was started by KubeRay or by an earlier release.
// Stopping either would end someone's work.
func (p *planner) warnAboutSharedKeys() {
	if heads := staying(p.seen.keyUsers.heads); len(heads) > 0 && p.pods.head() != nil {
		p.warn("spec.gcsFaultToleranceOptions.externalStorageNamespace: the head of " + p.describeClusterOf(heads[0]) +
			" uses the same keys in Redis; whichever head ends first is not replaced while the other runs")
		p.wake(p.now.Add(6 * recheck))
	}
	if others := p.seen.keyUsers.doubtful; len(others) > 0 {
		p.warn("spec.gcsFaultToleranceOptions.externalStorageNamespace: RayCluster " + others[0].Name +
			" has the same one, and takes its Redis address from elsewhere; if that is the same Redis, the two corrupt each other's state")
		p.wake(p.now.Add(6 * recheck))
	}
}

// remainingKeyUser names a cluster that will use the keys after this one has gone, if there is one.
func (p *planner) remainingKeyUser() string {
	users := p.seen.keyUsers
	for _, other := range users.clusters {
		if other.DeletionTimestamp == nil {
			return p.describeCluster(other.Namespace, other.Name)
		}
	}
	for _, head := range staying(users.heads) {
		if ownerAmong(users.clusters, head) == nil {
			return p.describeClusterOf(head)
		}
	}
	return ""
}

var uidShape = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// inheritedKeys returns the value for status.storageNamespace. By default a cluster's keys are named
// after its UID, so a head that has outlived a restore keeps its state under an earlier one.
func inheritedKeys(cluster *rayv1.RayCluster, pods *podSet) string {
	head := cmp.Or(pods.head(), pods.orphanHead())
	if head == nil {
		return cluster.Status.StorageNamespace
	}
	if used := head.Annotations[rayv1.AnnotationStorageNamespace]; used != string(cluster.UID) &&
		used != rayspec.NamedStorageNamespace(cluster) && uidShape.MatchString(used) {
		return used
	}
	return ""
}

// keysUnrecorded reports whether the stored status has yet to say which keys are the cluster's. Until
// it does, the head's pod is the only record, and must stay.
func (p *planner) keysUnrecorded() bool {
	return p.cluster.Status.StorageNamespace != p.stored.StorageNamespace
}
