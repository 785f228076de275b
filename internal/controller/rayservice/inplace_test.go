package rayservice

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/intstr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

func TestEditsThatNeedNoNewCluster(t *testing.T) {
	type spec = rayv1.RayClusterSpec
	setCounts := func(replicas, least, most int32) func(*spec) {
		return func(s *spec) {
			group := &s.WorkerGroupSpecs[0]
			group.Replicas, group.MinReplicas, group.MaxReplicas = &replicas, &least, &most
		}
	}
	appendGroup := func(s *spec) { s.WorkerGroupSpecs = append(s.WorkerGroupSpecs, workers("gpu")) }
	tolerate := func(s *spec) { s.HeadGroupSpec.Template.Spec.Tolerations = []corev1.Toleration{{Key: "spot"}} }
	protect := func(s *spec) {
		budget := &rayv1.DisruptionBudget{MinAvailable: new(intstr.FromInt32(1))}
		s.HeadGroupSpec.DisruptionBudget, s.WorkerGroupSpecs[0].DisruptionBudget = budget, budget
	}
	nothing := func(*spec) {}
	for name, tc := range map[string]struct {
		autoscaled bool
		// live is done to the cluster, edit to the RayService, and want is to follow in the cluster.
		live, edit, want func(*spec)
		ignored          string
	}{
		"bounds keep the autoscaler's replicas": {true, setCounts(4, 0, 5), setCounts(1, 1, 9), setCounts(4, 1, 9), ""},
		"replicas without an autoscaler":        {false, nothing, setCounts(3, 0, 5), setCounts(3, 0, 5), ""},
		"disruption budgets":                    {false, nothing, protect, protect, ""},
		"replicas with an autoscaler": {
			true, nothing, setCounts(3, 0, 5), nothing, "the autoscaler sets the replicas of group cpu",
		},
		"an appended group keeps the others' replicas": {true, setCounts(4, 0, 5), appendGroup, appendGroup, ""},
		"bounds edited on the cluster stand": {
			true, setCounts(7, 0, 8), nothing, nothing,
			"group cpu keeps the counts in the RayCluster until its counts are next edited here",
		},
		"tolerations": {
			false, nothing, tolerate, nothing,
			"the tolerations and scheduling gates of group headgroup are read only for a new cluster",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := serving(t, func(s *rayv1.RayServiceSpec) { s.RayClusterSpec.EnableInTreeAutoscaling = &tc.autoscaled })
			cluster := w.active()
			tc.live(&cluster.object.Spec)
			cluster.object.Labels["theirs"] = "kept"
			want := cluster.object.Spec.DeepCopy()
			tc.want(want)
			w.edit(func(s *rayv1.RayServiceSpec) { tc.edit(&s.RayClusterSpec) })
			w.settle()

			if w.active() != cluster || cluster.object.Labels["theirs"] == "" {
				t.Fatal("the cluster or its labels were replaced")
			}
			if diff := cmp.Diff(want, &cluster.object.Spec); diff != "" {
				t.Errorf("the cluster's spec (-want +got):\n%s", diff)
			}
			if got := ignoredIn(w); got != tc.ignored {
				t.Errorf("ignored: %q, want %q", got, tc.ignored)
			}
		})
	}
}

func ignoredIn(w *world) string {
	condition := meta.FindStatusCondition(w.service.Status.Conditions, rayv1.ConditionEditIgnored)
	if condition != nil {
		return condition.Message
	}
	return ""
}

func TestWithUpgradesOffTheConfigAppliesAndTheRestIsReported(t *testing.T) {
	for name, turnOff := range map[string]func(*world){
		"by the spec":     func(w *world) { w.edit(upgradeBy(rayv1.RayServiceUpgradeNone)) },
		"by the operator": func(w *world) { w.settings.UpgradeByDefault = false },
		"by the gate": func(w *world) {
			w.settings.IncrementalUpgrades = false
			w.edit(upgradeBy(rayv1.RayServiceIncremental))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := serving(t)
			before := w.active().object.DeepCopy()
			turnOff(w)
			w.edit(image("two"), module("b"))
			w.settle()
			w.wantOnly("one", "b")
			w.wantCondition(rayv1.ConditionEditIgnored, "True", rayv1.ReasonNeedsNewCluster)
			if diff := cmp.Diff(before, w.active().object); diff != "" {
				t.Errorf("the cluster changed:\n%s", diff)
			}
		})
	}
}

func TestAClusterThatNeverServedIsReplacedEvenWithUpgradesOff(t *testing.T) {
	w := newWorld(t, upgradeBy(rayv1.RayServiceUpgradeNone), image(missingImage))
	w.settle()
	w.wantCondition(rayv1.ConditionStalled, "True", rayv1.ReasonClusterStalled)
	w.wantCause("ErrImagePull")
	w.edit(image("one"))
	w.settle()
	w.wantOnly("one", "a")
}

func TestAWorkerProbeThatSkipsTheProxyIsWarnedOfOnce(t *testing.T) {
	for path, want := range map[string]int{"/mine": 1, "/-/healthz": 0} {
		w := serving(t, func(spec *rayv1.RayServiceSpec) {
			probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path}}}
			spec.RayClusterSpec.WorkerGroupSpecs[0].Template.Spec.Containers[0].ReadinessProbe = probe
		})
		got := slices.DeleteFunc(w.events, func(event change.Event) bool { return !event.Warning })
		if len(got) != want {
			t.Errorf("%s: the warnings are %v", path, got)
		}
	}
}

func TestAnExcludedHeadIsNotProbed(t *testing.T) {
	w := serving(t)
	w.edit(func(spec *rayv1.RayServiceSpec) { spec.ExcludeHeadPodFromServeSvc = true })
	w.run(1)
	if cluster := w.active(); cluster.probe != nil || cluster.head.Labels[rayv1.LabelServe] != "false" {
		t.Errorf("probe %v, labels %v", cluster.probe, cluster.head.Labels)
	}
}
