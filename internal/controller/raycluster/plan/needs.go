package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// Needs says what a Snapshot must hold beside the cluster's pods and the children that it owns.
type Needs struct {
	// AccessRun and ActivityRun name the runs of Ray whose answers count.
	AccessRun, ActivityRun string
	// StorageNamespace names the cluster's keys in Redis, if it has any.
	StorageNamespace string
	// ActsOnMissingHead says that the cluster has no head, and may create one or clear its keys.
	ActsOnMissingHead bool
	// AwaitsRestoredHead says that a restore may yet bring the head that has the cluster's state.
	AwaitsRestoredHead bool

	// SyncsChildren is false for a deleted or invalid cluster, which needs nothing below.
	SyncsChildren bool
	// TokenSecret is the name that a default token would have, while that is undecided.
	TokenSecret string
	// ServiceAccount must exist before a head is created.
	ServiceAccount string
	// SlowPod is a pod whose events may say why it does not start, or nil.
	SlowPod *corev1.Pod

	in inputs
}

// NeedsOf returns the needs of a cluster, given a Snapshot's Pods.
func NeedsOf(cluster *rayv1.RayCluster, pods []*corev1.Pod, settings Settings, now time.Time) Needs {
	if head := raypod.Head(pods, cluster.UID); head != nil && !terminating(head) {
		// No other worker bears on the needs then, and sorting a large cluster's pods is costly.
		pods = filter(pods, func(pod *corev1.Pod) bool { return raypod.IsHead(pod) || raypod.SettingUp(pod) })
	}
	in := newInputs(cluster, pods, settings, now)
	clearsKeys := cluster.DeletionTimestamp != nil && in.hasFinalizer(rayv1.FinalizerRedisCleanup)
	createsHead := in.mayReconcile && in.pods.head == nil && !wantsSuspension(cluster)
	n := Needs{
		AccessRun:          accessRun(in.pods.head),
		ActivityRun:        activityRun(in.pods.head),
		StorageNamespace:   in.storageNamespace(),
		ActsOnMissingHead:  createsHead || (clearsKeys && in.pods.head == nil),
		AwaitsRestoredHead: in.awaitsRestoredHead(),
		SyncsChildren:      in.mayReconcile,
		in:                 in,
	}
	if in.mayReconcile && in.awaitsDefaultToken() {
		n.TokenSecret = rayspec.UsualTokenSecret(cluster)
	}
	if createsHead && in.autoscaling() {
		n.ServiceAccount = cluster.Spec.HeadGroupSpec.Template.Spec.ServiceAccountName
	}
	if pod := in.pods.firstSettingUp(); pod != nil && in.passed(raypod.ExplainAt(pod)) {
		n.SlowPod = pod
	}
	return n
}

// NetworkPolicies reports whether the cluster may get a default policy, which depends on the other policies.
func (n Needs) NetworkPolicies(snapshot Snapshot) bool {
	in := n.in.withSnapshot(snapshot)
	return in.wantsControlPolicy() || in.wantsReplicaPolicy()
}

// MissingChildren returns the wanted children that a snapshot lacks, as something else may hold their
// names. It leaves out TokenSecret, which has been looked for already.
func (n Needs) MissingChildren(snapshot Snapshot) (missing []change.Object) {
	in := n.in.withSnapshot(snapshot)
	for _, wanted := range in.wantedChildren() {
		if key := keyOf(wanted.object); in.children[key] == nil && key != (childKey{"Secret", n.TokenSecret}) {
			missing = append(missing, wanted.object)
		}
	}
	return missing
}

// RedisNamespaces returns the namespaces whose heads must be read from the API server before this
// cluster gets one. A cache may lack the head that another user of the keys has just been given.
func (n Needs) RedisNamespaces(snapshot Snapshot) []string {
	users, namespaces := n.in.findKeyUsers(snapshot), sets.New[string]()
	if n.in.pods.head == nil && len(users.heads) == 0 && !wantsSuspension(n.in.cluster) {
		for _, other := range users.clusters {
			namespaces.Insert(other.Namespace)
		}
	}
	return sets.List(namespaces)
}
