package raycluster

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

const sharedRedis = "gcsFaultToleranceOptions: {redisAddress: redis.shared, externalStorageNamespace: prod}\n"

func (w *world) inAnotherNamespace(fields string) *world {
	other := w.beside(fields)
	other.cluster.Namespace = "other-team"
	return other
}

// fakeHead gives a cluster the head that it would have if no other used its keys, as its tenant could by hand.
func (w *world) fakeHead() {
	neighbours, status := w.neighbours, w.cluster.Status.DeepCopy()
	w.neighbours = nil
	w.converge()
	w.neighbours, w.cluster.Status = neighbours, *status
}

func TestAnotherNamespaceCannotHoldUpAClusterByNamingItsKeys(t *testing.T) {
	for name, loseHead := range map[string]func(w *world, meanwhile func()){
		"its head is replaced": func(w *world, meanwhile func()) { meanwhile(); w.evict(w.head()); w.reap() },
		"it is resumed": func(w *world, meanwhile func()) {
			w.edit(suspend(new(true)))
			w.converge()
			meanwhile()
			w.edit(suspend(new(false)))
		},
	} {
		w := runningWorld(t, sharedRedis)
		late := w.inAnotherNamespace(sharedRedis)
		loseHead(w, func() {
			late.rest()
			late.requireNewPods(0)
			late.requireCause("another namespace", "until it is deleted")
			late.fakeHead()
			late.rest()
		})
		if w.rest(); w.head() == nil || hasKeyClaim(late.cluster) {
			t.Errorf("%s: its cause is %q; the other has a claim: %t", name, w.cluster.Status.Cause,
				hasKeyClaim(late.cluster))
		}
	}
}

func TestAClaimDoesNotFollowAnEditToAnothersKeys(t *testing.T) {
	w := runningWorld(t, sharedRedis)
	late := w.inAnotherNamespace(strings.Replace(sharedRedis, "prod", "mine", 1))
	late.converge()
	late.edit(func(spec *rayv1.RayClusterSpec) { spec.GcsFaultToleranceOptions.ExternalStorageNamespace = "prod" })
	late.change(late.head(), func(pod *corev1.Pod) { pod.Annotations[rayv1.AnnotationStorageNamespace] = "prod" })
	w.evict(w.head())
	w.reap()
	if w.rest(); w.head() == nil {
		t.Errorf("it got no new head: %s", w.cluster.Status.Cause)
	}
}

func TestAClusterMovesToAnotherNamespaceWithItsKeys(t *testing.T) {
	old := runningWorld(t, sharedRedis)
	moved := old.inAnotherNamespace(sharedRedis)
	moved.rest()
	old.deleteCluster()
	old.rest()
	old.reap()
	if old.rest(); old.cleanupJob() != nil || !old.gone() {
		t.Fatal("the keys are cleared")
	}
	if moved.converge(); moved.head() == nil || !hasKeyClaim(moved.cluster) {
		t.Errorf("its status is %+v", moved.cluster.Status)
	}
}

func TestTwoNamespacesThatRaceForKeysNeverBothGetAHead(t *testing.T) {
	first := newWorld(t, sharedRedis)
	second := first.inAnotherNamespace(sharedRedis)
	if first.reconcileOn(first.cluster, first.pods, true); first.head() != nil {
		t.Fatal("a head was made before the claim was stored")
	}
	first.reconcile()
	second.neighbours = nil // Its cache does not show that claim yet.
	second.converge()
	second.neighbours = []*world{first}
	if first.rest(); first.head() != nil {
		t.Error("both have a head")
	}
}

func TestARunningHeadFromBeforeClaimsKeepsItsKeys(t *testing.T) {
	running := runningWorld(t, sharedRedis)
	running.cluster.Status.Conditions = nil
	other := running.inAnotherNamespace(sharedRedis)
	other.rest()
	running.rest()
	if other.head() != nil || hasKeyClaim(other.cluster) || !hasKeyClaim(running.cluster) {
		t.Errorf("the conditions are %v and %v", running.cluster.Status.Conditions, other.cluster.Status.Conditions)
	}
}

func TestARestoredCopyInAnotherNamespaceDoesNotRunOnASuspendedClustersKeys(t *testing.T) {
	original := runningWorld(t, sharedRedis)
	original.edit(suspend(new(true)))
	original.converge()
	copied := restoredWhole(runningWorld(t, sharedRedis))
	copied.moveTo("other-team")
	copied.neighbours = []*world{original}
	if copied.rest(); len(activePods(copied.pods)) > 0 {
		t.Error("the restored head was kept")
	}
}
