package raycluster

import (
	"flag"
	"reflect"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/raycluster/plan"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// chaos drives a world at random. Its reconciles read any earlier state, even one from before their
// own writes, as a new leader's may.
type chaos struct {
	*world
	pastClusters []*rayv1.RayCluster
	pastPods     [][]*corev1.Pod
}

func seedRapid() {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
}

func TestThePlannerConvergesWithOneHeadAndSparesForeignPods(t *testing.T) {
	seedRapid()
	rapid.Check(t, func(t *rapid.T) {
		c := &chaos{world: newWorld(t, groups(group("a", "replicas: 2"), group("b", "replicas: 1, numOfHosts: 2")))}
		c.addForeignPod("foreign-worker", "worker", "a")
		if rapid.Bool().Draw(t, "foreign head") {
			c.addForeignPod("foreign-head", "head", rayv1.HeadGroupName)
		}
		for range 60 {
			c.pastClusters, c.pastPods = append(c.pastClusters, c.cluster), append(c.pastPods, c.pods)
			pick(t, "step", c.editSpec, c.disturbPod, c.runReconcile, c.runReconcile, c.advanceTimeAndQuota)(t)
			c.checkSafety()
		}

		c.refuse = nil
		c.edit(func(spec *rayv1.RayClusterSpec) { spec.RayVersion = "2.54.0" })
		c.converge()
		c.checkSafety()
		c.checkConverged()
	})
}

func (c *chaos) editSpec(t *rapid.T) {
	c.edit(func(spec *rayv1.RayClusterSpec) {
		g := &spec.WorkerGroupSpecs[rapid.IntRange(0, len(spec.WorkerGroupSpecs)-1).Draw(t, "group")]
		switch rapid.IntRange(0, 9).Draw(t, "edit") {
		case 0, 1:
			g.Replicas = new(rapid.Int32Range(0, 4).Draw(t, "replicas"))
		case 2:
			g.NumOfHosts = rapid.Int32Range(1, 3).Draw(t, "hosts")
		case 3:
			if len(c.pods) > 0 {
				g.ScaleStrategy.WorkersToDelete = []string{rapid.SampledFrom(c.pods).Draw(t, "named").Name}
			}
		case 4:
			g.GroupName = g.GroupName[:1] + rapid.SampledFrom([]string{"", "2"}).Draw(t, "rename")
		case 5:
			g.Template.Spec.Containers[0].Image = rapid.SampledFrom([]string{"ray", "newer"}).Draw(t, "image")
		case 6:
			spec.Suspend = rapid.SampledFrom([]*bool{nil, new(false), new(true)}).Draw(t, "suspend")
		case 7:
			strategy := pick(t, "strategy", nil, new(rayv1.RayClusterRecreate), new(rayv1.RayClusterRollingUpdate))
			spec.UpgradeStrategy = &rayv1.RayClusterUpgradeStrategy{Type: strategy}
		case 8:
			spec.EnableInTreeAutoscaling = new(rapid.Bool().Draw(t, "autoscaling"))
		case 9: // An old Ray makes the token, and so the spec, invalid.
			spec.AuthOptions = &rayv1.AuthOptions{Mode: rayv1.AuthModeToken}
			spec.RayVersion = rapid.SampledFrom([]string{"2.9.0", "2.54.0"}).Draw(t, "version")
		}
	})
}

func (c *chaos) disturbPod(t *rapid.T) {
	own := c.ownPods()
	if len(own) == 0 {
		return
	}
	switch pod := rapid.SampledFrom(own).Draw(t, "pod"); rapid.IntRange(0, 3).Draw(t, "fate") {
	case 0:
		if pod.Status.Phase == corev1.PodPending {
			c.start(pod)
		}
	case 1:
		c.crash(pod, rapid.SampledFrom([]time.Duration{0, time.Hour}).Draw(t, "ran for"))
	case 2:
		c.evict(pod)
	case 3:
		c.reap()
	}
}

func (c *chaos) runReconcile(t *rapid.T) {
	lagged := func(what string) int {
		return max(0, len(c.pastPods)-1-rapid.SampledFrom([]int{0, 0, 0, 1, 3, 10}).Draw(t, what))
	}
	cluster, pods := c.pastClusters[lagged("cluster lag")], c.pastPods[lagged("pod lag")]
	c.requirePure(cluster, pods)
	c.reconcileOn(cluster, pods, rapid.IntRange(0, 4).Draw(t, "lose status") == 0)
}

func (c *chaos) advanceTimeAndQuota(t *rapid.T) {
	c.now = c.now.Add(time.Duration(rapid.IntRange(0, 120).Draw(t, "seconds")) * time.Second)
	c.quota(rapid.IntRange(2, 20).Draw(t, "quota"))
}

// requirePure requires that planning changes none of the cache's objects, and that a report can be repeated.
func (c *chaos) requirePure(cluster *rayv1.RayCluster, pods []*corev1.Pod) {
	read, snapshot := cluster.DeepCopy(), c.snapshot(cluster, pods)
	p := plan.Decide(read, snapshot, c.settings, c.now)
	if first, second := p.Report(nil), p.Report(nil); !equality.Semantic.DeepEqual(first.Status, second.Status) {
		c.t.Fatalf("reported %+v, and then %+v", first.Status, second.Status)
	}
	if !equality.Semantic.DeepEqual(read, cluster) || !reflect.DeepEqual(snapshot.Pods, stripped(pods)) {
		c.t.Fatalf("the planner has changed the cluster or a pod")
	}
}

func (c *chaos) checkSafety() {
	if heads := podsThat(c.ownPods(), raypod.IsHead); len(heads) > 1 {
		c.t.Fatalf("%d heads", len(heads))
	}
	for _, write := range c.writes {
		if write.Verb != change.VerbCreate && !metav1.IsControlledBy(write.Object, c.cluster) {
			c.t.Fatalf("%v, which is not the cluster's own", write)
		}
	}
	c.writes = nil
}

func (c *chaos) checkConverged() {
	spec, own := &c.cluster.Spec, c.ownPods()
	if wantsSuspension(c.cluster) {
		if len(own) > 0 || c.cluster.Status.State != rayv1.ClusterStateSuspended {
			c.t.Fatalf("suspended with %d pods, in state %q", len(own), c.cluster.Status.State)
		}
		return
	}

	c.requireCondition(rayv1.ConditionReady, true, rayv1.ReasonAllPodsReady)
	accounted := 1
	for i := range spec.WorkerGroupSpecs {
		g := &spec.WorkerGroupSpecs[i]
		pods, want := c.groupPods(g.GroupName), int(rayspec.Replicas(g)*rayspec.Hosts(g))
		accounted += len(pods)
		if len(pods) < want || (len(pods) > want && !rayspec.Autoscaling(spec)) ||
			len(pods)%int(rayspec.Hosts(g)) != 0 {
			c.t.Fatalf("group %s has %d pods, want %d", g.GroupName, len(pods), want)
		}
		outdated := func(pod *corev1.Pod) bool {
			return pod.Spec.Containers[0].Image != g.Template.Spec.Containers[0].Image
		}
		if rayspec.UpgradeType(spec) == rayv1.RayClusterRecreate && slices.ContainsFunc(pods, outdated) {
			c.t.Fatalf("group %s has an outdated pod under Recreate", g.GroupName)
		}
	}
	if len(own) != accounted || slices.ContainsFunc(own, raypod.Dead) {
		c.t.Fatalf("%d pods, of which %d belong, and none may be dead", len(own), accounted)
	}
}
