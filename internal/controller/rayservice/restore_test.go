package rayservice

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
)

// wipe empties the world, and returns the steps that restore its objects and then the service's status.
func (w *world) wipe() (service func(), children []func(), status func()) {
	strip := func(object change.Object) {
		object.SetUID(object.GetUID() + "-restored")
		object.SetOwnerReferences(nil)
		object.SetCreationTimestamp(metav1.NewTime(w.now).Rfc3339Copy())
		w.dirty = true
	}
	for _, name := range slices.Sorted(maps.Keys(w.clusters)) {
		saved, restored := w.clusters[name], &simCluster{}
		children = append(children, func() {
			strip(saved.object)
			restored.object, w.clusters[name] = saved.object, restored
		}, func() {
			if restored.secret == nil && saved.secret != nil {
				strip(saved.secret)
				restored.secret = saved.secret
			}
		})
	}
	for _, name := range slices.Sorted(maps.Keys(w.services)) {
		saved := w.services[name]
		children = append(children, func() {
			if w.services[name] == nil {
				strip(saved)
				w.services[name] = saved
			}
		})
	}
	if gateway, route := w.gateway, w.route; route != nil {
		children = append(children, func() {
			if w.gateway == nil {
				strip(gateway)
				w.gateway = gateway
			}
		}, func() {
			if w.route == nil {
				strip(route)
				w.route = route
			}
		})
	}
	saved := w.service.Status
	clear(w.clusters)
	clear(w.services)
	w.gateway, w.route, w.routed, w.operatorDown = nil, nil, nil, true
	w.now = w.now.Add(time.Hour)
	return func() {
			strip(w.service)
			w.service.Status, w.service.Generation = rayv1.RayServiceStatuses{}, 1
			w.service.Finalizers, w.operatorDown = []string{rayv1.FinalizerRayService}, false
		}, children, func() {
			w.service.Status, w.dirty = saved, true
		}
}

func (w *world) wantNoOrphans() {
	w.t.Helper()
	for _, orphan := range w.snapshot().Unowned {
		w.t.Errorf("%s has no owner", change.Describe(orphan))
	}
}

func TestARestoredServiceTakesBackItsChildrenInAnyOrder(t *testing.T) {
	for name, tc := range map[string]struct {
		strategy func(*rayv1.RayServiceSpec)
		// edits are made this long before the backup.
		edits   edits
		seconds int
		want    string
	}{
		"at rest":                   {upgradeBy(rayv1.RayServiceNewCluster), nil, 0, "one"},
		"behind a gateway":          {incremental(50, 25), nil, 0, "one"},
		"in an upgrade":             {upgradeBy(rayv1.RayServiceNewCluster), edits{image("two")}, 6, "two"},
		"just after an upgrade":     {upgradeBy(rayv1.RayServiceNewCluster), edits{image("two")}, 14, "two"},
		"in an incremental upgrade": {incremental(50, 25), edits{image("two")}, 18, "two"},
		"with an ignored edit":      {upgradeBy(rayv1.RayServiceUpgradeNone), edits{image("two")}, 1, "one"},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(20) {
				w, random := serving(t, tc.strategy), rand.New(rand.NewPCG(seed, 3))
				w.edit(tc.edits...)
				w.run(tc.seconds)
				service, steps, status := w.wipe()
				random.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
				at := random.IntN(len(steps) + 1)
				if steps = slices.Insert(steps, at, service); seed%2 == 0 {
					steps = slices.Insert(steps, at+1+random.IntN(len(steps)-at), status)
				}
				w.onWrite = func(write change.Write) {
					if write.Verb == change.VerbCreate && change.Kind(write.Object) == rayv1.KindRayCluster {
						t.Fatalf("seed %d: a further cluster is built", seed)
					}
				}
				for _, step := range steps {
					step()
					w.run(1)
				}
				w.settle()
				w.wantOnly(tc.want, "a")
				w.wantNoOrphans()
			}
		})
	}
}

func TestARestoreThatIsSlowOrIncompleteLeaksNoCluster(t *testing.T) {
	for _, delay := range []int{24, 100} {
		w := serving(t)
		service, children, status := w.wipe()
		service()
		w.run(delay)
		for _, restore := range children {
			restore()
		}
		w.run(3)
		status()
		w.settle()
		w.wantOnly("one", "a")
		w.wantNoOrphans()
	}
}

func TestAClusterThatWasDetachedOrCopiedIsLeftAlone(t *testing.T) {
	w := serving(t)
	detached := w.active()
	w.run(600)
	w.edit(image("two"))
	w.until("the switch", func() bool { return w.active() != detached })
	w.run(1)
	// An earlier operator has long dropped it from the status.
	detached.object.OwnerReferences, w.service.Status.RetiringClusters = nil, nil
	copied := detached.object.DeepCopy()
	copied.Name, copied.CreationTimestamp = "shop-debugging", metav1.NewTime(w.now)
	w.clusters[copied.Name] = &simCluster{object: copied}
	w.onWrite = func(write change.Write) { t.Fatal(write) }
	w.settle()
}

func TestATakenNameIsTheCauseUntilItComesFree(t *testing.T) {
	for _, kind := range []string{rayv1.KindRayCluster, rayv1.KindRayJob} {
		w := newWorld(t)
		holder := &corev1.Service{ObjectMeta: metav1.ObjectMeta{
			Name: "shop-head-svc", OwnerReferences: manifest.ControlledBy(kind,
				&metav1.ObjectMeta{Name: "shop", UID: "other"}),
		}}
		w.services[holder.Name] = holder
		w.run(60)
		w.wantCondition(rayv1.ConditionStalled, "True", "ServiceNameCollision")
		w.wantCause("Service shop-head-svc", kind+" shop")

		w.edit(image("two"))
		if w.run(60); w.services[holder.Name] != holder {
			t.Fatal("the Service was changed")
		}
		delete(w.services, holder.Name)
		w.run(10)
		w.wantSelected(holder.Name, w.active())
		w.wantOnly("two", "a")
		w.wantCondition(rayv1.ConditionStalled, "False", rayv1.ReasonNothingBlocks)
	}
}

func TestARestoredClusterIsNotDeletedBeforeItHasTakenBackItsPods(t *testing.T) {
	w := serving(t, upgradeBy(rayv1.RayServiceNewCluster))
	name := w.service.Status.ActiveServiceStatus.RayClusterName
	old := w.clusters[name]
	old.hasOrphans, old.object.CreationTimestamp = true, metav1.NewTime(w.now)
	w.edit(image("two"))
	if w.run(50); w.clusters[name] == nil || old.object.DeletionTimestamp != nil {
		t.Fatal("its pods are left without an owner")
	}
	w.run(30)
	w.wantOnly("two", "a")
}
