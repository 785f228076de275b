package rayservice

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// kueue does to a RayService what Kueue 0.17 does, a step each second. It fails the test if the
// service has more pods than it has admitted.
type kueue struct {
	*world
	// flavor is the pool that the next admission is for. full keeps that from happening.
	flavor string
	full   bool
	// reserved is the spec whose quota is held, and evicted says that it is to be released.
	reserved *rayv1.RayClusterSpec
	evicted  bool
}

func underKueue(t *testing.T, edits ...func(*rayv1.RayServiceSpec)) *kueue {
	t.Helper()
	k := &kueue{world: newWorld(t, append(edits, clusterSuspended(true))...), flavor: "spot"}
	k.service.Labels = map[string]string{rayv1.LabelKueueQueue: "team"}
	k.onTick = func() { k.checkQuota(); k.step() }
	return k
}

func clusterSuspended(on bool) func(*rayv1.RayServiceSpec) {
	return func(spec *rayv1.RayServiceSpec) { spec.RayClusterSpec.Suspend = &on }
}

func replicas(count int32) func(*rayv1.RayServiceSpec) {
	return func(spec *rayv1.RayServiceSpec) { spec.RayClusterSpec.WorkerGroupSpecs[0].Replicas = &count }
}

func size(spec *rayv1.RayClusterSpec) int32 {
	return 1 + ptr.Deref(spec.WorkerGroupSpecs[0].Replicas, 1)
}

func (k *kueue) step() {
	spec := &k.service.Spec.RayClusterSpec
	switch {
	case k.reserved == nil:
		if !k.full {
			k.edit(k.admit)
			k.reserved = spec.DeepCopy()
		}
	case !isSuspended(spec):
		if k.evicted || size(spec) != size(k.reserved) || imageOf(spec) != imageOf(k.reserved) {
			k.edit(k.evict)
		}
	case !k.holds(rayv1.ConditionReady):
		k.reserved, k.evicted = nil, false
		for _, cluster := range k.clusters {
			cluster.object.Spec.Suspend = new(true)
		}
	}
}

func (k *kueue) admit(spec *rayv1.RayServiceSpec) {
	spec.RayClusterSpec.Suspend = new(false)
	for _, group := range rayspec.Groups(&spec.RayClusterSpec) {
		group.Template.Labels = map[string]string{"kueue.x-k8s.io/podset": group.Name}
		group.Template.Annotations = map[string]string{"kueue.x-k8s.io/workload": "rayservice-shop-1"}
		group.Template.Spec.NodeSelector = map[string]string{"pool": k.flavor}
		group.Template.Spec.Tolerations = []corev1.Toleration{{Key: k.now.Format(time.TimeOnly)}}
	}
}

func (k *kueue) evict(spec *rayv1.RayServiceSpec) {
	spec.RayClusterSpec.Suspend = new(true)
	for _, group := range rayspec.Groups(&spec.RayClusterSpec) {
		group.Template.Labels, group.Template.Annotations = nil, nil
		group.Template.Spec.NodeSelector, group.Template.Spec.Tolerations = nil, nil
	}
}

func (k *kueue) checkQuota() {
	var used, admitted int32
	for _, cluster := range k.clusters {
		// Kueue does not wait for the pods of a service that is not ready.
		if cluster.ready() && !cluster.deadNode || !isSuspended(&cluster.object.Spec) {
			used += size(&cluster.object.Spec)
		}
	}
	if k.reserved != nil {
		admitted = size(k.reserved)
	}
	if used > admitted {
		k.t.Fatalf("%d pods, but %d were admitted", used, admitted)
	}
}

func (k *kueue) wantAsAdmitted(image string) {
	k.t.Helper()
	k.settle()
	k.wantOnly(image, "a")
	got, want := &k.active().object.Spec, &k.service.Spec.RayClusterSpec
	if size(got) != size(want) ||
		!equality.Semantic.DeepEqual(got.WorkerGroupSpecs[0].Template, want.WorkerGroupSpecs[0].Template) {
		k.t.Fatalf("the cluster has %+v, want %+v", got.WorkerGroupSpecs, want.WorkerGroupSpecs)
	}
}

func (k *kueue) preempt() {
	k.t.Helper()
	k.evicted, k.full = true, true
	k.until("the release of the quota", func() bool { return k.reserved == nil })
}

func TestAServiceServesAgainAfterKueueAdmitsANewSize(t *testing.T) {
	k := underKueue(t)
	k.wantAsAdmitted("one")
	k.edit(replicas(3))
	k.run(1)
	k.wantCause("Kueue")
	k.wantAsAdmitted("one")
}

func TestAPreemptedServiceReleasesItsQuotaAndComesBack(t *testing.T) {
	for _, flavor := range []string{"spot", "reserved"} {
		for _, kind := range []rayv1.RayServiceUpgradeType{rayv1.RayServiceNewCluster, rayv1.RayServiceUpgradeNone} {
			k := underKueue(t, upgradeBy(kind), deadline(30))
			k.service.Annotations = map[string]string{rayv1.AnnotationInitializingTimeout: "40"}
			k.wantAsAdmitted("one")
			serve := k.services["shop-serve-svc"].UID
			k.preempt()
			k.restartOperator()
			k.run(100)
			k.wantCondition(rayv1.ConditionStalled, "False", rayv1.ReasonNothingBlocks)
			k.wantCause("waiting for Kueue")

			k.flavor, k.full = flavor, false
			if k.wantAsAdmitted("one"); k.services["shop-serve-svc"].UID != serve {
				t.Error("the Service lost its address")
			}
		}
	}
}

func TestTimeInKueuesQueueDoesNotCountTowardsTheInitializingTimeout(t *testing.T) {
	k := underKueue(t)
	k.service.Annotations, k.full = map[string]string{rayv1.AnnotationInitializingTimeout: "30"}, true
	k.run(100)
	k.wantCause("waiting for Kueue")
	k.full = false
	k.wantAsAdmitted("one")
}

func TestAHeadOnADeadNodeHoldsTheQuotaForAMinutePastItsGracePeriod(t *testing.T) {
	k := underKueue(t)
	k.wantAsAdmitted("one")
	k.active().deadNode = true
	k.preempt()
	late := k.now.Sub(k.active().head.DeletionTimestamp.Time)
	if late < time.Minute || late > time.Minute+2*time.Second {
		t.Errorf("the quota was released %s past the grace period", late)
	}
}

func TestAnUpgradeUnderKueueNeverRunsTwoClusters(t *testing.T) {
	unnoticed := func(spec *rayv1.RayServiceSpec) { spec.RayClusterSpec.HeadGroupSpec.RayStartParams["num-cpus"] = "2" }
	k := underKueue(t, deadline(40))
	k.wantAsAdmitted("one")
	old := k.active()

	k.edit(unnoticed, paused(true))
	k.settle()
	k.wantCondition(rayv1.ConditionReady, "True", rayv1.ReasonNonZeroServeEndpoints)
	k.wantCause("paused", "quota")
	k.edit(paused(false))
	if k.wantAsAdmitted("one"); k.active() == old {
		t.Fatal("the edit was not applied")
	}

	k.edit(image("two"))
	k.wantAsAdmitted("two")

	k.edit(image(missingImage))
	k.settle()
	k.wantOnly("two", "a")
	k.wantCause("rolled back", "ErrImagePull")

	// The old cluster is too large for this quota, so there is no going back to it.
	k.edit(replicas(0))
	k.settle()
	k.wantCause("ErrImagePull")
	k.edit(image("three"))
	k.wantAsAdmitted("three")
}

func TestANewSizeThatKueueAdmittedUnseenIsApplied(t *testing.T) {
	k := underKueue(t)
	k.until("a cluster", func() bool { return k.pending() != nil && k.pending().head != nil })
	k.edit(replicas(3))
	k.reserved = k.service.Spec.RayClusterSpec.DeepCopy()
	k.wantAsAdmitted("one")
}

func TestARenamedGroupDoesNotWaitForKueue(t *testing.T) {
	k := underKueue(t)
	k.wantAsAdmitted("one")
	k.edit(func(spec *rayv1.RayServiceSpec) { spec.RayClusterSpec.WorkerGroupSpecs[0].GroupName = "other" })
	k.run(40)
	if !slices.Contains(groupNames(k.active().object), "other") {
		t.Fatalf("the edit was not applied; cause: %s", k.service.Status.Cause)
	}
	k.edit(module("b"))
	k.settle()
	k.wantOnly("one", "b")
}

func TestTheWaitForANewSizeEndsIfKueueSeesNone(t *testing.T) {
	type groups = []rayv1.WorkerGroupSpec
	for name, edit := range map[string]func(groups) groups{
		"swapped names": func(g groups) groups {
			g[0].GroupName, g[1].GroupName = g[1].GroupName, g[0].GroupName
			return g
		},
		"fewer hosts":   func(g groups) groups { g[1].Replicas, g[1].NumOfHosts = new(int32(4)), 1; return g },
		"more replicas": func(g groups) groups { g[0].Replicas = new(int32(3)); return g },
		"another group": func(g groups) groups { return append(g, workers("more")) },
	} {
		for _, kind := range []rayv1.RayServiceUpgradeType{rayv1.RayServiceNewCluster, rayv1.RayServiceUpgradeNone} {
			t.Run(name+", "+string(kind), func(t *testing.T) {
				k := underKueue(t, upgradeBy(kind))
				spec, large := &k.service.Spec.RayClusterSpec, workers("gpu")
				large.Replicas, large.NumOfHosts = new(int32(2)), 2
				spec.WorkerGroupSpecs = append(spec.WorkerGroupSpecs, large)
				k.wantAsAdmitted("one")
				k.onTick, spec.WorkerGroupSpecs = nil, edit(spec.WorkerGroupSpecs)
				k.edit(module("b"))
				k.run(100)
				k.wantCause("waiting for Kueue")
				k.restartOperator()
				k.settle()
				k.wantOnly("one", "b")
			})
		}
	}
}

func TestAGroupThatIsNeverAddedStopsNoPod(t *testing.T) {
	k := underKueue(t, upgradeBy(rayv1.RayServiceUpgradeNone))
	k.wantAsAdmitted("one")
	k.dropNoRequest() // Kueue admitted this spec under an earlier operator, so it does nothing more.
	k.edit(image("two"), func(spec *rayv1.RayServiceSpec) {
		spec.RayClusterSpec.WorkerGroupSpecs = append(spec.RayClusterSpec.WorkerGroupSpecs, workers("more"))
	})
	k.settle()
	k.wantCondition(rayv1.ConditionEditIgnored, "True", rayv1.ReasonNeedsNewCluster)
}

func TestAPreemptionDoesNotRetryARolledBackVersionButAnEditDoes(t *testing.T) {
	for name, broken := range map[string]func(*rayv1.RayServiceSpec){
		"a config": module(failingModule), "an image": image(missingImage),
	} {
		t.Run(name, func(t *testing.T) {
			k := underKueue(t, deadline(40))
			k.wantAsAdmitted("one")
			k.edit(broken)
			k.settle()
			k.preempt()
			k.full = false
			for range 100 {
				if k.run(1); !k.holds(rayv1.ConditionRolledBack) {
					t.Fatal("the version is tried again")
				}
			}
			k.wantOnly("one", "a")

			k.edit(func(spec *rayv1.RayServiceSpec) {
				spec.RayClusterSpec.HeadGroupSpec.Template.Spec.NodeSelector["zone"] = "b"
			})
			k.run(1)
			k.wantCondition(rayv1.ConditionRolledBack, "", "")
		})
	}
}

func TestServicesThatAnEarlierOperatorLeftStalledUnderKueueRecover(t *testing.T) {
	for name, strand := range map[string]func(*kueue){
		"admitted again": func(k *kueue) { k.active().object.Spec.Suspend = new(true) },
		"preempted":      func(k *kueue) { k.edit(k.evict) },
	} {
		t.Run(name, func(t *testing.T) {
			k := underKueue(t)
			k.wantAsAdmitted("one")
			strand(k)
			delete(k.active().object.Annotations, rayv1.AnnotationGivenSuspend)
			k.until("the pods to go", func() bool { return k.active().head == nil })
			k.wantAsAdmitted("one")
		})
	}
}

func TestClustersThatKueueAdmitsOneByOneAreLeftToIt(t *testing.T) {
	for _, suspend := range []*bool{nil, new(false), new(true)} {
		w := newWorld(t, func(spec *rayv1.RayServiceSpec) { spec.RayClusterSpec.Suspend = suspend })
		w.service.Labels = map[string]string{rayv1.LabelKueueQueue: "team"}
		admitNext := func() {
			w.until("a cluster", func() bool { return w.pending() != nil })
			spec := &w.pending().object.Spec
			spec.Suspend = new(true)
			if w.run(30); w.pending().head != nil {
				t.Fatal("a cluster ran before it was admitted")
			}
			spec.Suspend, w.dirty = new(false), true
			spec.HeadGroupSpec.Template.Labels = map[string]string{"kueue.x-k8s.io/podset": "head"}
			w.settle()
		}
		admitNext()
		w.dropNoRequest()
		w.edit(image("two"))
		admitNext()
		w.wantOnly("two", "a")
	}
}

func TestAnEditOfTheClustersSuspendAppliesButAnOldOneStopsNoPod(t *testing.T) {
	w := serving(t)
	w.edit(clusterSuspended(true))
	w.settle()
	if w.wantCondition(rayv1.ConditionReady, "False", rayv1.ReasonServiceClusterSuspended); w.active().head != nil {
		t.Fatal("the head is still there")
	}
	w.edit(clusterSuspended(false))
	w.settle()
	w.wantOnly("one", "a")

	w.edit(clusterSuspended(true))
	delete(w.active().object.Annotations, rayv1.AnnotationGivenSuspend)
	w.dropNoRequest()
	w.settle()
	if !slices.ContainsFunc(w.events, func(event change.Event) bool {
		return event.Reason == rayv1.ConditionEditIgnored
	}) {
		t.Error("nothing says that suspend is ignored")
	}
}

func TestAServiceUnderKueueComesThroughRandomEditsAndPreemptions(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			k := underKueue(t, deadline(40))
			h := &history{world: k.world, random: rand.New(rand.NewPCG(seed, 4))}
			k.wantAsAdmitted("one")
			k.failWrite = func(*change.Write) bool { return h.random.IntN(8) == 0 }
			k.onTick = func() {
				running := 0
				for _, cluster := range k.clusters {
					if cluster.head != nil || !isSuspended(&cluster.object.Spec) {
						running++
					}
				}
				if k.step(); running > 1 {
					t.Fatal("two clusters run at once")
				}
			}
			for range 12 {
				switch h.random.IntN(6) {
				case 0:
					k.edit(image(pick(h, "one", "two", missingImage)), module(pick(h, "a", "a", failingModule)))
				case 1:
					k.edit(replicas(pick(h, int32(0), 1, 3)))
				case 2:
					k.edit(func(spec *rayv1.RayServiceSpec) {
						spec.RayClusterSpec.RayVersion = pick(h, "2.53.0", "2.54.0")
					})
				case 3:
					k.evicted, k.flavor = true, pick(h, "spot", "reserved")
				case 4:
					k.full = !k.full
				default:
					k.restartOperator()
				}
				k.run(pick(h, 1, 2, 5, 9, 20, 45))
			}
			k.failWrite, k.full = nil, false
			k.edit(image("last"), module("a"))
			k.wantAsAdmitted("last")
		})
	}
}

func groupNames(cluster *rayv1.RayCluster) (names []string) {
	for _, group := range cluster.Spec.WorkerGroupSpecs {
		names = append(names, group.GroupName)
	}
	return names
}
