package rayservice

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/rayservice/plan"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
)

// world runs the planner against a model of Kubernetes, a gateway and Ray, a second at a time. It
// runs a reconcile only when the controller would, so a missing wake-up shows as a stall.
type world struct {
	kube.Writer
	rayWatcher
	t        *testing.T
	now      time.Time
	settings plan.Settings

	service  *rayv1.RayService
	clusters map[string]*simCluster
	services map[string]*corev1.Service
	gateway  *gatewayv1.Gateway
	route    *gatewayv1.HTTPRoute
	// routed is the route as the gateway's proxies follow it, which is a while after it is accepted.
	routed    [][]manifest.Backend
	finalized bool
	// failedAt is when a Ray last began to report a constructor that raises.
	failedAt time.Time

	noGatewayAPI, gatewayDown, operatorDown bool
	// failWrite decides whether a write fails. Its argument is nil for the status.
	failWrite func(*change.Write) bool
	// failure is the error of such a write, if it is not to be refused for good.
	failure error
	// onWrite sees each write before it takes effect, and onTick the world after each second.
	onWrite func(change.Write)
	onTick  func()

	dirty          bool
	wakeAt         time.Time
	serial, writes int
	events         []change.Event
	trace          []string
}

// fullPercent is all of the traffic or capacity, in percent.
const fullPercent int32 = 100

func isSuspended(spec *rayv1.RayClusterSpec) bool { return ptr.Deref(spec.Suspend, false) }

func encode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

func serveConfig(module string) string {
	return fmt.Sprintf("applications:\n- name: app\n  import_path: %s:app\n", module)
}

func newWorld(t *testing.T, edits ...func(*rayv1.RayServiceSpec)) *world {
	t.Helper()
	template := corev1.PodTemplateSpec{
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "ray", Image: "one"}}},
	}
	w := &world{
		t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 300e6, time.UTC), dirty: true,
		settings: plan.Settings{UpgradeByDefault: true, IncrementalUpgrades: true},
		clusters: map[string]*simCluster{}, services: map[string]*corev1.Service{},
		service: &rayv1.RayService{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "shop", UID: "shop"},
			Spec: rayv1.RayServiceSpec{
				ServeConfigV2: serveConfig("a"), RayClusterDeletionDelaySeconds: new(int32(10)),
				UpgradeStrategy: &rayv1.RayServiceUpgradeStrategy{},
				RayClusterSpec: rayv1.RayClusterSpec{
					HeadGroupSpec: rayv1.HeadGroupSpec{
						Template: template, RayStartParams: map[string]string{"num-cpus": "0"},
					},
					WorkerGroupSpecs: []rayv1.WorkerGroupSpec{workers("cpu")},
				},
			},
		},
	}
	w.edit(edits...)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n" + strings.Join(w.trace[max(0, len(w.trace)-60):], "\n"))
		}
	})
	return w
}

// serving returns a world whose service is ready and at rest.
func serving(t *testing.T, edits ...func(*rayv1.RayServiceSpec)) *world {
	t.Helper()
	w := newWorld(t, edits...)
	w.settle()
	w.wantCondition(rayv1.ConditionReady, "True", rayv1.ReasonNonZeroServeEndpoints)
	return w
}

func workers(name string) rayv1.WorkerGroupSpec {
	return rayv1.WorkerGroupSpec{
		GroupName: name, Replicas: new(int32(1)), MinReplicas: new(int32(0)), MaxReplicas: new(int32(5)), NumOfHosts: 1,
		RayStartParams: map[string]string{"num-cpus": "1"},
		Template: corev1.PodTemplateSpec{
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "ray", Image: "worker"}}},
		},
	}
}

func image(name string) func(*rayv1.RayServiceSpec) {
	return func(spec *rayv1.RayServiceSpec) {
		spec.RayClusterSpec.HeadGroupSpec.Template.Spec.Containers[0].Image = name
	}
}

func module(name string) func(*rayv1.RayServiceSpec) {
	return func(spec *rayv1.RayServiceSpec) { spec.ServeConfigV2 = serveConfig(name) }
}

func upgradeBy(kind rayv1.RayServiceUpgradeType) func(*rayv1.RayServiceSpec) {
	return func(spec *rayv1.RayServiceSpec) { spec.UpgradeStrategy.Type = &kind }
}

func incremental(surge, step int32) func(*rayv1.RayServiceSpec) {
	return func(spec *rayv1.RayServiceSpec) {
		spec.RayClusterSpec.EnableInTreeAutoscaling = new(true)
		spec.UpgradeStrategy.Type = new(rayv1.RayServiceIncremental)
		spec.UpgradeStrategy.ClusterUpgradeOptions = &rayv1.ClusterUpgradeOptions{
			MaxSurgePercent: &surge, StepSizePercent: &step, IntervalSeconds: new(int32(3)), GatewayClassName: "class",
		}
	}
}

func deadline(seconds int32) func(*rayv1.RayServiceSpec) {
	return func(spec *rayv1.RayServiceSpec) { spec.UpgradeStrategy.ProgressDeadlineSeconds = &seconds }
}

func noRollback(spec *rayv1.RayServiceSpec) { spec.UpgradeStrategy.AutoRollback = new(false) }

func configOnNewCluster(spec *rayv1.RayServiceSpec) {
	spec.UpgradeStrategy.ServeConfigUpdate = rayv1.ServeConfigNewCluster
}

func paused(on bool) func(*rayv1.RayServiceSpec) {
	return func(spec *rayv1.RayServiceSpec) { spec.UpgradeStrategy.Paused = on }
}

func (w *world) note(format string, args ...any) {
	w.trace = append(w.trace, w.now.Format("04:05 ")+fmt.Sprintf(format, args...))
}

func (w *world) edit(edits ...func(*rayv1.RayServiceSpec)) {
	for _, edit := range edits {
		edit(&w.service.Spec)
	}
	w.service.Generation++
	w.dirty = true
	w.note("edit: %s %q", imageOf(&w.service.Spec.RayClusterSpec), w.service.Spec.ServeConfigV2)
}

// restartOperator forgets all that is not in the API server.
func (w *world) restartOperator() {
	w.note("operator restarts")
	for _, cluster := range w.clusters {
		cluster.watch, cluster.probe = nil, nil
	}
	w.wakeAt, w.dirty = time.Time{}, true
}

func (w *world) run(seconds int) {
	w.t.Helper()
	for range seconds {
		w.now = w.now.Add(time.Second)
		for _, name := range slices.Sorted(maps.Keys(w.clusters)) {
			w.clusters[name].tick(w)
		}
		w.tickGateway()
		w.dirty = w.dirty || !w.wakeAt.IsZero() && !w.now.Before(w.wakeAt)
		for reconciles := 0; w.dirty && !w.operatorDown; reconciles++ {
			if reconciles > 50 {
				w.t.Fatal("the reconciles do not end")
			}
			w.reconcile()
		}
		if w.onTick != nil {
			w.onTick()
		}
	}
}

func (w *world) until(what string, holds func() bool) {
	w.t.Helper()
	for range 900 {
		if holds() {
			return
		}
		w.run(1)
	}
	w.t.Fatalf("never happened: %s; cause: %s", what, w.service.Status.Cause)
}

// settle runs until the operator has neither written for a while nor asked to be woken.
func (w *world) settle() {
	w.t.Helper()
	quiet, writes := 0, w.writes
	w.until("rest", func() bool {
		if quiet++; w.writes != writes || !w.wakeAt.IsZero() {
			quiet, writes = 0, w.writes
		}
		return quiet > 15
	})
}

func (w *world) reconcile() {
	w.dirty = false
	service := w.service.DeepCopy()
	p := plan.Decide(service, w.snapshot(), w.settings, w.now)
	wakeAt, err := (&controller{writer: w, ray: w}).act(context.Background(), service, p)
	if w.wakeAt = wakeAt; err != nil {
		w.wakeAt = w.now.Add(time.Second)
	}
}

func (w *world) Do(_ context.Context, _ client.Object, writes ...change.Write) error {
	for _, write := range writes {
		if w.failWrite != nil && w.failWrite(&write) {
			return cmp.Or(w.failure, error(apierrors.NewBadRequest(fmt.Sprintf("%s: refused", write))))
		}
		w.apply(write)
	}
	return nil
}

func (w *world) SetFinalizer(_ context.Context, _ client.Object, finalizer string, present bool) error {
	if w.finalized = !present; present {
		w.service.Finalizers = append(w.service.Finalizers, finalizer)
	}
	return nil
}

func (w *world) WriteStatus(_ context.Context, _ client.Object, next any) error {
	if w.failWrite != nil && w.failWrite(nil) {
		return context.DeadlineExceeded
	}
	status := next.(*rayv1.RayServiceStatuses)
	if got := status.ObservedGeneration; got != w.service.Generation && got != w.service.Status.ObservedGeneration {
		w.t.Fatalf("status.observedGeneration = %d at generation %d", got, w.service.Generation)
	}
	w.service.Status, w.dirty = *status, true
	w.writes++
	w.note("status: %s %s | %s", w.shares(), status.ServiceStatus, status.Cause)
	return nil
}

func (w *world) Emit(_ client.Object, events ...change.Event) { w.events = append(w.events, events...) }

func (w *world) snapshot() plan.Snapshot {
	w.serial++
	s := plan.Snapshot{
		Suffix: fmt.Sprintf("%05d", w.serial), Endpoints: map[string][]types.UID{},
		Gateway: w.gateway.DeepCopy(), NoGatewayAPI: w.noGatewayAPI,
	}
	owned := func(object change.Object) bool {
		owner := metav1.GetControllerOf(object)
		return owner != nil && (owner.UID == w.service.UID || w.clusters[owner.Name] != nil)
	}
	unowned := func(object change.Object) { s.Unowned = append(s.Unowned, change.Copy(object)) }
	if w.gateway != nil && !owned(w.gateway) {
		unowned(w.gateway)
	}
	if w.route != nil {
		s.Route = splitByOwner(w.route.DeepCopy(), w.service, &s)
	}
	for _, name := range slices.Sorted(maps.Keys(w.clusters)) {
		cluster := w.clusters[name].observe()
		if !owned(cluster.RayCluster) {
			unowned(cluster.RayCluster)
			continue
		}
		cluster.ConfigSecret = splitByOwner(cluster.ConfigSecret, cluster, &s)
		cluster.HasOrphanedPods = w.clusters[name].hasOrphans
		s.Clusters = append(s.Clusters, cluster)
	}
	for _, name := range slices.Sorted(maps.Keys(w.services)) {
		service := w.services[name]
		if !owned(service) {
			unowned(service)
			continue
		}
		s.Services = append(s.Services, service.DeepCopy())
		cluster := w.clusters[service.Spec.Selector[rayv1.LabelCluster]]
		if cluster != nil && cluster.isEndpoint() && service.Spec.Selector[rayv1.LabelServe] != "" {
			s.Endpoints[name] = []types.UID{cluster.head.UID}
		}
	}
	return s
}

func (w *world) apply(write change.Write) {
	w.note("%s", write)
	if write.Deletes() && write.Why == "" {
		w.t.Errorf("%s has no reason", write)
	}
	if w.onWrite != nil {
		w.onWrite(write)
	}
	w.writes++
	w.dirty = true
	object, gone := change.Copy(write.Object), write.Verb == change.VerbDelete
	if write.Verb == change.VerbCreate {
		w.serial++
		object.SetUID(types.UID(fmt.Sprint(w.serial)))
		object.SetCreationTimestamp(metav1.NewTime(w.now))
	}
	object.SetGeneration(object.GetGeneration() + 1)
	switch object := object.(type) {
	case *rayv1.RayCluster:
		switch write.Verb {
		case change.VerbCreate:
			w.clusters[object.Name] = &simCluster{object: object}
		case change.VerbUpdate:
			w.clusters[object.Name].object = object
		case change.VerbDelete:
			w.deleteCluster(object.Name)
		}
	case *corev1.Pod:
		if cluster := w.clusters[object.Labels[rayv1.LabelCluster]]; cluster != nil {
			cluster.head = object
		}
	case *corev1.Secret:
		w.clusters[object.Labels[rayv1.LabelCluster]].secret = object
	case *corev1.Service:
		if w.services[object.Name] = object; gone {
			delete(w.services, object.Name)
		}
	case *gatewayv1.Gateway:
		if w.gateway = object; gone {
			w.gateway = nil
		}
	case *gatewayv1.HTTPRoute:
		if w.route = object; gone {
			w.route = nil
		}
	}
}

func (w *world) deleteCluster(name string) {
	delete(w.clusters, name)
	delete(w.services, manifest.BackendServiceName(name))
	w.dirty = true
}

func (w *world) tickGateway() {
	const lag = 3
	holds := func(generation int64, kinds ...string) (conditions []metav1.Condition) {
		for _, kind := range kinds {
			conditions = append(conditions,
				metav1.Condition{Type: kind, Status: metav1.ConditionTrue, ObservedGeneration: generation})
		}
		return conditions
	}
	if w.gatewayDown || w.gateway == nil {
		return
	}
	if w.gateway.Status.Conditions == nil {
		w.gateway.Status.Conditions, w.dirty = holds(1, "Accepted", "Programmed"), true
	}
	route := w.route
	if route != nil &&
		(route.Status.Parents == nil || route.Status.Parents[0].Conditions[0].ObservedGeneration != route.Generation) {
		route.Status.Parents = []gatewayv1.RouteParentStatus{
			{ParentRef: route.Spec.ParentRefs[0], Conditions: holds(route.Generation, "Accepted", "ResolvedRefs")},
		}
		w.dirty = true
	}
	w.routed = append(w.routed[max(0, len(w.routed)-lag):], manifest.RouteBackends(w.service, w.route))
}

// traffic returns the percentage of requests that each cluster gets through the gateway or, if there
// is no route, through the serve Service.
func (w *world) traffic() map[string]int32 {
	shares := map[string]int32{}
	if w.route != nil && len(w.routed) > 0 {
		for _, backend := range w.routed[0] {
			if backend.Weight > 0 {
				shares[strings.TrimSuffix(backend.Service, "-serve-svc")] = backend.Weight
			}
		}
	} else if serve := w.services[manifest.StableServeServiceName(w.service)]; serve != nil {
		shares[serve.Spec.Selector[rayv1.LabelCluster]] = fullPercent
	}
	return shares
}

// dropNoRequest fails the test as soon as a cluster gets more requests than it can serve.
func (w *world) dropNoRequest() {
	w.onTick = func() {
		for name, share := range w.traffic() {
			if cluster := w.clusters[name]; cluster == nil || !cluster.isEndpoint() || cluster.replicas < share {
				w.t.Fatalf("%s cannot serve its %d%% of the requests", name, share)
			}
		}
	}
}

func (w *world) active() *simCluster {
	return w.clusters[w.service.Status.ActiveServiceStatus.RayClusterName]
}

func (w *world) pending() *simCluster {
	return w.clusters[w.service.Status.PendingServiceStatus.RayClusterName]
}

// shares describes both clusters as capacity/traffic.
func (w *world) shares() string {
	show := func(slot rayv1.RayServiceStatus) string {
		if slot.TargetCapacity == nil || slot.TrafficRoutedPercent == nil {
			return "-"
		}
		return fmt.Sprintf("%d/%d", *slot.TargetCapacity, *slot.TrafficRoutedPercent)
	}
	return show(w.service.Status.ActiveServiceStatus) + " " + show(w.service.Status.PendingServiceStatus)
}

func (w *world) untilShares(shares string) {
	w.t.Helper()
	w.until("shares of "+shares, func() bool { return w.shares() == shares })
}

func (w *world) holds(conditionType string) bool {
	return meta.IsStatusConditionTrue(w.service.Status.Conditions, conditionType)
}

// wantCondition takes an empty status and reason for a condition that is absent.
func (w *world) wantCondition(conditionType string, status metav1.ConditionStatus, reason string) {
	w.t.Helper()
	var got metav1.Condition
	if found := meta.FindStatusCondition(w.service.Status.Conditions, conditionType); found != nil {
		got = *found
	}
	if got.Status != status || got.Reason != reason {
		w.t.Fatalf("%s is %s/%s (%s), want %s/%s", conditionType, got.Status, got.Reason, got.Message, status, reason)
	}
}

func (w *world) wantCause(parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if cause := w.service.Status.Cause; !strings.Contains(cause, part) {
			w.t.Fatalf("the cause %q lacks %q", cause, part)
		}
	}
}

// wantOnly checks that one cluster is left, which runs this version and gets every request.
func (w *world) wantOnly(image, module string) {
	w.t.Helper()
	cluster := w.active()
	if len(w.clusters) != 1 || cluster == nil {
		w.t.Fatalf("the clusters are %v, want only the active one", slices.Sorted(maps.Keys(w.clusters)))
	}
	got := cluster.image() + " " + cluster.module
	if got != image+" "+module || cluster.replicas != fullPercent || w.traffic()[cluster.object.Name] != fullPercent {
		w.t.Fatalf("the cluster runs %s at %d%% and the traffic is %v, want %s %s in full", got, cluster.replicas,
			w.traffic(), image, module)
	}
	w.wantCondition(rayv1.ConditionReady, "True", rayv1.ReasonNonZeroServeEndpoints)
	w.wantCondition(rayv1.ConditionUpgradeInProgress, "False", rayv1.ReasonNoPendingCluster)
}
