package raycluster

import (
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

const recreate = "upgradeStrategy: {type: Recreate}\n"

// asKubeRayLeftIt removes all that only this operator writes.
func asKubeRayLeftIt(w *world) {
	for _, pod := range w.pods {
		w.change(pod, func(pod *corev1.Pod) {
			delete(pod.Annotations, rayv1.AnnotationTemplateHash)
			delete(pod.Annotations, rayv1.AnnotationJoinSettings)
			delete(pod.Labels, rayv1.LabelClusterUID)
		})
	}
	w.cluster.Status.AuthMode = ""
	w.cluster.Status.Conditions = slices.DeleteFunc(w.cluster.Status.Conditions, func(c metav1.Condition) bool {
		return c.Type == rayv1.ConditionReady || c.Type == rayv1.ConditionStalled
	})
}

func newWorkerImage(spec *rayv1.RayClusterSpec) {
	spec.WorkerGroupSpecs[0].Template.Spec.Containers[0].Image = "newer"
}

func TestRecreateReplacesEveryPodAlsoAcrossBatches(t *testing.T) {
	w := runningWorld(t, recreate+groups(group("edited", "replicas: 1"), group("large", "replicas: 300")))
	old := w.pods
	w.edit(newWorkerImage)
	w.converge()
	w.requireDeleted(old...)
	if len(w.pods) != len(old) || w.workers("edited")[0].Spec.Containers[0].Image != "newer" {
		t.Errorf("%d pods, want %d with the new image", len(w.pods), len(old))
	}
}

func TestARollbackInMidRecreationLeavesNoWorkerWithoutItsHead(t *testing.T) {
	for _, replicas := range []string{"replicas: 2", "replicas: 600"} {
		for reconciles := 1; reconciles <= 5; reconciles++ {
			w := runningWorld(t, recreate+groups(group("edited", replicas), group("other", "replicas: 2")))
			head, old := w.head(), w.pods
			w.edit(newWorkerImage)
			for range reconciles {
				w.reconcile()
			}
			w.edit(func(spec *rayv1.RayClusterSpec) {
				spec.WorkerGroupSpecs[0].Template.Spec.Containers[0].Image = "ray"
			})
			w.converge()

			left := count(w.pods, func(pod *corev1.Pod) bool { return slices.Contains(old, pod) })
			if w.head().UID != head.UID && left > 0 {
				t.Errorf("%s, rolled back after %d reconciles: %d workers of the old head are left",
					replicas, reconciles, left)
			}
		}
	}
}

func TestRecreateNoticesAnEditMadeWhileTheHeadWasAway(t *testing.T) {
	w := runningWorld(t, recreate+twoWorkers)
	old := w.workers("g")
	w.evict(w.head())
	w.reap()
	w.edit(newWorkerImage)
	w.converge()
	w.requireDeleted(old...)
}

func TestEditsThatShapeNoPodRestartNothing(t *testing.T) {
	w := runningWorld(t, recreate+"enableInTreeAutoscaling: true\n"+twoWorkers)
	w.edit(func(spec *rayv1.RayClusterSpec) {
		spec.Suspend, spec.HeadGroupSpec.EnableIngress = new(false), new(true)
		spec.AutoscalerOptions = &rayv1.AutoscalerOptions{IdleTimeoutSeconds: new(int32(5))}
		spec.NetworkPolicy = &rayv1.NetworkPolicyConfig{}
		spec.WorkerGroupSpecs[0].MaxReplicas = new(int32(7))
		spec.WorkerGroupSpecs[0].Template.Spec.Tolerations = []corev1.Toleration{{Key: "spot"}}
	})
	w.settings.Manifest.DefaultEnv = []corev1.EnvVar{{Name: "FROM_THE_OPERATOR"}}
	w.converge()
	w.requireDeleted()
	if w.head().Annotations[rayv1.AnnotationRecreateHash] != rayspec.RecreateHash(&w.cluster.Spec) {
		t.Error("KubeRay would restart this cluster on its return")
	}
}

func TestWithoutRecreateAnEditRestartsNothing(t *testing.T) {
	w := runningWorld(t, twoWorkers)
	w.edit(newWorkerImage)
	if w.converge(); len(w.writes) > 0 {
		t.Errorf("wrote %v", w.writes)
	}
}

func TestAdoptedPodsAreAnnotatedAndNotRestarted(t *testing.T) {
	for name, annotations := range map[string]map[string]string{
		"of KubeRay v1.7.0":  nil,
		"of another release": {rayv1.AnnotationKubeRayVersion: "v1.5.0", rayv1.AnnotationRecreateHash: "OTHER"},
		"of another recipe":  {rayv1.AnnotationTemplateHash: "v0:abc", rayv1.AnnotationRecreateHash: "OTHER"},
	} {
		t.Run(name, func(t *testing.T) {
			w := runningWorld(t, recreate+twoWorkers)
			asKubeRayLeftIt(w)
			for key, value := range annotations {
				w.change(w.head(), func(pod *corev1.Pod) { pod.Annotations[key] = value })
			}
			w.converge()
			w.requireDeleted()

			old := w.pods
			w.edit(newWorkerImage)
			w.converge()
			w.requireDeleted(old...)
		})
	}
}

func TestAnEditThatKubeRayHadNotSeenYetIsNotLost(t *testing.T) {
	w := runningWorld(t, recreate+twoWorkers)
	asKubeRayLeftIt(w)
	old := w.pods
	w.edit(newWorkerImage)
	w.converge()
	w.requireDeleted(old...)
}

func TestARollbackAfterACutOffBatchLeavesNoWorkerWithoutItsHead(t *testing.T) {
	for allowed := range 8 {
		w := runningWorld(t, recreate+groups(group("edited", "replicas: 3"), group("other", "replicas: 2")))
		head, old := w.head(), w.pods
		w.edit(newWorkerImage)
		w.refuse = func(write change.Write) error {
			if write.Verb != change.VerbCreate && len(w.writes) >= allowed {
				return errors.New("cut off")
			}
			return nil
		}
		w.rest()
		w.refuse = nil
		w.edit(func(spec *rayv1.RayClusterSpec) { spec.WorkerGroupSpecs[0].Template.Spec.Containers[0].Image = "ray" })
		w.converge()

		left := count(w.pods, func(pod *corev1.Pod) bool { return slices.Contains(old, pod) })
		if w.head().UID != head.UID && left > 0 {
			t.Errorf("cut off after %d writes: %d workers of the old head are left", allowed, left)
		}
		w.requireCondition(rayv1.ConditionReady, true, rayv1.ReasonAllPodsReady)
	}
}
