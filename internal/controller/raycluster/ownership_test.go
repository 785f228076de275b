package raycluster

import (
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

const rocksDB = "gcsFaultToleranceOptions: {backend: rocksdb, storage: {}}\n"

func (w *world) ownsClaim() bool {
	return metav1.IsControlledBy(w.children[childKey{"PersistentVolumeClaim", "c-gcs-pvc"}], w.cluster)
}

func TestAClaimThatWeDidNotMakeIsUsedButNeverOwned(t *testing.T) {
	for name, owner := range map[string]*metav1.OwnerReference{
		"found":           nil,
		"adopted earlier": {Kind: rayv1.KindRayCluster, Name: "c", UID: "0123456789"},
	} {
		w := newWorld(t, rocksDB)
		w.preexisting(&corev1.PersistentVolumeClaim{}, "c-gcs-pvc", owner)
		if w.converge(); w.ownsClaim() {
			t.Errorf("%s: the claim would go with the cluster", name)
		}
		w.requireCondition(rayv1.ConditionReady, true, rayv1.ReasonAllPodsReady)
		w.requireWarning("was not made by the operator")
	}
}

func TestAClaimIsKeptIfTheLastStoredSpecSaysSo(t *testing.T) {
	retain := func(spec *rayv1.RayClusterSpec) {
		spec.GcsFaultToleranceOptions.Storage.DeletionPolicy = new(rayv1.GcsStorageRetain)
	}
	for name, arrange := range map[string]func(*world){
		"in an invalid spec": func(w *world) {
			w.edit(retain)
			w.edit(func(spec *rayv1.RayClusterSpec) { spec.GcsFaultToleranceOptions.RedisAddress = "redis" })
		},
		"by naming it as the user's own": func(w *world) {
			w.edit(func(spec *rayv1.RayClusterSpec) { spec.GcsFaultToleranceOptions.Storage.ClaimName = "c-gcs-pvc" })
		},
		"just before the deletion": func(w *world) { w.edit(retain); w.deleteCluster() },
	} {
		w := runningWorld(t, rocksDB)
		if !w.ownsClaim() {
			t.Fatal("the claim would outlive the cluster")
		}
		arrange(w)
		for busy := true; busy && !w.gone(); { // A cluster that has gone gets no further reconcile.
			busy = w.reconcile()
		}
		if w.ownsClaim() || (w.cluster.DeletionTimestamp != nil && !w.gone()) {
			t.Errorf("%s: owns the claim: %t; finalizers %v", name, w.ownsClaim(), w.cluster.Finalizers)
		}
	}
}

func TestAHeadServiceThatLeadsElsewhereIsACollisionUntilItGoes(t *testing.T) {
	for name, owner := range map[string]*metav1.OwnerReference{
		"a RayService's": {Kind: rayv1.KindRayService, Name: "c", UID: "service"},
		"a RayJob's":     {Kind: rayv1.KindRayJob, Name: "c", UID: "job"},
		"a restored one": nil,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, open+twoWorkers)
			front := &corev1.Service{
				Spec: corev1.ServiceSpec{Selector: map[string]string{rayv1.LabelCluster: "c-x7k2p"}},
			}
			front.Labels = map[string]string{rayv1.LabelNodeType: "head", rayv1.LabelIdentifier: "c-head"}
			w.preexisting(front, "c-head-svc", owner)
			w.rest()
			w.requireCondition(rayv1.ConditionStalled, true, "ServiceNameCollision")
			if len(w.writes) > 0 || w.cluster.Status.Head.ServiceName != "" {
				t.Fatalf("wrote %v, and reports the head as %+v", w.writes, w.cluster.Status.Head)
			}

			delete(w.children, keyOf(front))
			w.waitOut(recheckInterval)
			w.requireNewPods(3)
		})
	}
}

func TestAUsersHeadServiceThatLeadsToTheHeadIsUsed(t *testing.T) {
	w := newWorld(t, "")
	selector := map[string]string{rayv1.LabelCluster: "c", rayv1.LabelGroup: rayv1.HeadGroupName}
	w.preexisting(&corev1.Service{Spec: corev1.ServiceSpec{Selector: selector}}, "c-head-svc", nil)
	w.converge()
	w.requireCondition(rayv1.ConditionReady, true, rayv1.ReasonAllPodsReady)
}

func TestAServeServiceWhoseNameARayServiceHoldsIsMadeOnceItComesFree(t *testing.T) {
	w := newWorld(t, "")
	w.cluster.Annotations = map[string]string{rayv1.AnnotationServeService: "true"}
	w.cluster.Spec.HeadGroupSpec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{
		{Name: "serve", ContainerPort: 8000},
	}
	front := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{rayv1.LabelOriginatedKind: rayv1.KindRayService}},
	}
	w.preexisting(front, "c-serve-svc", &metav1.OwnerReference{Kind: rayv1.KindRayService, Name: "c", UID: "service"})
	w.rest()
	w.requireWarning("c-serve-svc already exists")
	delete(w.children, keyOf(front))
	if w.waitOut(time.Minute); w.children[keyOf(front)] == nil {
		t.Error("the name was not taken")
	}
}

func TestWhatOthersHaveAttachedToAClusterIsNotDeleted(t *testing.T) {
	w := runningWorld(t, "")
	for _, object := range []change.Object{
		&networkingv1.Ingress{}, &networkingv1.NetworkPolicy{}, &rbacv1.Role{}, &rbacv1.RoleBinding{},
		&corev1.ServiceAccount{},
	} {
		object.SetLabels(map[string]string{rayv1.LabelCluster: "c", rayv1.LabelCreatedBy: rayv1.CreatedBy})
		w.preexisting(object, "c-oauth", &manifest.ControlledBy(rayv1.KindRayCluster, w.cluster)[0])
	}
	if w.converge(); len(w.writes) > 0 {
		t.Errorf("wrote %v", w.writes)
	}
}

func TestAUsersObjectWithTheClustersLabelIsUsedButNeverOwned(t *testing.T) {
	token := func(text string) *corev1.Secret {
		return &corev1.Secret{Data: map[string][]byte{rayv1.AuthTokenKey: []byte(text)}}
	}
	likeOurs := strings.Repeat("A", 43) + "="
	for name, test := range map[string]struct {
		object                  change.Object
		name, label, annotation string
	}{
		"an account":        {object: &corev1.ServiceAccount{}, name: "c"},
		"a Role":            {object: &rbacv1.Role{}, name: "c"},
		"a chosen token":    {object: token("mine"), name: "c"},
		"a token of Helm's": {object: token(likeOurs), name: "c", label: "app.kubernetes.io/managed-by"},
		"an applied token":  {object: token(likeOurs), name: "c", annotation: corev1.LastAppliedConfigAnnotation},
		"a claim of Flux's": {
			object: &corev1.PersistentVolumeClaim{}, name: "c-gcs-pvc", label: "kustomize.toolkit.fluxcd.io/name",
		},
		"a claim of Argo CD": {
			object: &corev1.PersistentVolumeClaim{}, name: "c-gcs-pvc", annotation: "argocd.argoproj.io/tracking-id",
		},
	} {
		w := newWorld(t, "authOptions: {mode: token}\n"+autoscaling+rocksDB)
		test.object.SetLabels(map[string]string{rayv1.LabelCluster: "c", test.label: "x"})
		test.object.SetAnnotations(map[string]string{test.annotation: "x"})
		w.preexisting(test.object, test.name, nil)
		if w.converge(); w.children[keyOf(test.object)] != test.object {
			t.Errorf("%s was written to", name)
		}
		w.requireCondition(rayv1.ConditionReady, true, rayv1.ReasonAllPodsReady)
		w.requireWarning("used as it is")
	}
}
