package raycluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/restore"
	"github.com/remora-ray/remora/internal/model/validate"
)

// observe reads from the cache, and asks the API server only about what is missing there.
func (r *reconciler) observe(ctx context.Context, cluster *rayv1.RayCluster, now time.Time) (*snapshot, error) {
	seen := &snapshot{nonce: kube.RandomSuffix() + kube.RandomSuffix(), children: map[childKey]change.Object{}}
	seen.pods = sortPods(cluster, r.pods.Of(cluster.Namespace, cluster.Name), now)
	seen.access = r.ray.Access(client.ObjectKeyFromObject(cluster), cluster.UID, runToAsk(seen.pods))
	seen.altered = r.pods.Unlabelled(cluster.Namespace, cluster.Name)
	err := r.listOwned(ctx, cluster, r.ownedKinds(), seen)
	if err != nil {
		return nil, err
	}
	if scheduler := r.options.Scheduler; scheduler != nil {
		if seen.gangObjects, err = kube.GetEach(ctx, r.kube.Cache, scheduler.Objects(cluster)); err != nil {
			return nil, err
		}
	}
	cluster = withPodSettings(cluster, seen.pods)
	if err := r.observeData(ctx, cluster, seen); err != nil {
		return nil, err
	}
	if cluster.DeletionTimestamp != nil && slices.Contains(cluster.Finalizers, rayv1.FinalizerRedisCleanup) && len(seen.pods.heads) == 0 {
		return seen, r.confirmHeadless(ctx, cluster, seen, now)
	}
	if cluster.DeletionTimestamp != nil || !validate.Workable(cluster, validate.Cluster(cluster, r.options.Limits)) {
		return seen, nil
	}

	own := seen.pods
	if cluster.Spec.IdleShutdown != nil {
		seen.activity = r.ray.Activity(client.ObjectKeyFromObject(cluster), cluster.UID, headRun(own))
	}
	if err := r.listBudgets(ctx, cluster, seen); err != nil {
		return nil, err
	}
	if err := r.listOrphanedSecrets(ctx, cluster, seen); err != nil {
		return nil, err
	}
	if err := r.observeAuth(ctx, cluster, seen); err != nil {
		return nil, err
	}
	if err := r.findWanted(ctx, cluster, own, seen); err != nil {
		return nil, err
	}
	if len(own.heads) == 0 && !wantsSuspension(cluster) {
		if err := r.prepareForHead(ctx, cluster, seen, now); err != nil {
			return nil, err
		}
	}
	if pod := own.firstStarting(); pod != nil && !now.Before(raypod.ExplainAt(pod)) {
		seen.complaint = r.kubeletComplaint(ctx, pod)
	}
	return seen, nil
}

func (r *reconciler) listOwned(ctx context.Context, cluster *rayv1.RayCluster, kinds []ownedKind, seen *snapshot) error {
	for _, kind := range kinds {
		err := r.kube.Cache.List(ctx, kind.list, client.InNamespace(cluster.Namespace),
			client.MatchingFields{indexOwner: string(cluster.UID)}, client.UnsafeDisableDeepCopy)
		if err == nil {
			err = meta.EachListItem(kind.list, func(item runtime.Object) error {
				if child, ok := item.(change.Object); ok {
					seen.children[keyOf(child)] = child
				}
				return nil
			})
		}
		if err != nil {
			return fmt.Errorf("list %s: %w", change.Kind(kind.object), err)
		}
	}
	return nil
}

func (r *reconciler) listOrphanedSecrets(ctx context.Context, cluster *rayv1.RayCluster, seen *snapshot) error {
	var secrets corev1.SecretList
	err := r.kube.Cache.List(ctx, &secrets, client.InNamespace(cluster.Namespace),
		client.MatchingFields{indexOwner: orphanOf(cluster.Name)}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return fmt.Errorf("list Secrets: %w", err)
	}
	for i := range secrets.Items {
		seen.children[keyOf(&secrets.Items[i])] = &secrets.Items[i]
	}
	return nil
}

// observeAuth looks at what decides whether a cluster gets a token or a policy. It settles the
// token in cluster, which is the pass's own copy.
func (r *reconciler) observeAuth(ctx context.Context, cluster *rayv1.RayCluster, seen *snapshot) error {
	if awaitsDefaultToken(cluster, r.options.Manifest) {
		if err := r.observeUsersSecrets(ctx, cluster, seen); err != nil {
			return err
		}
	}
	settleDefaultToken(cluster, seen, r.options.Manifest)
	if len(defaultPolicies(cluster, seen, r.options.Manifest)) == 0 { // Others' policies can only take it away.
		return nil
	}
	var policies networkingv1.NetworkPolicyList
	if err := r.kube.Cache.List(ctx, &policies, client.InNamespace(cluster.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("list NetworkPolicies: %w", err)
	}
	seen.policies = pointers(policies.Items)
	return nil
}

// observeUsersSecrets looks for a token that is set through envFrom, and for a Secret with the token's name.
func (r *reconciler) observeUsersSecrets(ctx context.Context, cluster *rayv1.RayCluster, seen *snapshot) error {
	for _, from := range rayspec.HeadGroup(&cluster.Spec).Ray().EnvFrom {
		if from.SecretRef == nil || from.SecretRef.Name == "" {
			continue
		}
		secret, err := kube.Find[corev1.Secret](ctx, r.kube, cluster.Namespace, from.SecretRef.Name)
		if err != nil {
			return err
		}
		seen.authInEnvFrom = seen.authInEnvFrom || secret != nil && rayspec.SetsAuth(from, secret)
	}
	holder, err := kube.Find[corev1.Secret](ctx, r.kube, cluster.Namespace, rayspec.UsualTokenSecret(cluster))
	if holder != nil {
		seen.children[keyOf(holder)] = holder
	}
	return err
}

// observeData looks at where the head keeps its state. That matters also for an invalid or deleted cluster.
func (r *reconciler) observeData(ctx context.Context, cluster *rayv1.RayCluster, seen *snapshot) error {
	if ptr.Deref(cluster.Spec.GcsFaultToleranceOptions, rayv1.GcsFaultToleranceOptions{}).Storage != nil ||
		rayspec.GcsClaimName(cluster) != "" {
		claim, err := kube.Find[corev1.PersistentVolumeClaim](ctx, r.kube, cluster.Namespace, rayspec.DefaultClaimName(cluster))
		if err != nil {
			return err
		} else if claim != nil {
			seen.children[keyOf(claim)] = claim
		}
	}
	if job := seen.cleanupJob(cluster); job != nil {
		seen.cleanupExit = r.cleanupExit(ctx, job)
	}
	if keys := rayspec.RedisKeysOf(cluster).StorageNamespace; keys != "" {
		return r.observeKeyUsers(ctx, cluster, keys, seen)
	}
	return nil
}

// observeKeyUsers asks the API server before a head is made beside another user of the keys, as the
// cache may lack the head that the other's last pass made.
func (r *reconciler) observeKeyUsers(ctx context.Context, cluster *rayv1.RayCluster, keys string, seen *snapshot) error {
	var named rayv1.RayClusterList
	var heads corev1.PodList
	for _, list := range []client.ObjectList{&named, &heads} {
		if err := r.kube.Cache.List(ctx, list, client.MatchingFields{indexKeys: keys}, client.UnsafeDisableDeepCopy); err != nil {
			return fmt.Errorf("list the users of Redis: %w", err)
		}
	}
	clusters, pods := pointers(named.Items), pointers(heads.Items)
	for _, other := range clusters {
		if rayspec.StorageNamespace(other) != keys { // Its head's variable is set by hand, and is not in the index.
			pods = append(pods, r.pods.Of(other.Namespace, other.Name)...)
		}
	}
	seen.keyUsers = findKeyUsers(cluster, seen.pods, clusters, pods)
	if len(seen.pods.heads) > 0 || len(seen.keyUsers.heads) > 0 || wantsSuspension(cluster) {
		return nil
	}

	namespaces := sets.New[string]()
	for _, other := range seen.keyUsers.clusters {
		namespaces.Insert(other.Namespace)
	}
	for namespace := range namespaces {
		var live corev1.PodList
		err := r.kube.Live.List(ctx, &live, client.InNamespace(namespace), client.MatchingLabels{rayv1.LabelNodeType: rayv1.NodeTypeHead})
		if err != nil {
			return fmt.Errorf("list head pods: %w", err)
		}
		pods = append(pods, pointers(live.Items)...)
	}
	seen.keyUsers = findKeyUsers(cluster, seen.pods, clusters, pods)
	return nil
}

func pointers[T any](items []T) []*T {
	result := make([]*T, len(items))
	for i := range items {
		result[i] = &items[i]
	}
	return result
}

// cleanupExit looks into the Job's pod, since a proxy that a webhook has added keeps the Job active
// for ever. The Job has a deadline, so failing to look fails no pass.
func (r *reconciler) cleanupExit(ctx context.Context, job *batchv1.Job) *int32 {
	var pods corev1.PodList
	err := r.kube.Live.List(ctx, &pods, client.InNamespace(job.Namespace), client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)})
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the pods of a Job", "job", job.Name)
	}
	for _, pod := range pointers(pods.Items) {
		if status := raypod.RayStatus(pod); status != nil && status.State.Terminated != nil {
			return &status.State.Terminated.ExitCode
		}
	}
	return nil
}

// listBudgets reads nothing until some cluster wants or has a budget.
func (r *reconciler) listBudgets(ctx context.Context, cluster *rayv1.RayCluster, seen *snapshot) error {
	if !r.budgets.running.Load() && len(cluster.Status.DisruptionBudgets) == 0 && !rayspec.WantsDisruptionBudgets(&cluster.Spec) {
		return nil
	}
	if err := r.budgets.ensure(ctx, r.kube.Live, cluster.Namespace); err != nil {
		seen.budgetsUnreadable = fmt.Errorf("watch PodDisruptionBudgets: %w", err)
		return nil
	}
	return r.listOwned(ctx, cluster, []ownedKind{{&policyv1.PodDisruptionBudget{}, &policyv1.PodDisruptionBudgetList{}}}, seen)
}

// findWanted looks for whatever already holds the name of a child that the cluster does not own yet.
func (r *reconciler) findWanted(ctx context.Context, cluster *rayv1.RayCluster, own *podSet, seen *snapshot) error {
	for _, wanted := range wantedChildren(cluster, own, seen, r.options.Manifest) {
		if seen.children[keyOf(wanted.object)] != nil {
			continue
		}
		holder := kube.Blank(wanted.object)
		found, err := r.kube.FindInto(ctx, client.ObjectKeyFromObject(holder), holder)
		if err != nil {
			return err
		}
		if found {
			seen.children[keyOf(holder)] = holder
		}
	}
	return nil
}

// confirmHeadless makes sure that a head is really missing. The cache may not yet show the last head
// that an earlier leader made, or a restored one that has the cluster's state.
func (r *reconciler) confirmHeadless(ctx context.Context, cluster *rayv1.RayCluster, seen *snapshot, now time.Time) error {
	var heads corev1.PodList
	if r.kube.PredatesLeader(cluster) || mayInheritHead(cluster, now) && seen.pods.orphanHead() == nil { // The API server reads every pod of the namespace for this.
		err := r.kube.Live.List(ctx, &heads, client.InNamespace(cluster.Namespace),
			client.MatchingLabels{rayv1.LabelCluster: cluster.Name, rayv1.LabelNodeType: rayv1.NodeTypeHead})
		if err != nil {
			return fmt.Errorf("list head pods: %w", err)
		}
	}
	seen.cacheMissesHead = seen.pods.missesHeadOf(sortPods(cluster, pointers(heads.Items), now))
	return nil
}

// mayInheritHead reports whether a cluster that keeps its state may just have been restored. A new one
// arrives without the finalizer.
func mayInheritHead(cluster *rayv1.RayCluster, now time.Time) bool {
	restored := slices.Contains(cluster.Finalizers, rayv1.FinalizerRedisCleanup) || cluster.Labels[restore.LabelVeleroRestore] != ""
	return restored && rayspec.GcsBackend(&cluster.Spec, cluster.Annotations) != "" && now.Before(restore.AdoptionDeadline(cluster))
}

func (r *reconciler) prepareForHead(ctx context.Context, cluster *rayv1.RayCluster, seen *snapshot, now time.Time) error {
	if err := r.confirmHeadless(ctx, cluster, seen, now); err != nil {
		return err
	}
	if name := cluster.Spec.HeadGroupSpec.Template.Spec.ServiceAccountName; name != "" && rayspec.Autoscaling(&cluster.Spec) {
		account, err := kube.Find[corev1.ServiceAccount](ctx, r.kube, cluster.Namespace, name)
		seen.accountMissing = account == nil
		return err
	}
	return nil
}

// kubeletComplaint fetches the one kind of cause that is not in a pod's status, such as a missing
// volume. It only improves a message, so failing to get it fails no pass.
func (r *reconciler) kubeletComplaint(ctx context.Context, pod *corev1.Pod) *raystatus.Blocker {
	var events corev1.EventList
	err := r.kube.Live.List(ctx, &events, client.InNamespace(pod.Namespace),
		client.MatchingFields{"involvedObject.uid": string(pod.UID), "type": corev1.EventTypeWarning})
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot read a pod's events", "pod", pod.Name)
	}
	if cause, found := raypod.Events(pod, events.Items); found {
		return &cause
	}
	return nil
}
