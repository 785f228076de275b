package raycluster

import (
	"flag"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// chaos drives a world at random. Its passes read any earlier state, even one from before their own
// writes, as a new leader's may.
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

func TestThePlannerConvergesWithOneHeadAndSparesStrangers(t *testing.T) {
	seedRapid()
	rapid.Check(t, func(t *rapid.T) {
		c := &chaos{world: newWorld(t, groups(group("a", "replicas: 2"), group("b", "replicas: 1, numOfHosts: 2")))}
		c.stranger("strange-worker", "worker", "a")
		if rapid.Bool().Draw(t, "strange head") {
			c.stranger("strange-head", "head", rayv1.HeadGroupName)
		}
		for range 60 {
			c.pastClusters, c.pastPods = append(c.pastClusters, c.cluster), append(c.pastPods, c.pods)
			rapid.SampledFrom([]func(*rapid.T){c.editSpec, c.disturbPod, c.runPass, c.runPass, c.changeWeather}).Draw(t, "step")(t)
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
			spec.UpgradeStrategy = &rayv1.RayClusterUpgradeStrategy{Type: rapid.SampledFrom([]*rayv1.RayClusterUpgradeType{nil, new(rayv1.RayClusterRecreate), new(rayv1.RayClusterRollingUpdate)}).Draw(t, "strategy")}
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

func (c *chaos) runPass(t *rapid.T) {
	lagged := func(what string) int {
		return max(0, len(c.pastPods)-1-rapid.SampledFrom([]int{0, 0, 0, 1, 3, 10}).Draw(t, what))
	}
	c.passOn(c.pastClusters[lagged("cluster lag")], c.pastPods[lagged("pod lag")], rapid.IntRange(0, 4).Draw(t, "lose status") == 0)
}

func (c *chaos) changeWeather(t *rapid.T) {
	c.now = c.now.Add(time.Duration(rapid.IntRange(0, 120).Draw(t, "seconds")) * time.Second)
	c.quota(rapid.IntRange(2, 20).Draw(t, "quota"))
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
		if accounted += len(pods); len(pods) < want || (len(pods) > want && !rayspec.Autoscaling(spec)) || len(pods)%int(rayspec.Hosts(g)) != 0 {
			c.t.Fatalf("group %s has %d pods, want %d", g.GroupName, len(pods), want)
		}
		outdated := func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image != g.Template.Spec.Containers[0].Image }
		if rayspec.UpgradeType(spec) == rayv1.RayClusterRecreate && slices.ContainsFunc(pods, outdated) {
			c.t.Fatalf("group %s has an outdated pod under Recreate", g.GroupName)
		}
	}
	if len(own) != accounted || slices.ContainsFunc(own, raypod.Dead) {
		c.t.Fatalf("%d pods, of which %d belong, and none may be dead", len(own), accounted)
	}
}
