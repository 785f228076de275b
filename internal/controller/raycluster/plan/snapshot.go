package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/gang"
	"github.com/remora-ray/remora/internal/model/limits"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/validate"
)

// Settings are the operator's choices for all RayClusters.
type Settings struct {
	Manifest manifest.Options
	Limits   validate.Limits
	// DeleteSurplus removes workers beyond replicas although the autoscaler has not named them.
	DeleteSurplus bool
	// RedisCleanup holds a deleted cluster until its keys are removed from Redis.
	RedisCleanup bool
	// Scheduler is the batch scheduler, or nil.
	Scheduler gang.Scheduler
}

// Snapshot is what a reconcile has read beside the RayCluster. Its lists may be in any order, and any
// field may be left empty. Its objects may be a cache's own: the planner never changes them.
type Snapshot struct {
	// Pods are all those of the namespace whose label ray.io/cluster names the cluster, whoever owns them.
	Pods []*corev1.Pod
	// UnlabelledPods were made for the cluster, and lost that label in admission.
	UnlabelledPods []*corev1.Pod
	// LiveHeads are the heads among Pods as the API server has them, if a cache may be behind.
	LiveHeads []*corev1.Pod

	// Children are the other objects that the cluster owns, the ownerless Secrets with its label, and
	// whatever holds the name of a child that it wants. Other objects of the namespace do no harm.
	Children []change.Object
	// GangObjects are those of the batch scheduler's Objects for this cluster that exist.
	GangObjects []*unstructured.Unstructured
	// NetworkPolicies are all those of the namespace, if Needs.NetworkPolicies says so.
	NetworkPolicies []*networkingv1.NetworkPolicy
	// LimitRanges are those of the namespace, by name.
	LimitRanges limits.Ranges
	// BudgetsError is why PodDisruptionBudgets are missing from Children, although they are needed.
	BudgetsError error
	// ServiceAccountMissing says that Needs.ServiceAccount does not exist.
	ServiceAccountMissing bool
	// AuthInEnvFrom says that a Secret in a new cluster's envFrom sets up Ray's authentication.
	AuthInEnvFrom bool
	// KubeletWarning is the kubelet's last warning about Needs.SlowPod.
	KubeletWarning *raystatus.Blocker

	// RedisClusters and RedisPods, of any namespace, include all that may use the cluster's keys in Redis.
	RedisClusters []*rayv1.RayCluster
	RedisPods     []*corev1.Pod
	// CleanupExitCode is that of the container that clears Redis, or nil while it has none.
	CleanupExitCode *int32

	// Activity is Ray's last answer about what uses the running head.
	Activity rayquery.ActivityAnswer
	// Access is the running head's last answer to a caller without a token.
	Access rayquery.AccessAnswer

	// Nonce is random, for the names of new replicas.
	Nonce string
}

// inputs is all that the steps decide from. No step changes it.
type inputs struct {
	// cluster is a copy to build pods and children from. Its spec has no more replicas than a queue
	// admits, and its status and annotations have the settings that new pods must share with the running ones.
	cluster *rayv1.RayCluster
	// stored is the cluster as it was read.
	stored   rayv1.RayCluster
	snapshot Snapshot
	settings Settings
	now      time.Time

	// specErrors are what validation finds.
	specErrors field.ErrorList
	// mayReconcile says that the cluster is not being deleted, and that no error in its spec stops the work.
	mayReconcile bool

	pods     *podSet
	revision *revision
	children map[childKey]change.Object
	keyUsers keyUsers
	// restoredCopy says that the cluster's orphans were restored from a cluster that still exists.
	restoredCopy bool
	// defaultTokenRecord becomes Plan.DefaultTokenRecord.
	defaultTokenRecord string
}

// newInputs works out what follows from a cluster and its pods alone, so that NeedsOf can use it too.
func newInputs(stored *rayv1.RayCluster, labelled []*corev1.Pod, settings Settings, now time.Time) inputs {
	pods, cluster := newPodSet(stored, labelled, now), *stored
	cluster.Spec = *rayspec.AsAdmitted(stored, &stored.Spec)
	cluster.Status.AuthMode, cluster.Status.StorageNamespace = authMode(stored, pods), inheritedKeys(stored, pods)
	in := inputs{cluster: &cluster, stored: *stored, settings: settings, now: now, pods: pods}
	if cluster.DeletionTimestamp == nil {
		in.specErrors = validate.Cluster(&cluster, settings.Limits)
		in.mayReconcile = validate.MayReconcile(&cluster, in.specErrors)
	}
	return in
}

// withSnapshot returns a copy that is completed with the rest of a snapshot.
func (in inputs) withSnapshot(snapshot Snapshot) *inputs {
	in.snapshot, in.settings.Manifest.LimitRanges = snapshot, snapshot.LimitRanges
	in.revision, in.keyUsers = newRevision(in.cluster, in.pods.head), in.findKeyUsers(snapshot)
	in.children = make(map[childKey]change.Object, len(snapshot.Children))
	for _, child := range snapshot.Children {
		in.children[keyOf(child)] = child
	}
	if in.mayReconcile {
		in.cluster, in.defaultTokenRecord = in.withDefaultToken()
		in.restoredCopy = in.isRestoredCopy()
	}
	if in.restoredCopy {
		in.cluster.Status.StorageNamespace = "" // The original keeps the keys that are named after it.
	}
	return &in
}

// withStatus returns a copy whose cluster has the status that earlier steps have decided.
func (in inputs) withStatus(status *rayv1.RayClusterStatus) *inputs {
	in.cluster = new(*in.cluster)
	in.cluster.Status = *status
	return &in
}

// cacheLacksHead reports whether the API server has a head, the cluster's own or an orphan, that Pods lacks.
func (in *inputs) cacheLacksHead() bool {
	if in.pods.head != nil {
		return false
	}
	live := newPodSet(in.cluster, in.snapshot.LiveHeads, in.now)
	return live.head != nil || (in.pods.orphanHead() == nil && live.orphanHead() != nil)
}

// passed reports whether a moment has come. The zero time always has.
func (in *inputs) passed(moment time.Time) bool { return !in.now.Before(moment) }

func (in *inputs) autoscaling() bool { return rayspec.Autoscaling(&in.cluster.Spec) }

func (in *inputs) gcsBackend() rayv1.GcsBackend {
	return rayspec.GcsBackend(&in.cluster.Spec, in.cluster.Annotations)
}

func (in *inputs) hasFinalizer(name string) bool { return slices.Contains(in.cluster.Finalizers, name) }

// storedCondition returns a condition as it was before this reconcile, or nil.
func (in *inputs) storedCondition(condition string) *metav1.Condition {
	return meta.FindStatusCondition(in.stored.Status.Conditions, condition)
}

// storedAsTrue reports whether a condition held before this reconcile.
func (in *inputs) storedAsTrue(condition string) bool {
	return meta.IsStatusConditionTrue(in.stored.Status.Conditions, condition)
}

func (in *inputs) newPod(group rayspec.Group) *corev1.Pod {
	return manifest.Pod(in.cluster, group, in.settings.Manifest)
}

type childKey struct{ kind, name string }

func keyOf(object change.Object) childKey { return childKey{change.Kind(object), object.GetName()} }

func byKindAndName(a, b childKey) int {
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name))
}
