package raycluster

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/raycluster/plan"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// observer fills in the snapshot of one reconcile.
type observer struct {
	*controller
	cluster  *rayv1.RayCluster
	needs    plan.Needs
	snapshot *plan.Snapshot
}

// observe reads all that the planner needs beside the RayCluster. It asks the API server only about
// what is missing from the cache.
func (c *controller) observe(ctx context.Context, cluster *rayv1.RayCluster, now time.Time) (plan.Snapshot, error) {
	key, pods := client.ObjectKeyFromObject(cluster), c.pods.Of(cluster.Namespace, cluster.Name)
	needs := plan.NeedsOf(cluster, pods, c.settings, now)
	snapshot := plan.Snapshot{
		Pods:           pods,
		UnlabelledPods: c.pods.Unlabelled(cluster.Namespace, cluster.Name),
		Access:         c.ray.Access(key, cluster.UID, needs.AccessRun),
		Nonce:          kube.RandomSuffix() + kube.RandomSuffix(),
	}
	o := &observer{controller: c, cluster: cluster, needs: needs, snapshot: &snapshot}
	reads := []func(context.Context) error{o.readOwned, o.readLimitRanges, o.readClaim, o.readRedis, o.readLiveHeads}
	if needs.SyncsChildren {
		// The missing children come last, as the Secrets and the policies decide which are wanted.
		reads = append(reads, o.readBudgets, o.readServiceAccount,
			o.readOrphanedSecrets, o.readUsersSecrets, o.readPolicies, o.readMissingChildren)
		snapshot.KubeletWarning = c.kubeletWarning(ctx, needs.SlowPod)
		if cluster.Spec.IdleShutdown != nil {
			snapshot.Activity = c.ray.Activity(key, cluster.UID, needs.ActivityRun)
		}
	}
	for _, read := range reads {
		if err := read(ctx); err != nil {
			return plan.Snapshot{}, err
		}
	}
	return snapshot, nil
}

func (o *observer) readOwned(ctx context.Context) (err error) {
	for _, kind := range o.ownedKinds() {
		if err := o.listChildren(ctx, kind, string(o.cluster.UID)); err != nil {
			return err
		}
	}
	if scheduler := o.settings.Scheduler; scheduler != nil {
		o.snapshot.GangObjects, err = kube.GetEach(ctx, o.kube.Cache, scheduler.Objects(o.cluster))
	}
	return err
}

// listChildren adds the objects that have a key in indexOwner.
func (o *observer) listChildren(ctx context.Context, kind ownedKind, key string) error {
	err := o.kube.Cache.List(ctx, kind.list, client.InNamespace(o.cluster.Namespace),
		client.MatchingFields{indexOwner: key}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return fmt.Errorf("list %s: %w", change.Kind(kind.object), err)
	}
	return meta.EachListItem(kind.list, func(item runtime.Object) error {
		o.snapshot.Children = append(o.snapshot.Children, item.(change.Object))
		return nil
	})
}

// findChild adds the object that has the kind and the name of another, if there is one.
func (o *observer) findChild(ctx context.Context, like change.Object) error {
	holder := kube.Blank(like)
	found, err := o.kube.ReadCachedOrLive(ctx, client.ObjectKeyFromObject(like), holder)
	if found {
		o.snapshot.Children = append(o.snapshot.Children, holder)
	}
	return err
}

func (o *observer) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: o.cluster.Namespace, Name: name}
}

func (o *observer) readLimitRanges(ctx context.Context) (err error) {
	o.snapshot.LimitRanges, err = o.kube.LimitRanges(ctx, o.cluster.Namespace)
	return err
}

// readClaim also runs for an invalid or deleted cluster, whose claim may have to be kept.
func (o *observer) readClaim(ctx context.Context) error {
	options := o.cluster.Spec.GcsFaultToleranceOptions
	if (options == nil || options.Storage == nil) && rayspec.GcsClaimName(o.cluster) == "" {
		return nil
	}
	return o.findChild(ctx, &corev1.PersistentVolumeClaim{ObjectMeta: o.named(rayspec.DefaultClaimName(o.cluster))})
}

// readBudgets reads nothing until some cluster wants or has a PodDisruptionBudget. If they cannot be
// watched, the cluster runs without them and gets a warning.
func (o *observer) readBudgets(ctx context.Context) (err error) {
	needed := len(o.cluster.Status.DisruptionBudgets) > 0 || rayspec.WantsDisruptionBudgets(&o.cluster.Spec)
	if !needed && !o.budgets.Started() {
		return nil
	}
	o.snapshot.BudgetsError = o.budgets.Start(ctx, o.cluster.Namespace)
	if o.snapshot.BudgetsError == nil {
		budgets := ownedKind{&policyv1.PodDisruptionBudget{}, &policyv1.PodDisruptionBudgetList{}}
		err = o.listChildren(ctx, budgets, string(o.cluster.UID))
	}
	return err
}

func (o *observer) readOrphanedSecrets(ctx context.Context) error {
	return o.listChildren(ctx, ownedKind{&corev1.Secret{}, &corev1.SecretList{}}, orphanKey(o.cluster.Name))
}

func (o *observer) readPolicies(ctx context.Context) error {
	if !o.needs.NetworkPolicies(*o.snapshot) {
		return nil
	}
	var policies networkingv1.NetworkPolicyList
	err := o.kube.Cache.List(ctx, &policies, client.InNamespace(o.cluster.Namespace), client.UnsafeDisableDeepCopy)
	if err != nil {
		return fmt.Errorf("list NetworkPolicies: %w", err)
	}
	o.snapshot.NetworkPolicies = pointers(policies.Items)
	return nil
}

// readMissingChildren looks for whatever holds the name of a child that the cluster does not own yet.
func (o *observer) readMissingChildren(ctx context.Context) error {
	for _, wanted := range o.needs.MissingChildren(*o.snapshot) {
		if err := o.findChild(ctx, wanted); err != nil {
			return err
		}
	}
	return nil
}

// readUsersSecrets looks for a token that is set through envFrom, and for a Secret with the token's name.
func (o *observer) readUsersSecrets(ctx context.Context) error {
	if o.needs.TokenSecret == "" {
		return nil
	}
	for _, from := range rayspec.HeadGroup(&o.cluster.Spec).Ray().EnvFrom {
		if from.SecretRef == nil || from.SecretRef.Name == "" {
			continue
		}
		secret, err := kube.GetCachedOrLive[corev1.Secret](ctx, o.kube, o.cluster.Namespace, from.SecretRef.Name)
		if err != nil {
			return err
		}
		o.snapshot.AuthInEnvFrom = o.snapshot.AuthInEnvFrom || (secret != nil && rayspec.SetsAuth(from, secret))
	}
	return o.findChild(ctx, &corev1.Secret{ObjectMeta: o.named(o.needs.TokenSecret)})
}

func (o *observer) readServiceAccount(ctx context.Context) error {
	if o.needs.ServiceAccount == "" {
		return nil
	}
	account, err := kube.GetCachedOrLive[corev1.ServiceAccount](
		ctx, o.kube, o.cluster.Namespace, o.needs.ServiceAccount)
	o.snapshot.ServiceAccountMissing = account == nil
	return err
}

// readLiveHeads makes sure that a head is really missing. The cache may not yet show the last head
// that an earlier leader made, or a restored one that has the cluster's state.
func (o *observer) readLiveHeads(ctx context.Context) (err error) {
	// The API server reads every pod of the namespace for this, so it is asked only when in doubt.
	if o.needs.ActsOnMissingHead && (o.kube.PredatesLeader(o.cluster) || o.needs.AwaitsRestoredHead) {
		labels := client.MatchingLabels{rayv1.LabelCluster: o.cluster.Name, rayv1.LabelNodeType: rayv1.NodeTypeHead}
		o.snapshot.LiveHeads, err = o.listLiveHeads(ctx, o.cluster.Namespace, labels)
	}
	return err
}

func (c *controller) listLiveHeads(
	ctx context.Context, namespace string, labels client.MatchingLabels,
) ([]*corev1.Pod, error) {
	var heads corev1.PodList
	if err := c.kube.Live.List(ctx, &heads, client.InNamespace(namespace), labels); err != nil {
		return nil, fmt.Errorf("list head pods: %w", err)
	}
	return pointers(heads.Items), nil
}

// kubeletWarning reads the one kind of blocker that is not in a pod's status, such as a missing volume.
// It only improves a message, so failing to read it fails no reconcile.
func (c *controller) kubeletWarning(ctx context.Context, pod *corev1.Pod) *raystatus.Blocker {
	if pod == nil {
		return nil
	}
	var events corev1.EventList
	err := c.kube.Live.List(ctx, &events, client.InNamespace(pod.Namespace),
		client.MatchingFields{"involvedObject.uid": string(pod.UID), "type": corev1.EventTypeWarning})
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot read a pod's events", "pod", pod.Name)
	}
	if warning, found := raypod.EventBlocker(pod, events.Items); found {
		return &warning
	}
	return nil
}

func pointers[T any](items []T) []*T {
	result := make([]*T, len(items))
	for i := range items {
		result[i] = &items[i]
	}
	return result
}
