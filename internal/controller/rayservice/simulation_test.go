package rayservice

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
)

var seeds = flag.Uint64("seeds", 30, "how many random histories each simulation runs")

// history makes random things happen to a world, and holds the operator to its promises meanwhile.
type history struct {
	*world
	random *rand.Rand
	kind   rayv1.RayServiceUpgradeType
	surge  int32
	// paired holds every image and module that the spec has named together.
	paired map[[2]string]bool
	// lastUsed is when each cluster last had requests or was the active one.
	lastUsed map[string]time.Time
	// refused is a kind whose writes all fail for now.
	refused string
	// lastNeeded is when each cluster was last named by the status, or its removal was being blocked.
	lastNeeded map[string]time.Time
}

func simulate(t *testing.T, stream uint64, live func(*history)) {
	t.Helper()
	kinds := []rayv1.RayServiceUpgradeType{
		rayv1.RayServiceIncremental, rayv1.RayServiceNewCluster, rayv1.RayServiceIncremental,
		rayv1.RayServiceUpgradeNone,
	}
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := &history{
				random: rand.New(rand.NewPCG(seed, stream)), kind: kinds[seed%4],
				paired: map[[2]string]bool{{"one", "a"}: true}, lastUsed: map[string]time.Time{},
				lastNeeded: map[string]time.Time{},
			}
			h.surge = pick(h, int32(30), 50, 100)
			h.world = serving(t, incremental(h.surge, min(h.surge, pick(h, int32(20), 25, 100))), upgradeBy(h.kind))
			h.onWrite = h.checkWrite
			h.failWrite = func(write *change.Write) bool {
				return h.random.IntN(8) == 0 || write != nil && change.Kind(write.Object) == h.refused
			}
			live(h)
		})
	}
}

func pick[T any](h *history, choices ...T) T { return choices[h.random.IntN(len(choices))] }

func (h *history) release(imageName, moduleName string) {
	h.paired[[2]string{imageName, moduleName}] = true
	h.edit(image(imageName), module(moduleName))
}

func (h *history) wait() {
	for range pick(h, 1, 1, 2, 5, 9, 20, 45) {
		h.noteUse()
		h.run(1)
		h.checkState()
	}
}

func (h *history) noteUse() {
	h.lastUsed[h.service.Status.ActiveServiceStatus.RayClusterName] = h.now
	for name := range h.traffic() {
		h.lastUsed[name] = h.now
	}
	if pending := h.service.Status.PendingServiceStatus; pending.LastTrafficMigratedTime != nil {
		h.lastUsed[pending.RayClusterName] = h.now
	}
}

func (h *history) checkWrite(write change.Write) {
	h.noteUse()
	cluster, ok := write.Object.(*rayv1.RayCluster)
	switch {
	case ok && write.Verb == change.VerbDelete && !h.holds(rayv1.ConditionServiceSuspending):
		for _, service := range h.services {
			if service.Spec.Selector[rayv1.LabelCluster] == cluster.Name &&
				service.Name != manifest.BackendServiceName(cluster.Name) {
				h.t.Fatalf("%s is deleted while %s selects it", cluster.Name, service.Name)
			}
		}
		if h.now.Sub(h.lastUsed[cluster.Name]) < 7*time.Second { // The delay, less the gateway's lag.
			h.t.Fatalf("%s is deleted although it was in use at %s", cluster.Name,
				h.lastUsed[cluster.Name].Format("04:05"))
		}
	case ok && write.Verb == change.VerbCreate:
		if !h.lastUsed[cluster.Name].IsZero() { // It bears the name of one that was deleted, and starts anew.
			delete(h.lastUsed, cluster.Name)
			h.routed = nil
		}
		for name := range h.clusters {
			if h.lastUsed[name].IsZero() || h.kind == rayv1.RayServiceUpgradeNone {
				h.t.Fatalf("%s is created while %s is still there", cluster.Name, name)
			}
		}
	}
}

func (h *history) checkState() {
	status := &h.service.Status
	active, pending := status.ActiveServiceStatus.TargetCapacity, status.PendingServiceStatus.TargetCapacity
	if active != nil && pending != nil && *active+*pending > fullPercent+h.surge {
		h.t.Fatalf("the shares %s exceed the surge of %d", h.shares(), h.surge)
	}
	for name, cluster := range h.clusters {
		named := name == status.ActiveServiceStatus.RayClusterName || name == status.PendingServiceStatus.RayClusterName
		if named || h.refused != "" || h.operatorDown || h.lastNeeded[name].IsZero() {
			h.lastNeeded[name] = h.now
		}
		if h.now.Sub(h.lastNeeded[name]) > 25*time.Second { // The delay, and time for lost writes.
			h.t.Fatalf("%s is kept although it was last needed at %s", name, h.lastNeeded[name].Format("04:05"))
		}
		if h.kind != rayv1.RayServiceUpgradeNone && cluster.module != "" &&
			!h.paired[[2]string{cluster.image(), cluster.module}] {
			h.t.Fatalf("%s, of image %s, was sent the config %s", name, cluster.image(), cluster.module)
		}
	}
}

func noDeadline(spec *rayv1.RayServiceSpec) { spec.UpgradeStrategy.ProgressDeadlineSeconds = nil }

// disturbOperator does what may happen to an operator without any fault in Ray.
func (h *history) disturbOperator() {
	switch h.random.IntN(6) {
	case 4, 5:
		h.refused = pick(h, "", "Service", "Service", "HTTPRoute", "RayCluster", "Secret")
		h.note("writes of kind %q are refused", h.refused)
	case 0:
		h.operatorDown = true
		h.wait()
		h.operatorDown = false
		h.restartOperator()
	case 1:
		h.edit(paused(h.random.IntN(3) == 0))
	case 2:
		h.edit(func(spec *rayv1.RayServiceSpec) { spec.ServeConfigV2 = "applications: [" })
	default:
		h.edit(pick(h, deadline(4), deadline(30), noDeadline))
	}
}

// wantRecovery checks that the service reaches a good spec from wherever it is, and then rests.
func (h *history) wantRecovery() {
	h.failWrite = nil
	for _, cluster := range h.clusters {
		cluster.unresponsive = false
	}
	final := "last"
	if h.kind == rayv1.RayServiceUpgradeNone && h.active() != nil {
		final = h.active().image()
	}
	h.release(final, "last")
	h.edit(paused(false), deadline(60), func(spec *rayv1.RayServiceSpec) { spec.Suspend = false })
	h.settle()
	h.wantOnly(final, "last")

	writes := h.writes
	h.restartOperator()
	h.settle()
	if h.writes != writes {
		h.t.Errorf("a restart at rest caused %d writes", h.writes-writes)
	}
}

func TestNoRequestIsDroppedThroughRandomEditsAndRestarts(t *testing.T) {
	t.Parallel()
	simulate(t, 1, func(h *history) {
		h.dropNoRequest()
		for range 14 {
			if h.random.IntN(2) == 0 {
				h.disturbOperator()
			} else if name := pick(h, "one", "two", "three", missingImage, "bad"); name == "bad" &&
				h.kind != rayv1.RayServiceUpgradeNone {
				h.release(name, pick(h, failingModule, hangingModule, refusedModule))
			} else {
				h.release(name, pick(h, "a", "b", refusedModule))
			}
			h.wait()
		}
		h.wantRecovery()
	})
}

func TestNoBrokenConfigCostsARequestIfEachIsTriedOnANewCluster(t *testing.T) {
	t.Parallel()
	simulate(t, 3, func(h *history) {
		if h.kind == rayv1.RayServiceUpgradeNone {
			h.kind = rayv1.RayServiceNewCluster
		}
		h.edit(upgradeBy(h.kind), configOnNewCluster)
		h.dropNoRequest()
		for range 14 {
			if h.random.IntN(2) == 0 {
				h.disturbOperator()
			} else {
				name := pick(h, "one", "one", "two")
				h.release(name, pick(h, "a", "b", "c", failingModule, hangingModule, refusedModule))
			}
			h.wait()
		}
		h.wantRecovery()
	})
}

func TestNoClusterIsRetiredInUseOrKeptInExcessThroughRandomFailures(t *testing.T) {
	t.Parallel()
	simulate(t, 2, func(h *history) {
		for range 20 {
			switch h.random.IntN(5) {
			case 0:
				h.disturbOperator()
			case 1, 2:
				h.release(pick(h, "one", "two", "three", missingImage),
					pick(h, "a", "a", "b", "c", failingModule, hangingModule, refusedModule))
			case 3:
				h.breakCluster()
			default:
				h.disturbService()
			}
			h.wait()
		}
		h.wantRecovery()
	})
}

func (h *history) breakCluster() {
	if len(h.clusters) == 0 {
		return
	}
	name := pick(h, slices.Sorted(maps.Keys(h.clusters))...)
	switch cluster := h.clusters[name]; h.random.IntN(4) {
	case 0:
		h.note("%s is deleted", name)
		h.deleteCluster(name)
	case 1:
		cluster.loseHead(h.world)
	case 2:
		h.note("%s loses its Secret", name)
		cluster.secret, h.dirty = nil, true
	default:
		h.note("%s is unresponsive: %t", name, !cluster.unresponsive)
		cluster.unresponsive = !cluster.unresponsive
	}
}

func (h *history) disturbService() {
	switch h.random.IntN(6) {
	case 0:
		h.edit(func(spec *rayv1.RayServiceSpec) { spec.Suspend = true })
		h.wait()
		h.edit(func(spec *rayv1.RayServiceSpec) { spec.Suspend = false })
	case 1:
		h.note("the Services and the route are deleted")
		clear(h.services)
		h.route, h.dirty = nil, true
	case 2, 3:
		if h.kind != rayv1.RayServiceUpgradeNone {
			h.surge = fullPercent // An upgrade that leaves the incremental strategy ends in one step.
			h.edit(upgradeBy(pick(h, rayv1.RayServiceNewCluster, rayv1.RayServiceIncremental)))
			h.note("the strategy is %s", ptr.Deref(h.service.Spec.UpgradeStrategy.Type, ""))
		}
	default:
		h.restartOperator()
	}
}
