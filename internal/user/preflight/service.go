package preflight

import (
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	serviceplan "github.com/remora-ray/remora/internal/controller/rayservice/plan"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/kuberay"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/internal/shared/quarantine"
)

func (d *dryRun) reconcileService(service *rayv1.RayService) []change.Write {
	if d.triesServeConfig(get[*rayv1.RayService](d.before, service.Namespace, service.Name)) {
		return nil
	}
	settings := serviceplan.Settings{
		Manifest: d.options.Manifest, Limits: d.options.Limits,
		IncrementalUpgrades: !d.options.NoIncrementalUpgrades, UpgradeByDefault: !d.options.NoUpgradeByDefault,
	}
	p := serviceplan.Decide(service, d.serviceSnapshot(service), settings, d.now)
	storeStatus(d, service, &service.Status, p.Report(nil).Status)
	return p.AllWrites()
}

// triesServeConfig reports whether both of a listed service's clusters have the pods that it asks for,
// and so differ only in their Serve configs. Those are in Secrets. Without them, the planner would
// delete the pending cluster.
func (d *dryRun) triesServeConfig(service *rayv1.RayService) bool {
	matches := func(slot rayv1.RayServiceStatus) bool {
		cluster, wanted := get[*rayv1.RayCluster](d.before, service.Namespace, slot.RayClusterName), &service.Spec
		return cluster != nil &&
			cluster.Annotations[rayv1.AnnotationClusterHash] == manifest.ServiceClusterHash(&wanted.RayClusterSpec)
	}
	status := &service.Status
	return kuberay.WrittenByRemora(status.Conditions) && !service.Spec.Suspend &&
		matches(status.PendingServiceStatus) && matches(status.ActiveServiceStatus)
}

func (d *dryRun) serviceSnapshot(service *rayv1.RayService) serviceplan.Snapshot {
	namespace := service.Namespace
	snapshot := serviceplan.Snapshot{Suffix: nameSuffix, Endpoints: map[string][]types.UID{}}
	// owners says whose each of the Services with these names should be.
	owners := map[string]metav1.Object{
		rayspec.StableHeadServiceName(service.Name): service,
		manifest.StableServeServiceName(service):    service,
	}
	for _, owned := range related[*rayv1.RayCluster](d.store, ownedBy, string(service.UID)) {
		cluster := serviceplan.NewCluster(owned, d.store.rayPods(namespace, owned.Name))
		if problem := quarantine.Problem(owned); problem != "" {
			cluster.Unreadable = errors.New(problem)
		}
		snapshot.Clusters, owners[manifest.BackendServiceName(owned.Name)] = append(snapshot.Clusters, cluster), owned
	}
	labelled := related[*rayv1.RayCluster](d.store, rayv1.LabelOriginatedName, namespace, service.Name)
	for _, orphan := range slices.DeleteFunc(labelled, hasOwner) {
		snapshot.Unowned = append(snapshot.Unowned, orphan)
	}
	for _, owned := range related[*corev1.Service](d.store, ownedBy, string(service.UID)) {
		owners[owned.Name] = service
	}
	for _, name := range slices.Sorted(maps.Keys(owners)) {
		if found := get[*corev1.Service](d.store, namespace, name); found != nil &&
			metav1.IsControlledBy(found, owners[name]) {
			snapshot.Services, snapshot.Endpoints[name] = append(snapshot.Services, found), d.endpoints(found)
		} else if found != nil {
			snapshot.Unowned = append(snapshot.Unowned, found)
		}
	}
	return snapshot
}

// endpoints returns the pods that the EndpointSlice controller would put behind a Service.
func (d *dryRun) endpoints(service *corev1.Service) (ready []types.UID) {
	selector := labels.SelectorFromSet(service.Spec.Selector)
	for _, pod := range d.store.rayPods(service.Namespace, service.Spec.Selector[rayv1.LabelCluster]) {
		if raypod.Ready(pod) && selector.Matches(labels.Set(pod.Labels)) {
			ready = append(ready, pod.UID)
		}
	}
	return ready
}

func (d *dryRun) adviseOnService(f *Finding, service *rayv1.RayService) {
	was, is := &service.Status, &after(d, service).Status
	active := get[*rayv1.RayCluster](d.before, service.Namespace, was.ActiveServiceStatus.RayClusterName)
	pending := get[*rayv1.RayCluster](d.before, service.Namespace, was.PendingServiceStatus.RayClusterName)
	if _, errs := validate.Service(service, d.options.Limits, !d.options.NoIncrementalUpgrades); len(errs) > 0 {
		f.noteInvalid(errs, active != nil || pending != nil || service.Spec.Suspend)
		return
	}
	d.adviseOnNextCluster(f, &service.Spec.RayClusterSpec, active, true)

	// Only Ray's answers take an upgrade further, so the dry run ends where the status names a pending cluster.
	switch next := is.PendingServiceStatus.RayClusterName; {
	case next == "":
	case pending != nil && pending.Name == next:
		f.note(Write, "RayCluster %s goes on towards taking the traffic", next)
	case active != nil:
		f.note(Restart, "no cluster matches rayClusterConfig, so a new one is started and takes the traffic")
		claim := manifest.GivenGcsClaim(&service.Spec.RayClusterSpec)
		if claim != "" && claim == manifest.GivenGcsClaim(&active.Spec) && rayspec.QueuedByItself(active) {
			f.note(Write, "that waits until you delete RayCluster %s, which has the volume claim %s",
				active.Name, claim)
		}
	}
	for _, retiring := range is.RetiringClusters {
		f.note(Write, "RayCluster %s is retiring, and is deleted once its delay has passed", retiring.Name)
	}
	if meta.IsStatusConditionTrue(is.Conditions, rayv1.ConditionRolledBack) {
		f.note(Nothing, "its last edit stays rolled back")
	}
	if meta.IsStatusConditionTrue(is.Conditions, rayv1.ConditionEditIgnored) {
		f.note(Nothing, "%s", meta.FindStatusCondition(is.Conditions, rayv1.ConditionEditIgnored).Message)
	}
	if active != nil && !service.Spec.Suspend && !kuberay.WrittenByRemora(was.Conditions) {
		secret := manifest.ServeConfigSecretName(active)
		f.note(Write, "its Serve config is stored in Secret %s, and sent to Ray once more", secret)
	}
}
