package rayjob

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/shared/ray"
)

func TestAHeadThatDiesBeforeAnythingCanHaveReachedItCostsNoAttempt(t *testing.T) {
	exitRay := func(w *world) {
		if w.job.Spec.Mode() == rayv1.SidecarMode {
			w.killRay()
			exit(w.headPod(), raypod.ContainerStatus(w.headPod(), "ray"), 1)
		}
		w.restartRay()
	}
	for name, lose := range map[string]func(*world){"Ray exits": exitRay, "the pod is deleted": (*world).loseHead} {
		inModes(t, automaticModes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
			t.Run(name+" before the dashboard has answered", func(t *testing.T) {
				w := newWorld(t, mode)
				w.silent = true
				w.untilState("Running")
				w.do(func() { lose(w) })
				w.silent = false
				w.finish(ray.JobSucceeded)
				w.expect(success)
			})
		})
		t.Run(name+" before the submitter has started", func(t *testing.T) {
			w := newWorld(t, rayv1.K8sJobMode)
			w.unschedulable = true
			w.wait(time.Minute)
			w.do(func() { lose(w) })
			w.wait(time.Minute)
			w.unschedulable = false
			w.finish(ray.JobSucceeded)
			w.expect(success)
		})
	}
}

func TestAHeadThatIsNotTheClustersOwnIsIgnored(t *testing.T) {
	for _, ready := range []corev1.ConditionStatus{"True", "False"} {
		w := newWorld(t, rayv1.HTTPMode, selected)
		orphan := w.newPod(w.cluster, &w.cluster.Spec.HeadGroupSpec.Template,
			map[string]string{rayv1.LabelCluster: "shared", rayv1.LabelNodeType: rayv1.NodeTypeHead})
		orphan.OwnerReferences = nil
		w.startPod(orphan)
		setReady(orphan, ready)
		w.pods = append(w.pods, orphan)
		w.untilRunning()
		w.do(func() { w.pods = w.pods[1:] })
		w.wait(time.Minute)
		w.finish(ray.JobSucceeded)
		w.expect(success)
	}
}

func TestAUsersCommandIsNotRunAgainOnANewHeadWhileTheOperatorIsDown(t *testing.T) {
	for name, prepare := range map[string]func(*world){
		"before the operator has seen the job": func(w *world) {
			w.until("about to submit", func() bool { return len(w.submitterPods) > 0 })
		},
		"once it has": (*world).untilRunning,
		"in a Job that an earlier operator made": func(w *world) {
			w.until("created", func() bool { return w.submitter != nil })
			w.submitter.Spec.Template.Spec.SchedulingGates = nil
			w.untilRunning()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, rayv1.K8sJobMode, ownCommand("mine"))
			prepare(w)
			w.whileDown(func() {
				w.wait(5 * time.Second)
				w.loseHead()
				w.endSubmitters(1)
				w.wait(time.Minute)
			})
			w.untilFinished()
			w.wait(time.Minute)
			status := w.status()
			if status.Reason != "HeadLost" || len(w.runs) != 1 || len(w.submitter.Status.Conditions) == 0 {
				t.Errorf("%s after %d runs; the submitter: %+v", status.Reason, len(w.runs), w.submitter.Status)
			}
		})
	}
}

func TestAUsersCommandIsStillRetriedOnTheSameHead(t *testing.T) {
	for _, result := range []ray.JobStatus{"", ray.JobSucceeded} {
		w := newWorld(t, rayv1.K8sJobMode, ownCommand("mine"))
		w.untilRunning()
		w.whileDown(func() {
			w.endSubmitters(137)
			w.result = result
			w.wait(time.Minute)
		})
		w.wait(5 * time.Second)
		w.finish(ray.JobSucceeded)
		w.expect(success)
		if !slices.ContainsFunc(w.submitterPods, exitedCleanly) {
			t.Errorf("the second pod did not run: %+v", w.submitterPods)
		}
	}
}

func TestAJobThatIsGivenItsOwnCommandBeforeItIsSubmittedFollowsThatCommandsJob(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, selected, nightly)
	w.unschedulable = true
	w.untilState("Running")
	w.edit(ownCommand("mine"))
	w.wait(10 * time.Second)
	w.unschedulable = false
	w.finish(ray.JobSucceeded)
	if w.expect(success); manifest.SubmitsFor(&w.submitter.Spec.Template.Spec) != "" {
		t.Error("the first submitter ran")
	}
}
