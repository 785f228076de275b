package raycluster

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

const autoscaling = "enableInTreeAutoscaling: true\n"

func rolling(bounds string) string {
	return "upgradeStrategy: {type: RollingUpdate, rollingUpdate: {" + bounds + "}}\n"
}

func workerImage(image string) func(*rayv1.RayClusterSpec) {
	return func(spec *rayv1.RayClusterSpec) { spec.WorkerGroupSpecs[0].Template.Spec.Containers[0].Image = image }
}

func (w *world) pending() []*corev1.Pod {
	return podsThat(activePods(w.pods), isPending)
}

func (w *world) failPull(pod *corev1.Pod) {
	w.change(pod, func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "ray", State: corev1.ContainerState{
			Waiting: &corev1.ContainerStateWaiting{
				Reason: "ImagePullBackOff", Message: "no image " + pod.Spec.Containers[0].Image,
			},
		}}}
	})
}

func (w *world) requireMessage(conditionType, part string) {
	w.t.Helper()
	got := meta.FindStatusCondition(w.cluster.Status.Conditions, conditionType)
	if got == nil || !strings.Contains(got.Message, part) {
		w.t.Fatalf("want %q in %+v", part, got)
	}
}

func TestARollingUpdateReplacesOneGroupAndLeavesTheHeadToTheUser(t *testing.T) {
	w := runningWorld(t,
		rolling("")+groups(group("edited", "replicas: 3, numOfHosts: 2"), group("other", "replicas: 2")))
	w.requireCondition(rayv1.ConditionUpToDate, true, rayv1.ReasonAllPodsUpToDate)
	old := w.workers("edited")
	w.edit(newWorkerImage)
	w.edit(func(spec *rayv1.RayClusterSpec) { spec.HeadGroupSpec.Template.Spec.Containers[0].Image = "newer" })
	w.rest()
	w.requireCondition(rayv1.ConditionUpToDate, false, rayv1.ReasonRollingUpdate)
	status := w.cluster.Status
	if status.OutdatedPods != 7 || status.WorkerGroups[0].Outdated != 6 || !status.Head.Outdated ||
		len(w.pending()) != 2 {
		t.Errorf("%d new pods, and the status %+v", len(w.pending()), status)
	}

	surge := w.pending() // A multi-host surge has an index of its own, so it goes again.
	w.converge()
	w.requireDeleted(append(old, surge...)...)
	w.requireCondition(rayv1.ConditionUpToDate, false, rayv1.ReasonHeadOutdated)
	w.requireMessage(rayv1.ConditionUpToDate, "delete pod "+w.head().Name)
	w.evict(w.head())
	w.converge()
	w.requireCondition(rayv1.ConditionUpToDate, true, rayv1.ReasonAllPodsUpToDate)
}

func TestARolloutToABrokenImageStallsSaysWhyAndIsUndoneByARollback(t *testing.T) {
	w := runningWorld(t, rolling("")+twoWorkers)
	w.edit(workerImage("typo"))
	w.rest()
	w.requireCondition(rayv1.ConditionStalled, false, rayv1.ReasonNothingBlocks)
	broken := w.pending()
	w.failPull(broken[0])
	w.rest()
	w.requireDeleted()
	w.requireCondition(rayv1.ConditionReady, true, rayv1.ReasonAllPodsReady)
	w.requireCondition(rayv1.ConditionStalled, true, "ImagePullBackOff")
	w.requireCondition(rayv1.ConditionUpToDate, false, rayv1.ReasonRolloutStalled)
	cause := w.cluster.Status.Cause
	if !strings.Contains(cause, "no image typo") || !w.events[len(w.events)-1].Warning {
		t.Errorf("the cause is %q, after %v", cause, w.events)
	}

	w.edit(workerImage("ray"))
	w.converge()
	w.requireDeleted(broken...)
	w.requireCondition(rayv1.ConditionStalled, false, rayv1.ReasonNothingBlocks)
	w.requireCondition(rayv1.ConditionUpToDate, true, rayv1.ReasonAllPodsUpToDate)
}

func TestANewPodThatSaysNothingStallsTheRolloutInTheEnd(t *testing.T) {
	w := runningWorld(t, rolling("")+twoWorkers)
	w.edit(newWorkerImage)
	start := w.now
	stalled := func() bool { return meta.IsStatusConditionTrue(w.cluster.Status.Conditions, rayv1.ConditionStalled) }
	for w.rest(); !w.wakeAt.IsZero() && !stalled(); w.rest() {
		w.now = w.wakeAt
	}
	w.requireCondition(rayv1.ConditionStalled, true, rayv1.ReasonPodsNotReady)
	if waited := w.now.Sub(start); waited != progressTimeout {
		t.Errorf("stalled after %v", waited)
	}
}

func TestNoWorkerGoesForATemplateThatIsRefused(t *testing.T) {
	w := runningWorld(t, rolling("maxSurge: 0, maxUnavailable: 2")+twoWorkers)
	w.refuse = func(write change.Write) error {
		if write.Verb == change.VerbCreate {
			return forbidden("privileged")
		}
		return nil
	}
	w.edit(newWorkerImage)
	w.rest()
	w.requireDeleted()
	w.requireMessage(rayv1.ConditionUpToDate, "privileged")
}

func TestADrainingWorkerTakesUpSurgeUntilItIsGoneOrOverdue(t *testing.T) {
	w := runningWorld(t, rolling("maxSurge: 0")+groups(group("g", "replicas: 2, drainTimeoutSeconds: 60")))
	w.edit(newWorkerImage)
	w.rest()
	w.now = w.now.Add(countsInterval)
	if w.rest(); len(w.pending()) != 0 || w.cluster.Status.WorkerGroups[0].Draining != 1 {
		t.Fatalf("%d new pods beside %+v", len(w.pending()), w.cluster.Status.WorkerGroups)
	}
	w.now = w.wakeAt
	if w.rest(); len(w.pending()) != 1 {
		t.Errorf("%d new pods after the old one stalled", len(w.pending()))
	}
}

func TestWhatWorkersMustShareWithTheHeadIsNotRolled(t *testing.T) {
	for field, edit := range map[string]func(*rayv1.RayClusterSpec){
		"spec.rayVersion from 2.54.0 to 2.55.0": func(spec *rayv1.RayClusterSpec) { spec.RayVersion = "2.55.0" },
		"spec.authOptions": func(spec *rayv1.RayClusterSpec) {
			spec.AuthOptions = &rayv1.AuthOptions{Mode: rayv1.AuthModeDisabled}
		},
		"rayStartParams[port]": func(spec *rayv1.RayClusterSpec) {
			spec.HeadGroupSpec.RayStartParams = map[string]string{"port": "7000"}
		},
		"spec.tlsOptions": func(spec *rayv1.RayClusterSpec) { spec.TLSOptions = &rayv1.TLSOptions{Enabled: new(true)} },
	} {
		w := runningWorld(t, rolling("maxUnavailable: 1")+twoWorkers)
		w.edit(edit)
		w.converge()
		w.requireDeleted()
		w.requireCondition(rayv1.ConditionStalled, true, rayv1.ReasonNeedsNewHead)
		w.requireMessage(rayv1.ConditionUpToDate, field+" cannot be rolled")
		if made := w.written(change.VerbCreate, "Pod"); len(made) > 0 {
			t.Errorf("%s: made %v", field, made)
		}

		w.evict(w.head())
		w.converge()
		w.requireCondition(rayv1.ConditionUpToDate, true, rayv1.ReasonAllPodsUpToDate)
	}
}

func TestAnotherTokenIsNotRolledAndTheGroupStillScales(t *testing.T) {
	w := runningWorld(t, rolling("maxUnavailable: 1")+"authOptions: {mode: token, secretName: a}\n"+twoWorkers)
	w.edit(func(spec *rayv1.RayClusterSpec) { spec.AuthOptions.SecretName = new("b") })
	w.converge()
	w.requireDeleted()
	w.requireMessage(rayv1.ConditionUpToDate, "spec.authOptions cannot be rolled")

	w.edit(scaleTo(1))
	if w.converge(); len(w.workers("g")) != 1 {
		t.Errorf("%d workers after a scale-down", len(w.workers("g")))
	}
}

func TestARolloutIsNotOverUntilItsLastNewWorkerIsReady(t *testing.T) {
	w := runningWorld(t, rolling("maxSurge: 0")+groups(group("g", "replicas: 1")))
	w.edit(workerImage("typo"))
	w.rest()
	w.reap()
	w.rest()
	w.requireCondition(rayv1.ConditionUpToDate, false, rayv1.ReasonRollingUpdate)
	w.failPull(w.pending()[0])
	w.rest()
	w.requireCondition(rayv1.ConditionUpToDate, false, rayv1.ReasonRolloutStalled)
}

func TestALongDrainDoesNotKeepLostWorkersFromBeingReplaced(t *testing.T) {
	w := runningWorld(t, rolling("maxSurge: 1")+groups(group("g", "replicas: 10")))
	w.edit(newWorkerImage)
	w.edit(scaleTo(2))
	w.rest()
	w.crash(w.workers("g")[0], time.Hour)
	if w.rest(); len(w.pending()) != 1 {
		t.Errorf("%d new pods", len(w.pending()))
	}
}

func TestARolloutStaysWithinWhatTheAutoscalerAllows(t *testing.T) {
	t.Run("at maxReplicas it replaces before it adds", func(t *testing.T) {
		w := runningWorld(t, autoscaling+rolling("")+groups(group("g", "replicas: 2, maxReplicas: 2")))
		w.edit(newWorkerImage)
		if w.rest(); len(w.workers("g")) != 2 || len(w.pending()) != 1 {
			t.Errorf("%d workers, %d of them new", len(w.workers("g")), len(w.pending()))
		}
	})
	t.Run("unless that is forbidden", func(t *testing.T) {
		w := runningWorld(t, autoscaling+rolling("maxUnavailable: 0")+groups(group("g", "replicas: 2, maxReplicas: 2")))
		w.edit(newWorkerImage)
		w.converge()
		w.requireDeleted()
		w.requireMessage(rayv1.ConditionStalled, "raise maxReplicas or maxUnavailable")
	})
	t.Run("a stalled surge that is counted into replicas does not grow", func(t *testing.T) {
		w := runningWorld(t, autoscaling+rolling("maxSurge: 1, maxUnavailable: 0")+twoWorkers)
		w.edit(newWorkerImage)
		for range 5 {
			w.rest()
			w.edit(scaleTo(int32(len(w.workers("g")))))
		}
		if got := len(w.workers("g")); got != 3 {
			t.Errorf("%d workers", got)
		}
	})
	t.Run("a revert removes a broken surge that was counted up to maxReplicas", func(t *testing.T) {
		w := runningWorld(t,
			autoscaling+rolling("maxSurge: 1, maxUnavailable: 0")+groups(group("g", "replicas: 3, maxReplicas: 4")))
		w.edit(workerImage("typo"))
		w.rest()
		broken := w.pending()
		w.edit(scaleTo(4))
		w.edit(workerImage("ray"))
		w.rest()
		w.requireDeleted(broken...)
	})
	t.Run("a sync that resets replicas costs no worker", func(t *testing.T) {
		w := runningWorld(t, autoscaling+rolling("")+groups(group("g", "replicas: 8")))
		w.edit(newWorkerImage)
		w.edit(scaleTo(1))
		w.converge()
		w.requireDeleted()
		w.requireMessage(rayv1.ConditionUpToDate, "has 8 ready replicas and wants 1")
		w.edit(scaleTo(8))
		w.converge()
		w.requireCondition(rayv1.ConditionUpToDate, true, rayv1.ReasonAllPodsUpToDate)
	})
}

func TestWithoutAStrategyTheStatusSaysThatAnEditHasNotTakenEffect(t *testing.T) {
	w := runningWorld(t, twoWorkers)
	w.edit(newWorkerImage)
	w.converge()
	w.requireCondition(rayv1.ConditionUpToDate, false, rayv1.ReasonPodsOutdated)
	w.requireMessage(rayv1.ConditionUpToDate, "RollingUpdate")
	status := w.cluster.Status
	if status.OutdatedPods != 2 || status.Head.Outdated || status.Cause != "" || len(w.events) != 1 {
		t.Errorf("got %+v and %v", status, w.events)
	}
	w.edit(workerImage("ray"))
	if w.converge(); meta.FindStatusCondition(w.cluster.Status.Conditions, rayv1.ConditionUpToDate) != nil {
		t.Error("the condition outlives the edit")
	}
}

func TestKubeRaysWorkersAreRolledOnlyForAnEditAndNeverCountAsNewOnes(t *testing.T) {
	adopted := func(t *testing.T, edits ...func(*rayv1.RayClusterSpec)) (*world, []*corev1.Pod) {
		w := runningWorld(t, groups(group("g", "replicas: 4")))
		asKubeRayLeftIt(w)
		w.edit(func(spec *rayv1.RayClusterSpec) {
			spec.UpgradeStrategy = &rayv1.RayClusterUpgradeStrategy{Type: new(rayv1.RayClusterRollingUpdate)}
			for _, edit := range edits {
				edit(spec)
			}
		})
		return w, w.workers("g")
	}
	t.Run("the strategy, and later an edit", func(t *testing.T) {
		w, old := adopted(t)
		w.converge()
		w.requireDeleted()
		w.edit(newWorkerImage)
		w.converge()
		w.requireDeleted(old...)
	})
	t.Run("a drain timeout", func(t *testing.T) {
		w, old := adopted(t, func(spec *rayv1.RayClusterSpec) {
			spec.WorkerGroupSpecs[0].DrainTimeoutSeconds = new(int32(60))
		})
		w.converge()
		w.requireDeleted(old...)
		w.requireCondition(rayv1.ConditionUpToDate, true, rayv1.ReasonAllPodsUpToDate)
	})
	t.Run("none goes until a new one has joined, also if the head is replaced", func(t *testing.T) {
		w, old := adopted(t, newWorkerImage)
		w.rest()
		w.requireDeleted()
		w.evict(w.head())
		w.converge()
		w.requireDeleted(old...)
	})
	t.Run("a revert after the head was replaced", func(t *testing.T) {
		w, _ := adopted(t, newWorkerImage)
		w.rest()
		surge := w.pending()
		w.evict(w.head())
		w.edit(workerImage("ray"))
		w.converge()
		w.requireDeleted(surge...)
	})
	t.Run("the head was replaced before the strategy was set", func(t *testing.T) {
		w, old := adopted(t, newWorkerImage)
		w.evict(w.head())
		w.reap()
		w.converge()
		w.requireDeleted(old...)
	})
}

func TestBudgetsFollowTheGroupsSizeAndGoWithTheirField(t *testing.T) {
	w := runningWorld(t, groups(group("g", "replicas: 2, disruptionBudget: {maxUnavailable: 1}")))
	w.edit(scaleTo(5))
	w.converge()
	budget, _ := w.children[childKey{"PodDisruptionBudget", "c-workers-g"}].(*policyv1.PodDisruptionBudget)
	if budget == nil || budget.Spec.MinAvailable.IntVal != 4 ||
		!slices.Equal(w.cluster.Status.DisruptionBudgets, []string{"c-workers-g"}) {
		t.Fatalf("got %+v, and %v in the status", budget, w.cluster.Status.DisruptionBudgets)
	}
	w.edit(func(spec *rayv1.RayClusterSpec) { spec.WorkerGroupSpecs[0].DisruptionBudget = nil })
	w.converge()
	if len(w.written(change.VerbDelete, "PodDisruptionBudget")) != 1 ||
		w.cluster.Status.DisruptionBudgets != nil {
		t.Errorf("wrote %v, and the status has %v", w.writes, w.cluster.Status.DisruptionBudgets)
	}
}

func TestWithoutTheRightToBudgetsAClusterStartsAndIsWarned(t *testing.T) {
	w := newWorld(t, groups(group("g", "replicas: 1, disruptionBudget: {maxUnavailable: 1}")))
	w.budgetsError = forbidden("no right")
	w.reconcile()
	status := w.cluster.Status
	if len(w.pods) != 2 || len(w.written(change.VerbCreate, "PodDisruptionBudget")) > 0 || len(status.Warnings) != 1 ||
		!strings.Contains(status.Warnings[0], "no right") {
		t.Errorf("wrote %v, with the warnings %q", w.writes, status.Warnings)
	}
}
