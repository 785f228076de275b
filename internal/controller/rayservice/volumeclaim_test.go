package rayservice

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
)

func onClaim(spec *rayv1.RayServiceSpec) {
	faultTolerant(rayv1.GcsFaultToleranceOptions{
		Backend: rayv1.GcsBackendRocksDB, Storage: &rayv1.GcsStorage{ClaimName: "state"},
	})(spec)
}

func (w *world) oneHeadAtATime() {
	w.onTick = func() {
		heads := 0
		for _, cluster := range w.clusters {
			if cluster.head != nil && cluster.head.Status.Phase != corev1.PodFailed {
				heads++
			}
		}
		if heads > 1 {
			w.t.Fatal("two heads share the claim")
		}
	}
}

// beginBeside leaves an upgrade as an operator does that starts the new cluster beside the old one.
func (w *world) beginBeside() *simCluster {
	w.edit(image(missingImage))
	next := &simCluster{object: manifest.ServiceCluster(w.service, "shop-later", false)}
	next.object.UID = "later"
	w.clusters[next.object.Name], w.service.Status.PendingServiceStatus.RayClusterName = next, next.object.Name
	delete(w.active().object.Annotations, rayv1.AnnotationGivenSuspend)
	w.restartOperator()
	return next
}

func TestAnUpgradeThatBeganSideBySideStopsNoPod(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *world{
		"on a claim": func(t *testing.T) *world { return serving(t, onClaim) },
		"under Kueue": func(t *testing.T) *world {
			k := underKueue(t)
			k.wantAsAdmitted("one")
			return k.world
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			w.beginBeside()
			w.dropNoRequest()
			w.settle()
			w.wantCause("ErrImagePull")
		})
	}
}

func TestNoClusterMakesWayForOneThatAUserHasSuspended(t *testing.T) {
	w := serving(t, onClaim)
	w.beginBeside().object.Spec.Suspend = new(true)
	w.dropNoRequest()
	w.settle()
}

func TestAHeadOnADeadNodeKeepsItsClaimUntilItHasEnded(t *testing.T) {
	discardPending := func(w *world, edits ...func(*rayv1.RayServiceSpec)) *simCluster {
		w.edit(image("two"), module(hangingModule))
		w.until("a new head", func() bool { return w.pending() != nil && w.pending().ready() })
		w.edit(edits...)
		return w.pending()
	}
	for name, replace := range map[string]func(*world) *simCluster{
		"an upgrade":      func(w *world) *simCluster { w.edit(image("last")); return w.active() },
		"a third version": func(w *world) *simCluster { return discardPending(w, image("last"), module("a")) },
		"a rollback":      func(w *world) *simCluster { return discardPending(w, image("one"), module("a")) },
		"a suspension": func(w *world) *simCluster {
			old := w.active()
			w.edit(func(spec *rayv1.RayServiceSpec) { spec.Suspend = true })
			w.run(1)
			w.edit(func(spec *rayv1.RayServiceSpec) { spec.Suspend = false })
			return old
		},
	} {
		for end, finish := range map[string]func(*world, *simCluster){
			"forced":   func(w *world, old *simCluster) { old.loseHead(w) },
			"finished": func(w *world, old *simCluster) { old.head.Status.Phase, w.dirty = corev1.PodFailed, true },
		} {
			t.Run(name+", "+end, func(t *testing.T) {
				w := serving(t, onClaim)
				w.oneHeadAtATime()
				old := replace(w)
				old.deadNode = true
				if w.run(300); w.clusters[old.object.Name] == nil {
					t.Fatal("the cluster was deleted, so nothing knows of its head")
				}
				w.wantCause("claim state", "kubectl delete pod "+old.head.Name, "--force")
				w.wantCondition(rayv1.ConditionStalled, "True", rayv1.ReasonClusterStalled)
				finish(w, old)
				w.settle()
				w.wantOnly(imageOf(&w.service.Spec.RayClusterSpec), "a")
			})
		}
	}
}

func TestAHeadOnADeadNodeDoesNotHoldUpAClusterThatSharesOnlyItsQuota(t *testing.T) {
	k := underKueue(t, onClaim)
	k.wantAsAdmitted("one")
	k.active().deadNode = true
	k.edit(faultTolerant(rayv1.GcsFaultToleranceOptions{Backend: rayv1.GcsBackendRocksDB}))
	k.wantAsAdmitted("one")
}

func TestAClusterThatKueueAdmitsByItselfIsNotSuspendedForItsClaim(t *testing.T) {
	for _, preempted := range []bool{false, true} {
		w := newWorld(t, onClaim)
		w.service.Labels = map[string]string{rayv1.LabelKueueQueue: "team"}
		w.settle()
		old := w.active()
		old.object.Spec.Suspend = &preempted
		w.edit(image("two"))
		w.settle()
		if isSuspended(&old.object.Spec) != preempted || len(w.clusters) > 1 {
			t.Fatalf("preempted %t: Kueue would resume %s beside its successor", preempted, old.object.Name)
		}
		w.wantCause("claim state", "kubectl delete raycluster "+old.object.Name, "--cascade=foreground")
		w.wantCondition(rayv1.ConditionStalled, "True", rayv1.ReasonClusterStalled)

		w.oneHeadAtATime()
		old.object.DeletionTimestamp, old.object.Spec.Suspend, w.dirty = new(metav1.NewTime(w.now)), new(true), true
		w.until("the head to go", func() bool { return old.head == nil })
		w.deleteCluster(old.object.Name)
		w.settle()
		w.wantOnly("two", "a")
	}
}
