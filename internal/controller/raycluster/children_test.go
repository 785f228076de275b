package raycluster

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
)

func (w *world) preexisting(object change.Object, name string, controller *metav1.OwnerReference) {
	object.SetName(name)
	if controller != nil {
		controller.Controller = new(true)
		object.SetOwnerReferences([]metav1.OwnerReference{*controller})
	}
	w.children[keyOf(object)] = object
}

func (w *world) requireWarning(text string) {
	w.t.Helper()
	if !strings.Contains(strings.Join(w.cluster.Status.Warnings, "\n"), text) {
		w.t.Errorf("want a warning with %q, got %q", text, w.cluster.Status.Warnings)
	}
}

func TestAnotherClustersSecretIsNeverUsed(t *testing.T) {
	w := newWorld(t, "authOptions: {mode: token}")
	w.preexisting(&corev1.Secret{}, "c",
		&metav1.OwnerReference{Kind: rayv1.KindRayCluster, Name: "longer-c", UID: "other"})
	w.rest()
	w.requireCondition(rayv1.ConditionStalled, true, "SecretNameCollision")
	if len(w.pods) > 0 || w.wakeAt.IsZero() {
		t.Errorf("%d pods; looks again at %v", len(w.pods), w.wakeAt)
	}
}

func TestAUsersOwnSecretIsUsedWithAWarning(t *testing.T) {
	w := newWorld(t, "authOptions: {mode: token}")
	w.preexisting(&corev1.Secret{}, "c", nil)
	w.converge()
	w.requireCondition(rayv1.ConditionReady, true, rayv1.ReasonAllPodsReady)
	w.requireWarning("Secret c already exists")
}

func TestTheCAThatCertManagerMadeIsKept(t *testing.T) {
	w := newWorld(t, open+"tlsOptions: {enabled: true}")
	w.preexisting(&corev1.Secret{}, "c-ca-secret-01234567", nil)
	w.converge()
	mounted := slices.ContainsFunc(w.head().Spec.Volumes, func(v corev1.Volume) bool {
		return v.Secret != nil && v.Secret.SecretName == "c-ca-secret-01234567"
	})
	if made := w.written(change.VerbCreate, "Secret"); !mounted || len(made) > 0 || len(w.cluster.Status.Warnings) > 0 {
		t.Errorf("mounted: %t; made %v; warned of %q", mounted, made, w.cluster.Status.Warnings)
	}
}

func TestATokenThatIsMadeAnewUnderRunningPodsIsReported(t *testing.T) {
	w := runningWorld(t, "authOptions: {mode: token}")
	w.now = w.now.Add(time.Minute)
	delete(w.children, childKey{"Secret", "c"})
	w.converge()
	w.requireWarning("Secret c is newer than some running pods")
}

func TestNoPodStartsWithoutItsNetworkPolicy(t *testing.T) {
	w := newWorld(t, "networkPolicy: {}")
	w.refuse = func(write change.Write) error {
		if change.Kind(write.Object) == "NetworkPolicy" {
			return forbidden("denied")
		}
		return nil
	}
	w.rest()
	w.requireCondition(rayv1.ConditionStalled, true, "FailedToCreateNetworkPolicy")

	w.refuse = nil
	w.preexisting(&networkingv1.NetworkPolicy{}, "c-head", nil)
	w.rest()
	w.requireCondition(rayv1.ConditionStalled, true, "NetworkPolicyNameCollision")
	if len(w.pods) > 0 {
		t.Error("a pod started unisolated")
	}
}

func TestTheHeadServiceSelectsTheLiveHeadAcrossALabelEdit(t *testing.T) {
	w := runningWorld(t, "")
	selected := func() string {
		return w.children[childKey{"Service", "c-head-svc"}].(*corev1.Service).Spec.Selector[rayv1.LabelApplicationName]
	}
	w.edit(func(spec *rayv1.RayClusterSpec) {
		spec.HeadGroupSpec.Template.Labels = map[string]string{rayv1.LabelApplicationName: "renamed"}
	})
	if w.converge(); selected() != rayv1.ApplicationName {
		t.Errorf("under the old head it selects %q", selected())
	}
	w.evict(w.head())
	if w.converge(); selected() != "renamed" {
		t.Errorf("under the new head it selects %q", selected())
	}
}

func TestChildrenThatRunningPodsNeedOutliveTheirSpec(t *testing.T) {
	w := runningWorld(t, "enableInTreeAutoscaling: true\nauthOptions: {mode: token}")
	w.edit(func(spec *rayv1.RayClusterSpec) {
		spec.EnableInTreeAutoscaling, spec.AuthOptions = nil, nil
		spec.HeadGroupSpec.HeadService = &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "renamed"}}
	})
	w.converge()
	if slices.ContainsFunc(w.writes, func(write change.Write) bool { return write.Verb == change.VerbDelete }) {
		t.Fatalf("wrote %v", w.writes)
	}

	w.evict(w.head())
	w.converge()
	if len(w.children) != 2 || w.children[childKey{"Service", "renamed"}] == nil ||
		w.children[childKey{"Secret", "c"}] == nil {
		t.Errorf("want the new Service and the Secret left, after %v", w.writes)
	}
}

func TestTheDashboardsIngressOrRouteFollowsItsSwitch(t *testing.T) {
	for kind, routes := range map[string]bool{"Ingress": false, "Route": true} {
		w := runningWorld(t, "")
		w.settings.Manifest.Routes = routes
		for _, on := range []bool{true, false} {
			w.edit(func(spec *rayv1.RayClusterSpec) { spec.HeadGroupSpec.EnableIngress = &on })
			w.converge()
		}
		if len(w.writes) != 2 || len(w.written(change.VerbCreate, kind)) != 1 ||
			len(w.written(change.VerbDelete, kind)) != 1 {
			t.Errorf("want one %s made and removed, got %v", kind, w.writes)
		}
	}
}

func TestARetainedClaimIsAdoptedAndReleasedAsThePolicyChanges(t *testing.T) {
	w := newWorld(t, "gcsFaultToleranceOptions: {backend: rocksdb, storage: {size: 5Gi}}")
	retained := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Labels: manifest.GcsClaim(w.cluster).Labels},
	}
	w.preexisting(retained, "c-gcs-pvc", nil)
	owned := func() bool {
		return metav1.IsControlledBy(w.children[childKey{"PersistentVolumeClaim", "c-gcs-pvc"}], w.cluster)
	}
	if w.converge(); !owned() {
		t.Error("the claim was not adopted")
	}
	w.requireWarning("differs from the existing claim")
	w.edit(func(spec *rayv1.RayClusterSpec) {
		spec.GcsFaultToleranceOptions.Storage.DeletionPolicy = new(rayv1.GcsStorageRetain)
	})
	if w.converge(); owned() {
		t.Error("the claim would go with the cluster")
	}
}

func TestTheRunningAutoscalerKeepsItsRightsWhenTheTemplateNamesAnotherAccount(t *testing.T) {
	w := runningWorld(t, "enableInTreeAutoscaling: true")
	bound := func() (names []string) {
		for _, subject := range w.children[childKey{"RoleBinding", "c"}].(*rbacv1.RoleBinding).Subjects {
			names = append(names, subject.Name)
		}
		return names
	}
	w.edit(func(spec *rayv1.RayClusterSpec) { spec.HeadGroupSpec.Template.Spec.ServiceAccountName = "new" })
	if w.converge(); !slices.Equal(bound(), []string{"new", "c"}) {
		t.Errorf("under the old head it binds %v", bound())
	}
	w.evict(w.head())
	if w.converge(); !slices.Equal(bound(), []string{"new"}) {
		t.Errorf("under the new head it binds %v", bound())
	}
}

func TestNoSecondHeadStartsBehindAnOrphanedService(t *testing.T) {
	w := newWorld(t, "")
	w.addForeignPod("orphan", "head", rayv1.HeadGroupName)
	w.preexisting(&corev1.Service{}, "c-head-svc", nil)
	w.rest()
	w.requireCondition(rayv1.ConditionStalled, true, "ServiceNameCollision")
	w.requireWarning("Pod orphan has this cluster's labels")
	if len(w.pods) != 1 {
		t.Errorf("%d pods", len(w.pods))
	}
}
