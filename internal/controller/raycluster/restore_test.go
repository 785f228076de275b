package raycluster

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// restored returns a world with the cluster alone, and a function for each object that restores it.
func restored(original *world) (w *world, objects []func()) {
	w = newWorld(original.t, "")
	w.cluster.UID = "restored-uid"
	w.cluster.Spec, w.cluster.Finalizers = *original.cluster.Spec.DeepCopy(), original.cluster.Finalizers
	strip := func(object change.Object) change.Object {
		object = change.Copy(object)
		object.SetUID("new-" + object.GetUID())
		object.SetOwnerReferences(nil)
		object.SetGenerateName("")
		return object
	}
	w.serial = original.serial
	for _, pod := range original.pods {
		objects = append(objects, func() {
			pod := strip(pod).(*corev1.Pod)
			pod.Spec.NodeName, pod.Status = "", corev1.PodStatus{Phase: corev1.PodPending}
			w.pods = append(slices.Clone(w.pods), pod)
		})
	}
	for _, key := range slices.SortedFunc(maps.Keys(original.children), byKindAndName) {
		objects = append(objects, func() {
			if w.children[key] == nil {
				w.children[key] = strip(original.children[key])
			}
		})
	}
	return w, objects
}

func restoredWhole(original *world) *world {
	w, objects := restored(original)
	for _, restore := range objects {
		restore()
	}
	return w
}

func (w *world) requireAllOwned(pods int) {
	w.t.Helper()
	w.requireCondition(rayv1.ConditionReady, true, rayv1.ReasonAllPodsReady)
	objects := slices.Collect(maps.Values(w.children))
	for _, pod := range w.pods {
		objects = append(objects, pod)
	}
	for _, object := range objects {
		if !metav1.IsControlledBy(object, w.cluster) {
			w.t.Errorf("%s would outlive the cluster", change.Describe(object))
		}
	}
	if len(w.pods) != pods || !slices.Equal(w.selectedByHeadService(), []string{w.head().Name}) {
		w.t.Errorf("%d pods, want %d; the Service selects %v", len(w.pods), pods, w.selectedByHeadService())
	}
}

func TestARestoredClusterEndsWithOneOfEverythingInAnyOrder(t *testing.T) {
	const common = "authOptions: {mode: token}\nenableInTreeAutoscaling: true\nnetworkPolicy: {}\n" + rocksDB
	workers := groups(group("a", "replicas: 2"), group("b", "replicas: 1, numOfHosts: 2"))
	for _, fields := range []string{common + workers, common + "tlsOptions: {enabled: true}\n" + workers} {
		original := runningWorld(t, fields)
		for _, backwards := range []bool{false, true} {
			for early := range len(original.pods) + len(original.children) + 1 {
				w, objects := restored(original)
				if backwards {
					slices.Reverse(objects)
				}
				for i, restore := range objects {
					if i >= early {
						w.rest()
					}
					restore()
				}
				w.converge()
				w.requireAllOwned(5)
			}
		}
	}
}

func TestOrphanedPodsAreAdoptedWithoutARestart(t *testing.T) {
	for _, byKubeRay := range []bool{false, true} {
		original := runningWorld(t, "authOptions: {mode: token}\n"+twoWorkers)
		if byKubeRay {
			asKubeRayLeftIt(original)
		}
		w := restoredWhole(original)
		w.converge()
		w.requireAllOwned(3)
		w.requireDeleted()
		w.requireNewPods(0)
		if uid := w.head().Labels[rayv1.LabelClusterUID]; uid != string(w.cluster.UID) {
			t.Errorf("the head is labelled for the cluster %q", uid)
		}
	}
}

func TestRestoredPodsWithCertificatesOfTheOldCAAreReplaced(t *testing.T) {
	w := restoredWhole(runningWorld(t, "tlsOptions: {enabled: true}\n"+twoWorkers))
	old := w.pods
	w.converge()
	w.requireDeleted(old...)
	w.requireAllOwned(3)
}

func TestARestoredClusterKeepsItsKeysUnlessTheOriginalStillUsesThem(t *testing.T) {
	original := onOwnUID(t, "")
	keys := func(w *world) string { return w.head().Annotations[rayv1.AnnotationStorageNamespace] }
	w := restoredWhole(original)
	w.converge()
	w.evict(w.head())
	if w.converge(); keys(w) != keys(original) {
		t.Errorf("the next head starts from the empty keys %q", keys(w))
	}

	w = restoredWhole(original)
	original.cluster.Namespace, w.neighbours = "elsewhere", []*world{original}
	original.change(original.head(), func(pod *corev1.Pod) { pod.Namespace = "elsewhere" })
	if w.converge(); keys(w) != string(w.cluster.UID) {
		t.Errorf("the copy uses the keys %q", keys(w))
	}
	w.requireAllOwned(3)
}

func TestAnOwnerlessPodThatWeDidNotMakeIsLeftAlone(t *testing.T) {
	w := runningWorld(t, twoWorkers)
	copied := w.workers("g")[0].DeepCopy()
	copied.Name, copied.UID, copied.OwnerReferences = "debug", "debug", nil
	w.pods = append(w.pods, copied)
	w.change(w.addForeignPod("c-g-worker-mine", "worker", "g"), func(pod *corev1.Pod) { pod.OwnerReferences = nil })
	if w.converge(); len(w.writes) > 0 {
		t.Errorf("wrote %v", w.writes)
	}
}

func TestACopyGetsKeysOfItsOwnHoweverItArrives(t *testing.T) {
	const tls = "tlsOptions: {enabled: true}\n"
	for name, test := range map[string]struct {
		fields                                string
		suspended, originalSuspended, isAlone bool
	}{
		"with TLS":                    {fields: tls},
		"suspended":                   {suspended: true},
		"beside a suspended original": {originalSuspended: true},
		"no copy, with late workers":  {fields: tls, isAlone: true},
	} {
		original := onOwnUID(t, test.fields)
		w, objects := restored(original)
		w.cluster.Spec.Suspend = &test.suspended
		want := original.cluster.UID
		if !test.isAlone {
			original.moveTo("elsewhere")
			w.neighbours, want = []*world{original}, w.cluster.UID
		}
		if test.originalSuspended {
			original.edit(suspend(new(true)))
			original.converge()
		}
		for _, restore := range objects {
			restore()
			w.rest()
		}
		w.reap()
		w.edit(suspend(new(false)))
		if w.rest(); w.head() == nil || w.head().Annotations[rayv1.AnnotationStorageNamespace] != string(want) {
			t.Errorf("%s: no head on the keys %s; the status has %q", name, want, w.cluster.Status.StorageNamespace)
		}
	}
}

// onOwnUID returns a running cluster whose keys in Redis are named after its UID.
func onOwnUID(t *testing.T, fields string) *world {
	w := newWorld(t, fields+twoWorkers+"\ngcsFaultToleranceOptions: {redisAddress: redis.shared}")
	w.cluster.UID = "6f1b7c1e-0c1d-4b7a-9a55-2f3d4e5f6a7b"
	w.converge()
	return w
}

// loseStatuses runs reconciles whose status is never stored, while deleted pods go.
func (w *world) loseStatuses() {
	for range 5 {
		w.reconcileOn(w.cluster, w.pods, true)
		w.reap()
	}
}

func TestALostStatusDoesNotCostARestoredClusterItsKeys(t *testing.T) {
	// Velero writes the saved status over that of the first reconciles.
	overwritten := func(then func(*world)) func(*world) {
		return func(w *world) {
			w.converge()
			then(w)
			w.cluster.Status.StorageNamespace = ""
		}
	}
	for name, test := range map[string]struct {
		fields string
		happen func(*world)
	}{
		"suspended at once": {happen: func(w *world) { w.edit(suspend(new(true))) }},
		"with TLS":          {fields: "tlsOptions: {enabled: true}\n", happen: func(*world) {}},
		"its head crashes":  {happen: overwritten(func(w *world) { w.crash(w.head(), time.Hour) })},
		"suspended later": {happen: overwritten(func(w *world) {
			w.edit(suspend(new(true)))
			w.reconcile()
		})},
		"deleted": {happen: overwritten((*world).deleteCluster)},
	} {
		original := onOwnUID(t, test.fields)
		w := restoredWhole(original)
		test.happen(w)
		w.loseStatuses()
		w.rest()
		if keys := rayspec.StorageNamespace(w.cluster); keys != string(original.cluster.UID) {
			t.Errorf("%s: the cluster goes on with the keys %q", name, keys)
		}
	}
}

func TestALostStatusDoesNotLeaveACopyOnTheKeysOfItsOriginal(t *testing.T) {
	original := onOwnUID(t, "")
	w := restoredWhole(original)
	w.cluster.Status.StorageNamespace = string(original.cluster.UID)
	original.moveTo("elsewhere")
	w.neighbours = []*world{original}
	w.loseStatuses()
	w.rest()
	if keys := rayspec.StorageNamespace(w.cluster); keys != string(w.cluster.UID) {
		t.Errorf("the copy goes on with the keys %q", keys)
	}
}

func TestKeysThatOnlyALateHeadNamesAreNamedInAnEvent(t *testing.T) {
	original := onOwnUID(t, "")
	w, objects := restored(original)
	w.converge()
	for _, restore := range objects {
		restore()
	}
	w.converge()
	w.requireAllOwned(3)
	namesKeys := func(event change.Event) bool { return strings.Contains(event.Note, string(original.cluster.UID)) }
	if count(w.events, namesKeys) != 1 {
		t.Errorf("the events are %v", w.events)
	}
}

func TestARestoredClusterIsNotCalledSuspendedWhileItKeepsItsPods(t *testing.T) {
	w := restoredWhole(onOwnUID(t, ""))
	w.edit(suspend(new(true)))
	w.reconcile()
	w.requireDeleted()
	w.requireCondition(rayv1.ConditionClusterSuspended, false, rayv1.ConditionClusterSuspended)
	w.converge()
	w.requireCondition(rayv1.ConditionClusterSuspended, true, rayv1.ConditionClusterSuspended)
}
