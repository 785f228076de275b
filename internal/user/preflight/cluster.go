package preflight

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	clusterplan "github.com/remora-ray/remora/internal/controller/raycluster/plan"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/kuberay"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/restore"
	"github.com/remora-ray/remora/internal/model/validate"
)

func (d *dryRun) reconcileCluster(cluster *rayv1.RayCluster) []change.Write {
	settings := clusterplan.Settings{
		Manifest: d.options.Manifest, Limits: d.options.Limits,
		DeleteSurplus: d.options.DeleteSurplus, RedisCleanup: !d.options.NoRedisCleanup,
	}
	p := clusterplan.Decide(cluster, d.clusterSnapshot(cluster, settings), settings, d.now)
	status := p.Report(nil).Status
	if p.AddFinalizer {
		cluster.Finalizers = append(cluster.Finalizers, rayv1.FinalizerRedisCleanup)
		d.store.put(cluster.DeepCopy())
	}
	storeStatus(d, cluster, &cluster.Status, status)
	return p.AllWrites()
}

func (d *dryRun) clusterSnapshot(cluster *rayv1.RayCluster, settings clusterplan.Settings) clusterplan.Snapshot {
	pods := d.store.rayPods(cluster.Namespace, cluster.Name)
	needs := clusterplan.NeedsOf(cluster, pods, settings, d.now)
	isPod := func(child change.Object) bool { return change.Kind(child) == "Pod" }
	snapshot := clusterplan.Snapshot{
		Pods:            pods,
		UnlabelledPods:  related[*corev1.Pod](d.store, unlabelledFrom, cluster.Namespace, cluster.Name),
		Children:        slices.DeleteFunc(related[change.Object](d.store, ownedBy, string(cluster.UID)), isPod),
		NetworkPolicies: d.policies[cluster.Namespace],
		RedisClusters:   related[*rayv1.RayCluster](d.store, usesKeys, needs.StorageNamespace),
		RedisPods:       related[*corev1.Pod](d.store, usesKeys, needs.StorageNamespace),
		Nonce:           rand.String(10),
	}
	if !needs.SyncsChildren {
		return snapshot
	}
	for _, wanted := range needs.MissingChildren(snapshot) {
		if holder := d.store.find(keyOf(wanted)); holder != nil {
			snapshot.Children = append(snapshot.Children, holder)
		}
	}
	return snapshot
}

func (d *dryRun) adviseOnCluster(f *Finding, cluster *rayv1.RayCluster) {
	pods := d.runningPods(cluster)
	if errs := validate.Cluster(cluster, d.options.Limits); len(errs) > 0 {
		f.noteInvalid(errs, len(pods) > 0 || cluster.Status.State != "")
		if !validate.MayReconcile(cluster, errs) {
			return
		}
	}
	last := after(d, cluster)
	stalled := meta.FindStatusCondition(last.Status.Conditions, rayv1.ConditionStalled)
	if stalled != nil && strings.HasSuffix(stalled.Reason, rayv1.ReasonSuffixNameCollision) {
		f.note(Refusal, "%s, so this cluster gets no new pod", stalled.Message)
	}
	d.adviseOnRedisKeys(f, cluster)
	d.adviseOnAccess(f, cluster, len(pods) > 0)
	if len(last.Finalizers) > len(cluster.Finalizers) && manifest.GcsClaim(cluster) != nil {
		f.note(Write, "it gets a finalizer, and its claim is deleted with it only if an operator made that claim")
	}
	if rayspec.Autoscaling(&cluster.Spec) && !kuberay.WrittenByRemora(cluster.Status.Conditions) {
		f.note(Write, "the autoscaler's Role is narrowed to this cluster")
	}
	if slices.ContainsFunc(pods, kuberay.IssuesCertificate) {
		f.note(Nothing, "its pods keep KubeRay's certificates, which last 90 days; restart them before then")
	}
	if options := cluster.Spec.AuthOptions; options != nil && options.Mode == "" && len(pods) > 0 {
		f.note(Nothing, "spec.authOptions has no mode: running pods stay as they are, "+
			"but a new cluster from this spec asks for a token")
	}
}

// runningPods returns a cluster's listed pods, with the ownerless ones that it would adopt.
func (d *dryRun) runningPods(cluster *rayv1.RayCluster) []*corev1.Pod {
	return slices.DeleteFunc(d.before.rayPods(cluster.Namespace, cluster.Name), func(pod *corev1.Pod) bool {
		return raypod.Finished(pod) || !metav1.IsControlledBy(pod, cluster) && !restore.IsOrphanedPod(pod, cluster)
	})
}

// adviseOnRedisKeys warns before the planner would, which is only once the cluster needs a new head.
func (d *dryRun) adviseOnRedisKeys(f *Finding, cluster *rayv1.RayCluster) {
	hasHead := func(cluster *rayv1.RayCluster) bool {
		return slices.ContainsFunc(d.runningPods(cluster), raypod.IsHead)
	}
	keys := rayspec.RedisKeysOf(cluster)
	for _, other := range related[*rayv1.RayCluster](d.before, usesKeys, keys.StorageNamespace) {
		const shares = "it shares its keys in Redis with RayCluster %s/%s"
		switch {
		case other == cluster || !keys.Shares(rayspec.RedisKeysOf(other)):
		case other.Namespace != cluster.Namespace && (hasHead(other) || !hasHead(cluster)):
			f.note(Refusal, shares+"; one of them gets no new head until the other is deleted",
				other.Namespace, other.Name)
			return
		case hasHead(other):
			f.note(Refusal, shares+", and gets no new head while that one has a head", other.Namespace, other.Name)
			return
		}
	}
}
