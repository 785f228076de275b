// Package plan decides what a reconcile of a RayCluster writes. It is pure.
package plan

import (
	"cmp"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/limits"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/restore"
	"github.com/remora-ray/remora/internal/model/validate"
)

// Snapshot is what a reconcile has read beside the RayCluster. Its lists may be in any order, and any
// field may be left empty. Its objects may be a cache's own: the planner never changes them.
type Snapshot struct {
	// Pods are all those of the namespace whose label ray.io/cluster names the cluster, whoever owns them.
	Pods []*corev1.Pod
	// AlteredPods were made for the cluster, and lost that label in admission.
	AlteredPods []*corev1.Pod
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

// Plan is what one reconcile is to do, in this order.
type Plan struct {
	// Activity and Access are the polls of Ray that the cluster needs, or nil.
	Activity *rayquery.ActivityWant
	Access   *rayquery.AccessWant

	// RemoveFinalizer lets a deleted cluster go. A plan with it has no other write.
	RemoveFinalizer bool
	// IdleAction, if set, suspends or deletes an idle cluster. A plan with it has no other write.
	IdleAction rayv1.IdleAction
	// IdleDeletion is the write for the IdleAction Delete.
	IdleDeletion change.Write
	// Events are sent once RemoveFinalizer or IdleAction has been carried out.
	Events []change.Event

	// Confirm asks to check that the cached RayCluster is current, before writes that cannot be undone.
	Confirm bool
	// AddFinalizer adds the finalizer that holds a deleted cluster for its clean-up.
	AddFinalizer bool
	// AddEmptyGroups sets an absent spec.workerGroupSpecs to the empty list.
	AddEmptyGroups bool
	// DefaultTokenRecord is the value for rayv1.AnnotationDefaultToken, if that is missing or outdated.
	DefaultTokenRecord string

	// Children are sent one by one. A failure stops no other of them.
	Children []ChildWrite
	// Batches create, annotate and delete pods.
	Batches []Batch
	// WakeAt is when to reconcile again although nothing has changed, or zero for never.
	WakeAt time.Time

	planner *planner
}

// ChildWrite is a write that is not part of a batch.
type ChildWrite struct {
	change.Write
	// Essential says that no pod may be created if this write fails.
	Essential bool
}

// Batch is a set of like writes to pods, which are sent in parallel and get one event.
type Batch struct {
	Writes []change.Write
	batch  batch
}

// Creates reports whether the batch creates pods.
func (b Batch) Creates() bool { return b.batch.creates() }

// DoneEvent describes the first done writes of the batch.
func (b Batch) DoneEvent(done int) change.Event { return b.batch.event(done) }

// FailedEvent describes the batch's failure.
func (b Batch) FailedEvent(err error) change.Event {
	_, reason := b.batch.failureReasons()
	return change.Warning(string(b.batch.verb()), reason, "%v", err)
}

func sortSnapshot(cluster *rayv1.RayCluster, s Snapshot, pods *podSet, now time.Time) *snapshot {
	seen := &snapshot{
		pods: pods, altered: s.AlteredPods, children: map[childKey]change.Object{}, gangObjects: s.GangObjects,
		accountMissing: s.ServiceAccountMissing, complaint: s.KubeletWarning, activity: s.Activity, access: s.Access,
		authInEnvFrom: s.AuthInEnvFrom, policies: s.NetworkPolicies, budgetsUnreadable: s.BudgetsError,
		cleanupExit: s.CleanupExitCode, nonce: s.Nonce,
	}
	for _, child := range s.Children {
		seen.children[keyOf(child)] = child
	}
	seen.cacheMissesHead = pods.missesHeadOf(sortPods(cluster, s.LiveHeads, now))
	seen.keyUsers = findKeyUsers(withPodSettings(cluster, pods), pods, s.RedisClusters, s.RedisPods)
	return seen
}

// Decide plans one reconcile of a RayCluster. It changes none of its arguments.
func Decide(cluster *rayv1.RayCluster, snapshot Snapshot, settings Settings, now time.Time) Plan {
	settings.Manifest.LimitRanges = snapshot.LimitRanges
	p := decide(cluster, sortSnapshot(cluster, snapshot, sortPods(cluster, snapshot.Pods, now), now), settings, now)
	plan := Plan{Activity: p.watch, Access: p.askAccess, WakeAt: p.wakeAt, planner: p}
	if p.release || p.shutDown != "" {
		plan.RemoveFinalizer, plan.IdleAction, plan.Events = p.release, p.shutDown, p.farewell
		if p.shutDown == rayv1.IdleDelete {
			plan.IdleDeletion = p.idleDeletion()
		}
		return plan
	}
	plan.Confirm, plan.AddFinalizer, plan.AddEmptyGroups = p.confirm, p.addFinalizer, p.addEmptyGroups
	plan.DefaultTokenRecord = p.defaultTokenRecord
	for _, child := range p.children {
		plan.Children = append(plan.Children, ChildWrite{child.write, child.essential})
	}
	for _, b := range p.batches {
		plan.Batches = append(plan.Batches, Batch{b.writes, b})
	}
	return plan
}

// AllWrites returns every write that the plan asks for, in order, but for the edits of the RayCluster.
func (p Plan) AllWrites() (writes []change.Write) {
	if p.IdleAction == rayv1.IdleDelete {
		return []change.Write{p.IdleDeletion}
	}
	for _, child := range p.Children {
		writes = append(writes, child.Write)
	}
	for _, batch := range p.Batches {
		writes = append(writes, batch.Writes...)
	}
	return writes
}

// Report returns the status that follows from the plan, given those of its writes that failed.
func (p Plan) Report(failures []change.Failure) change.Report[rayv1.RayClusterStatus] {
	if p.planner.skip || p.RemoveFinalizer || p.IdleAction == rayv1.IdleDelete {
		return change.Report[rayv1.RayClusterStatus]{WakeAt: p.WakeAt}
	}
	result := &outcome{}
	for _, failure := range failures {
		failed := func(write change.Write) bool { return write.Object == failure.Write.Object }
		cause := raystatus.FromFailure(failure)
		cause.Message += raypod.LimitRangeHint(cause.Message, p.planner.options.Manifest.LimitRanges)
		i := slices.IndexFunc(p.Batches, func(b Batch) bool { return slices.ContainsFunc(b.Writes, failed) })
		if i < 0 {
			result.childFailure = cmp.Or(result.childFailure, cause)
			continue
		}
		b := p.Batches[i].batch
		if b.creates() || b.removes() {
			cause.Reason, _ = b.failureReasons()
			result.podFailure = cmp.Or(result.podFailure, cause)
		}
		for _, write := range b.writes {
			if name := write.Object.GetLabels()[rayv1.LabelReplicaName]; name != "" && b.creates() && !failed(b.writes[0]) {
				result.cutShort = append(result.cutShort, name)
			}
		}
	}
	told := p.planner.report(result)
	if len(failures) == 0 && slices.ContainsFunc(p.Batches, func(b Batch) bool { return b.batch.full() }) {
		told.wakeAt = p.planner.now
	}
	return change.Report[rayv1.RayClusterStatus]{Status: told.status, Events: told.events, WakeAt: told.wakeAt}
}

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

	cluster  *rayv1.RayCluster
	pods     *podSet
	settings Settings
	now      time.Time
}

// NeedsOf returns the needs of a cluster with these labelled pods.
func NeedsOf(cluster *rayv1.RayCluster, pods []*corev1.Pod, settings Settings, now time.Time) Needs {
	own := sortPods(cluster, pods, now)
	cluster = withPodSettings(cluster, own)
	n := Needs{AccessRun: runToAsk(own), ActivityRun: headRun(own), cluster: cluster, pods: own, settings: settings, now: now}
	n.StorageNamespace = rayspec.RedisKeysOf(cluster).StorageNamespace
	finalized := slices.Contains(cluster.Finalizers, rayv1.FinalizerRedisCleanup)
	n.AwaitsRestoredHead = (finalized || cluster.Labels[restore.LabelVeleroRestore] != "") && own.orphanHead() == nil &&
		rayspec.GcsBackend(&cluster.Spec, cluster.Annotations) != "" && now.Before(restore.AdoptionDeadline(cluster))
	if cluster.DeletionTimestamp != nil || !validate.Workable(cluster, validate.Cluster(cluster, settings.Limits)) {
		n.ActsOnMissingHead = cluster.DeletionTimestamp != nil && finalized && len(own.heads) == 0
		return n
	}
	n.SyncsChildren, n.ActsOnMissingHead = true, len(own.heads) == 0 && !wantsSuspension(cluster)
	if awaitsDefaultToken(cluster, settings.Manifest) {
		n.TokenSecret = rayspec.UsualTokenSecret(cluster)
	}
	if n.ActsOnMissingHead && rayspec.Autoscaling(&cluster.Spec) {
		n.ServiceAccount = cluster.Spec.HeadGroupSpec.Template.Spec.ServiceAccountName
	}
	if pod := own.firstStarting(); pod != nil && !now.Before(raypod.ExplainAt(pod)) {
		n.SlowPod = pod
	}
	return n
}

func (n Needs) settled(snapshot Snapshot) (*rayv1.RayCluster, *snapshot) {
	cluster, seen := *n.cluster, sortSnapshot(n.cluster, snapshot, n.pods, n.now)
	settleDefaultToken(&cluster, seen, n.settings.Manifest)
	return &cluster, seen
}

// NetworkPolicies reports whether the cluster may get a default policy, which depends on the others.
func (n Needs) NetworkPolicies(snapshot Snapshot) bool {
	cluster, seen := n.settled(snapshot)
	return len(defaultPolicies(cluster, seen, n.settings.Manifest)) > 0
}

// MissingChildren returns the wanted children that a snapshot lacks. Something else may hold their names.
func (n Needs) MissingChildren(snapshot Snapshot) (missing []change.Object) {
	cluster, seen := n.settled(snapshot)
	for _, wanted := range wantedChildren(cluster, n.pods, seen, n.settings.Manifest) {
		if key := keyOf(wanted.object); seen.children[key] == nil && key != (childKey{"Secret", n.TokenSecret}) {
			missing = append(missing, wanted.object)
		}
	}
	return missing
}

// RedisNamespaces returns the namespaces whose heads must be read from the API server.
func (n Needs) RedisNamespaces(snapshot Snapshot) (namespaces []string) {
	users := findKeyUsers(n.cluster, n.pods, snapshot.RedisClusters, snapshot.RedisPods)
	if len(n.pods.heads) > 0 || len(users.heads) > 0 || wantsSuspension(n.cluster) {
		return nil
	}
	for _, other := range users.clusters {
		namespaces = append(namespaces, other.Namespace)
	}
	return slices.Compact(slices.Sorted(slices.Values(namespaces)))
}

// CleanupJob returns the cluster's own Job that clears Redis, or nil.
func CleanupJob(cluster *rayv1.RayCluster, children []change.Object) *batchv1.Job {
	return sortSnapshot(cluster, Snapshot{Children: children}, &podSet{}, time.Time{}).cleanupJob(cluster)
}
