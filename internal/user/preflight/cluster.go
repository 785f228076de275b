package preflight

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/kuberay"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/validate"
)

func (r *review) cluster(cluster *rayv1.RayCluster) {
	pods := r.running(cluster)
	if errs := validate.Cluster(cluster, r.options.Limits); len(errs) > 0 {
		r.invalid(errs, len(pods) > 0 || cluster.Status.State != "")
		if !validate.Workable(cluster, errs) {
			return
		}
	}
	r.access(cluster, len(pods) > 0)
	nameTaken := r.headService(cluster)
	r.otherChildren(cluster)
	r.orphans(cluster)
	keysTaken := r.storage(cluster)
	switch {
	case ptr.Deref(cluster.Spec.Suspend, false):
		if len(pods) > 0 {
			r.note(Write, "its suspension is carried through")
		}
	case len(pods) == 0 && (nameTaken || keysTaken):
	case len(pods) == 0:
		r.note(Write, "it has no pods, and is started")
	default:
		r.upgrade(cluster, pods)
		r.groups(cluster, pods)
	}
	if rayspec.Autoscaling(&cluster.Spec) && !kuberay.WrittenByRemora(cluster.Status.Conditions) {
		r.note(Write, "the autoscaler's Role is narrowed to this cluster")
	}
	if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return raypod.ContainerStatus(pod, rayspec.KubeRayCertificateWait) != nil
	}) {
		r.note(Nothing, "its pods keep KubeRay's certificates, which last 90 days; restart them before then")
	}
	if options := cluster.Spec.AuthOptions; options != nil && options.Mode == "" && len(pods) > 0 {
		r.note(Nothing, "spec.authOptions has no mode: running pods stay as they are, but a new cluster from this spec asks for a token")
	}
}

// invalid tells an object that Remora would refuse from one that is refused already.
func (r *review) invalid(errs field.ErrorList, inUse bool) {
	if inUse {
		r.note(Refusal, "%s", validate.Message(errs))
	} else {
		r.note(Nothing, "it does not run, and stays invalid: %s", validate.Message(errs))
	}
}

// running includes the ownerless pods that the cluster would take back.
func (r *review) running(cluster *rayv1.RayCluster) []*corev1.Pod {
	return slices.DeleteFunc(slices.Concat(r.pods[cluster.UID], r.orphansOf(cluster)), raypod.Finished)
}

func (r *review) orphansOf(cluster *rayv1.RayCluster) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(r.ownerless[keyOf(cluster)]), func(pod *corev1.Pod) bool {
		return !manifest.IsOrphanedPod(pod, cluster)
	})
}

func (r *review) head(cluster *rayv1.RayCluster) *corev1.Pod {
	pods := r.running(cluster)
	if head := raypod.Head(pods, cluster.UID); head != nil {
		return head
	}
	if i := slices.IndexFunc(pods, raypod.IsHead); i >= 0 {
		return pods[i]
	}
	return nil
}

func (r *review) orphans(cluster *rayv1.RayCluster) {
	switch orphans := r.orphansOf(cluster); {
	case len(orphans) == 0:
	case slices.ContainsFunc(orphans, manifest.HasCertificate):
		r.note(Restart, "its pods without an owner (%d) are replaced, as their certificates are from another CA", len(orphans))
	case raypod.Head(r.pods[cluster.UID], cluster.UID) != nil && len(r.running(cluster)) > 1+int(rayspec.DesiredWorkers(&cluster.Spec)):
		r.note(Restart, "of its pods without an owner (%d), those that it has no need of are deleted", len(orphans))
	default:
		r.note(Write, "it takes back its pods that have no owner (%d)", len(orphans))
	}
}

// storage tells what changes for the place where the head keeps its state.
func (r *review) storage(cluster *rayv1.RayCluster) (keysTaken bool) {
	if manifest.GcsClaim(cluster) != nil && !rayspec.KeepsClaim(cluster) && !slices.Contains(cluster.Finalizers, rayv1.FinalizerRedisCleanup) {
		r.note(Write, "it gets a finalizer, and its claim is deleted with it only if an operator made that claim")
	}
	keys := rayspec.RedisKeysOf(cluster)
	if keys.StorageNamespace == "" || keys.StorageNamespace == string(cluster.UID) {
		return false
	}
	for _, other := range r.clusters {
		switch {
		case other == cluster || !keys.Shares(rayspec.RedisKeysOf(other)):
		case other.Namespace != cluster.Namespace && (r.head(other) != nil || r.head(cluster) == nil):
			r.note(Refusal, "it shares its keys in Redis with RayCluster %s/%s; one of them gets no new head until the other is deleted",
				other.Namespace, other.Name)
			return true
		case r.head(other) != nil:
			r.note(Refusal, "it shares its keys in Redis with RayCluster %s/%s, and gets no new head while that one has a head",
				other.Namespace, other.Name)
			return true
		}
	}
	return false
}

func (r *review) otherChildren(cluster *rayv1.RayCluster) {
	if service := manifest.HeadlessService(cluster); service != nil {
		r.child(service)
	}
	if service := manifest.ClusterServeService(cluster); service != nil && !rayspec.ServesRayService(cluster) {
		r.child(service)
	}
	for _, policy := range manifest.NetworkPolicies(cluster) {
		r.child(policy)
	}
	if ptr.Deref(cluster.Spec.HeadGroupSpec.EnableIngress, false) && !r.options.Manifest.Routes {
		r.child(manifest.Ingress(cluster))
	}
}

func (r *review) headService(cluster *rayv1.RayCluster) (nameTaken bool) {
	head := r.head(cluster)
	desired := manifest.HeadService(cluster, head, r.options.Manifest)
	live, _ := r.named[keyOf(desired)].(*corev1.Service)
	if _, err := dependent.Sync(live, desired); err != nil && manifest.LeadsElsewhere(live, cluster, head, r.options.Manifest) {
		r.note(Refusal, "%v; it leads to another head, so this cluster gets no new pod", err)
		return true
	}
	r.child(desired)
	return false
}

// child says how a child is brought in line. KubeRay left many edits unapplied, which now take effect.
func (r *review) child(desired change.Object) {
	name := change.Describe(desired)
	writes, err := dependent.Sync(r.named[keyOf(desired)], desired)
	switch {
	case err != nil:
		r.note(Nothing, "%v, and is left alone", err)
	case len(writes) == 0:
	case writes[0].Verb == change.VerbCreate:
		r.note(Write, "%s is created", name)
	case writes[0].Verb == change.VerbDelete:
		r.note(Restart, "%s is made anew, with another address, to match the spec", name)
	case len(writes[0].Before.GetOwnerReferences()) == 0:
		r.note(Write, "%s has no owner, and is taken back", name)
	case equality.Semantic.DeepEqual(specOf(writes[0].Before), specOf(writes[0].Object)):
		r.note(Write, "%s gets labels or annotations", name)
	default:
		r.note(Write, "the spec of %s is brought in line", name)
	}
}

func specOf(object change.Object) any {
	return reflect.ValueOf(object).Elem().FieldByName("Spec").Interface()
}

func (r *review) upgrade(cluster *rayv1.RayCluster, pods []*corev1.Pod) {
	spec, strategy := &cluster.Spec, rayspec.UpgradeType(&cluster.Spec)
	if strategy == rayv1.RayClusterUpgradeNone {
		return
	}
	hashes := map[string]string{}
	for _, group := range rayspec.Groups(spec) {
		hashes[group.Name] = rayspec.TemplateHash(spec, group)
	}
	outdated := func(pod *corev1.Pod) bool {
		ours, theirs := pod.Annotations[rayv1.AnnotationTemplateHash], pod.Annotations[rayv1.AnnotationRecreateHash]
		if wanted := hashes[pod.Labels[rayv1.LabelGroup]]; ours != "" {
			return rayspec.IsTemplateHash(ours) && wanted != "" && ours != wanted
		}
		return raypod.IsHead(pod) && pod.Annotations[rayv1.AnnotationKubeRayVersion] == rayv1.KubeRayVersion && theirs != "" && theirs != rayspec.RecreateHash(spec)
	}
	switch {
	case strategy == rayv1.RayClusterRollingUpdate && slices.ContainsFunc(pods, outdated):
		r.note(Restart, "outdated workers are replaced: the spec has changed, and upgradeStrategy is RollingUpdate")
	case slices.ContainsFunc(pods, outdated):
		r.note(Restart, "all pods are replaced: the spec has changed since they were made, and upgradeStrategy is Recreate")
	case slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return !rayspec.IsTemplateHash(pod.Annotations[rayv1.AnnotationTemplateHash])
	}):
		r.note(Write, "its pods get the hash of their template as an annotation")
	}
}

func (r *review) groups(cluster *rayv1.RayCluster, pods []*corev1.Pod) {
	workers := map[string][]*corev1.Pod{}
	heads := 0
	for _, pod := range pods {
		if group := pod.Labels[rayv1.LabelGroup]; raypod.IsHead(pod) {
			heads++
		} else {
			workers[group] = append(workers[group], pod)
		}
		if wait := raypod.ContainerStatus(pod, rayspec.KubeRayCertificateWait); wait != nil && wait.State.Terminated == nil {
			r.note(Write, "pod %s still waits for a certificate from KubeRay, and is replaced", pod.Name)
		}
	}
	if heads > 1 {
		r.note(Restart, "it has %d heads, and all but the oldest are deleted", heads)
	}
	for i := range cluster.Spec.WorkerGroupSpecs {
		group := &cluster.Spec.WorkerGroupSpecs[i]
		r.group(cluster, group, workers[group.GroupName])
		delete(workers, group.GroupName)
	}
	for _, name := range slices.Sorted(maps.Keys(workers)) {
		r.note(Restart, "group %s is no longer in the spec, and loses its pods (%d)", name, len(workers[name]))
	}
}

func (r *review) group(cluster *rayv1.RayCluster, group *rayv1.WorkerGroupSpec, pods []*corev1.Pod) {
	hosts := int(rayspec.Hosts(group))
	indexed := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Labels[rayv1.LabelReplicaIndex] != "" })
	if !r.options.Manifest.NoMultiHostIndexing && (indexed || hosts == 1) {
		sizes := map[string]int{}
		for _, pod := range pods {
			sizes[pod.Labels[rayv1.LabelReplicaName]]++
		}
		for _, name := range slices.Sorted(maps.Keys(sizes)) {
			if (name == "") != (hosts == 1) || name != "" && sizes[name] != hosts {
				r.note(Restart, "group %s has pods that do not form a replica of numOfHosts; they are replaced", group.GroupName)
				return
			}
		}
	}
	staying := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return slices.Contains(group.ScaleStrategy.WorkersToDelete, pod.Name) })
	switch surplus := len(staying) - int(rayspec.Replicas(group))*hosts; {
	case surplus > 0 && (!rayspec.Autoscaling(&cluster.Spec) || r.options.DeleteSurplus):
		r.note(Restart, "group %s has too many pods, and loses %d", group.GroupName, surplus)
	case surplus < 0 || len(staying) < len(pods):
		r.note(Write, "the scaling of group %s is carried through", group.GroupName)
	}
}
