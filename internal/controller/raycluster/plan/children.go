package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/restore"
)

// wantedChild is a child other than a pod.
type wantedChild struct {
	object change.Object
	need
}

// need is how much a cluster depends on a child.
type need struct {
	// essential says that no pod may start without it.
	essential bool
	// acceptsForeign says that an object of this name that the user made will do, as it does for KubeRay.
	acceptsForeign bool
}

var (
	required      = need{essential: true, acceptsForeign: true}
	requiredAsOwn = need{essential: true}
	optional      = need{}
)

// want leaves out the objects that are nil, which is how a builder says that the spec has no use for one.
func want[T any, P interface {
	*T
	change.Object
}](need need, objects ...P) (wanted []wantedChild) {
	for _, object := range objects {
		if object != nil {
			wanted = append(wanted, wantedChild{object, need})
		}
	}
	return wanted
}

// wantedChildren are in the order in which they are written.
func (in *inputs) wantedChildren() []wantedChild {
	return slices.Concat(
		want(required, in.headService()),
		want(required, manifest.TokenSecret(in.cluster), manifest.CASecret(in.cluster)),
		in.autoscalerChildren(),
		want(required, manifest.GcsClaim(in.cluster)),
		want(required, manifest.HeadlessService(in.cluster)),
		want(requiredAsOwn, manifest.NetworkPolicies(in.cluster, in.settings.Manifest)...),
		in.defaultPolicy(),
		in.budgets(),
		want(optional, manifest.ClusterServeService(in.cluster)),
		in.ingress(),
	)
}

func (in *inputs) budgets() []wantedChild {
	if in.snapshot.BudgetsError != nil {
		return nil
	}
	return want(optional, manifest.DisruptionBudgets(in.cluster)...)
}

func (in *inputs) ingress() []wantedChild {
	if !ptr.Deref(in.cluster.Spec.HeadGroupSpec.EnableIngress, false) {
		return nil
	}
	if in.settings.Manifest.Routes {
		return want(optional, manifest.Route(in.cluster))
	}
	return want(optional, manifest.Ingress(in.cluster))
}

// headService keeps workers away from a foreign head, which the usual labels would select too.
func (in *inputs) headService() *corev1.Service {
	head := in.pods.head
	service := manifest.HeadService(in.cluster, head, in.settings.Manifest)
	if len(in.pods.foreignHeads) > 0 && (head == nil || head.Labels[rayv1.LabelClusterUID] != "") {
		service.Spec.Selector[rayv1.LabelClusterUID] = string(in.cluster.UID)
	}
	return service
}

func (in *inputs) headServiceKey() childKey {
	return childKey{"Service", rayspec.HeadServiceName(in.cluster)}
}

func (in *inputs) planChildren() (s step) {
	unwanted := maps.Clone(in.children)
	for _, wanted := range in.wantedChildren() {
		s.add(in.planChild(wanted, in.children[keyOf(wanted.object)]))
		delete(unwanted, keyOf(wanted.object))
	}
	for _, key := range slices.SortedFunc(maps.Keys(unwanted), byKindAndName) {
		s.add(in.planUnwantedChild(unwanted[key]))
	}
	if in.snapshot.ServiceAccountMissing {
		s.add(in.holdPodsFor(raystatus.Stalled(rayv1.ReasonServiceAccountNotFound,
			"spec.headGroupSpec.template.spec.serviceAccountName: there is no ServiceAccount %s",
			in.cluster.Spec.HeadGroupSpec.Template.Spec.ServiceAccountName)))
	}
	return s
}

// planChild handles what is particular to a kind. live is nil if nothing has the child's name.
func (in *inputs) planChild(wanted wantedChild, live change.Object) step {
	if binding, isBinding := wanted.object.(*rbacv1.RoleBinding); isBinding && live == nil {
		if blocker := in.bindingBlocker(binding); blocker != nil {
			return in.holdPodsFor(blocker)
		}
	}
	switch live := live.(type) {
	case *corev1.PersistentVolumeClaim:
		return in.planVolumeClaim(wanted.object.(*corev1.PersistentVolumeClaim), live)
	case *corev1.Secret:
		isToken := live.Name == rayspec.TokenSecretName(in.cluster)
		if isToken && len(live.OwnerReferences) == 0 && restore.IsUsersToken(live) {
			return combine(in.planSecretWarning(live), warn(usedAsItIs(live)))
		}
		return combine(in.planSecretWarning(live), in.planChildSync(wanted, live))
	case *corev1.Service:
		ofRayService := live.Labels[rayv1.LabelOriginatedKind] == rayv1.KindRayService
		if ofRayService && !wanted.essential && rayspec.ServesRayService(in.cluster) {
			return step{} // A RayService keeps its own Serve Service under this name.
		}
	}
	return in.planChildSync(wanted, live)
}

func (in *inputs) planChildSync(wanted wantedChild, live change.Object) (s step) {
	writes, collision := dependent.Sync(live, wanted.object)
	if collision != nil {
		return in.planCollision(wanted, live, collision)
	}
	if kind := dependent.IgnoredType(live); kind != "" && len(writes) == 0 {
		return warn(change.Describe(live) + " was not of type " + string(kind) +
			" when it was taken over, and is left so; delete it to apply the type")
	}
	for _, write := range writes {
		if write.Deletes() {
			write.Why = cmp.Or(write.Why, "it cannot be changed in place")
		}
		s.children = append(s.children, ChildWrite{write, wanted.essential && write.Verb == change.VerbCreate})
	}
	return s
}

// planCollision is for a wanted child whose name a foreign object holds.
func (in *inputs) planCollision(wanted wantedChild, live change.Object, collision error) step {
	switch accepted := wanted.acceptsForeign && in.mayUseForeign(live); {
	case accepted && live.GetName() == rayspec.CASecretName(in.cluster):
		return step{} // cert-manager made that one for KubeRay.
	case accepted:
		return warn(usedAsItIs(live))
	case wanted.essential:
		taken := step{headServiceTaken: keyOf(live) == in.headServiceKey()}
		return combine(in.holdPodsFor(collisionBlocker(live)), taken)
	}
	return in.warnAndRecheck(collision.Error() + ", so this cluster has none")
}

func collisionBlocker(holder change.Object) *raystatus.Blocker {
	reason := change.Kind(holder) + rayv1.ReasonSuffixNameCollision
	return raystatus.Stalled(reason, "%v", &dependent.CollisionError{Holder: holder})
}

func usedAsItIs(holder change.Object) string {
	return fmt.Sprintf("%v; it is used as it is", &dependent.CollisionError{Holder: holder})
}

// mayUseForeign refuses another cluster's child, and a Service that could lead workers to other pods
// than this cluster's. A foreign Service cannot be told to leave out a foreign head.
func (in *inputs) mayUseForeign(live change.Object) bool {
	if owner := metav1.GetControllerOfNoCopy(live); owner != nil && owner.Kind == rayv1.KindRayCluster {
		return false
	}
	if keyOf(live) == in.headServiceKey() && slices.ContainsFunc(in.pods.foreignHeads, in.mayStillRun) {
		return false
	}
	service, isService := live.(*corev1.Service)
	return !isService || !manifest.SelectsOtherPods(service, in.cluster, in.pods.head, in.settings.Manifest)
}

// budgetNames returns the next status.disruptionBudgets. It lists the budgets until the last has gone,
// so that a later leader knows to look for them although the spec asks for none.
func (in *inputs) budgetNames() (names []string) {
	if in.snapshot.BudgetsError != nil {
		return in.stored.Status.DisruptionBudgets
	}
	for key := range in.children {
		if key.kind == "PodDisruptionBudget" && in.owns(key) {
			names = append(names, key.name)
		}
	}
	slices.Sort(names)
	return names
}

// owns reports whether a child exists, and is controlled by the cluster.
func (in *inputs) owns(key childKey) bool {
	child := in.children[key]
	return child != nil && metav1.IsControlledBy(child, in.cluster)
}
