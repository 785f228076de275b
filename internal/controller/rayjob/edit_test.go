package rayjob

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// builtIn has an edit of each field that an attempt is made from.
var builtIn = map[string]option{
	"clusterSelector":      selected,
	"submissionMode":       func(spec *rayv1.RayJobSpec) { spec.SubmissionMode = rayv1.HTTPMode },
	"rayClusterSpec":       newImage,
	"jobId":                nightly,
	"entrypoint":           newEntrypoint,
	"runtimeEnvYAML":       func(spec *rayv1.RayJobSpec) { spec.RuntimeEnvYAML = "pip: [a]" },
	"metadata":             func(spec *rayv1.RayJobSpec) { spec.Metadata = map[string]string{"a": "b"} },
	"entrypointNumCpus":    func(spec *rayv1.RayJobSpec) { spec.EntrypointNumCpus = 1 },
	"entrypointNumGpus":    func(spec *rayv1.RayJobSpec) { spec.EntrypointNumGpus = 1 },
	"entrypointResources":  func(spec *rayv1.RayJobSpec) { spec.EntrypointResources = `{"a": 1}` },
	"submitterPodTemplate": ownCommand("mine"),
	"submitterConfig":      noSecondPod,
}

func newEntrypoint(spec *rayv1.RayJobSpec) { spec.Entrypoint = "python mended.py" }

func newImage(spec *rayv1.RayJobSpec) {
	spec.RayClusterSpec.HeadGroupSpec.Template.Spec.Containers[0].Image = "ray:2"
}

func (w *world) ignoredEdit() string {
	if condition := meta.FindStatusCondition(w.status().Conditions, "EditIgnored"); condition != nil {
		return condition.Message
	}
	return ""
}

// waitingForWorkers returns a world whose job cannot start until pendingWorkers is zero.
func waitingForWorkers(t *testing.T, mode rayv1.JobSubmissionMode, options ...option) *world {
	w := newWorld(t, mode, options...)
	w.pendingWorkers = 1
	w.wait(time.Minute)
	return w
}

func (w *world) expectSuccessAfterEdit() {
	w.t.Helper()
	w.pendingWorkers = 0
	w.finish(ray.JobSucceeded)
	w.expect(success)
	if ignored := w.ignoredEdit(); ignored != "" {
		w.t.Fatalf("%s", ignored)
	}
}

func TestEveryFieldOfTheSpecHasARuleForEdits(t *testing.T) {
	readOnEveryPass := []string{
		"activeDeadlineSeconds", "preRunningDeadlineSeconds", "backoffLimit", "minReadyWorkers", "deletionStrategy",
		"ttlSecondsAfterFinished", "shutdownAfterJobFinishes", "suspend",
	}
	known := slices.Concat(readOnEveryPass, slices.Collect(maps.Keys(builtIn)), []string{"managedBy"})
	for field := range reflect.TypeFor[rayv1.RayJobSpec]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !slices.Contains(known, name) {
			t.Errorf("nothing says what an edit of spec.%s does", name)
		}
	}
}

func TestAnEditOfTheSelectorMovesAJobThatWaits(t *testing.T) {
	inModes(t, []rayv1.JobSubmissionMode{rayv1.HTTPMode, rayv1.K8sJobMode, rayv1.InteractiveMode},
		func(t *testing.T, mode rayv1.JobSubmissionMode) {
			w := newWorld(t, mode, selected)
			if w.userIdle = true; mode != rayv1.InteractiveMode {
				w.pendingWorkers = 1
			}
			w.wait(time.Minute)
			w.edit(func(spec *rayv1.RayJobSpec) { spec.ClusterSelector[rayv1.LabelCluster] = "dev" })
			w.pendingWorkers, w.userIdle = 0, false
			w.reconcile()
			w.wait(time.Minute)
			w.expect(outcome{State: "Initializing"})
			w.expectCause("RayCluster dev does not exist")

			w.do(func() {
				w.cluster = &rayv1.RayCluster{
					ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "dev", UID: w.uid()}, Spec: w.cluster.Spec,
				}
			})
			w.expectSuccessAfterEdit()
			if w.runs[0].cluster != string(w.cluster.UID) {
				t.Error("the job ran on the old cluster")
			}
		})
}

func TestAnEditBeforeTheSubmissionIsWhatRuns(t *testing.T) {
	inModes(t, automaticModes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		for _, test := range []struct {
			edit       option
			newCluster bool
			applied    func(*world) bool
		}{
			{
				newEntrypoint, mode == rayv1.SidecarMode,
				func(w *world) bool { return w.runs[0].Entrypoint == "python mended.py" },
			},
			{nightly, mode == rayv1.SidecarMode, func(w *world) bool { return w.jobs["nightly"] != nil }},
			{newImage, true, func(w *world) bool { return w.headPod().Spec.Containers[0].Image == "ray:2" }},
			{deadline(3600), false, func(*world) bool { return true }},
		} {
			w := waitingForWorkers(t, mode)
			cluster := w.cluster.UID
			w.edit(test.edit)
			w.expectSuccessAfterEdit()
			if !test.applied(w) || (w.cluster.UID != cluster) != test.newCluster {
				t.Errorf("applied = %t, new cluster = %t, spec = %+v", test.applied(w), w.cluster.UID != cluster,
					w.job.Spec)
			}
		}
	})
}

func TestAnEditOfTheModeAppliesBeforeTheSubmission(t *testing.T) {
	inModes(t, modes, func(t *testing.T, from rayv1.JobSubmissionMode) {
		for _, to := range modes {
			w := waitingForWorkers(t, from)
			w.edit(func(spec *rayv1.RayJobSpec) { spec.SubmissionMode = to })
			w.expectSuccessAfterEdit()
			if w.cluster.Labels[rayv1.LabelSubmissionMode] != string(to) ||
				(w.submitter != nil) != (to == rayv1.K8sJobMode) {
				t.Errorf("to %s: labels %v, submitter %v", to, w.cluster.Labels, w.submitter)
			}
		}
	})
}

func TestAJobThatTurnsToASharedClusterGivesUpItsOwn(t *testing.T) {
	w := waitingForWorkers(t, rayv1.K8sJobMode)
	w.edit(selected)
	w.wait(time.Minute)
	w.expectCause("RayCluster shared does not exist")
	if w.cluster != nil || w.submitter != nil {
		t.Errorf("left behind: %v, %v", w.cluster, w.submitter)
	}
}

func TestASubmitterThatCannotStartCanBeFixed(t *testing.T) {
	for _, command := range [][]string{nil, {"mine"}} {
		image := func(image string) option {
			return func(spec *rayv1.RayJobSpec) {
				spec.SubmitterPodTemplate = &corev1.PodTemplateSpec{Spec: corev1.PodSpec{
					Containers: []corev1.Container{{Name: "mine", Image: image, Command: command}},
				}}
			}
		}
		w := newWorld(t, rayv1.K8sJobMode, image("typo"))
		w.unpullable = "typo"
		w.wait(time.Minute)
		w.expect(outcome{State: "Running"})
		w.edit(image("right"))
		w.expectSuccessAfterEdit()
	}
}

func TestAnEditThatComesTooLateIsNamed(t *testing.T) {
	for field, edit := range builtIn {
		for _, finished := range []bool{false, true} {
			w := newWorld(t, rayv1.K8sJobMode)
			if w.untilRunning(); finished {
				w.finish(ray.JobSucceeded)
			}
			before := w.job.Spec.DeepCopy()
			w.edit(edit)
			w.wait(time.Minute)
			if !strings.Contains(w.ignoredEdit(), "spec."+field) || !slices.Equal(w.events, []string{"EditIgnored"}) {
				t.Errorf("%s, finished %t: condition %q, events %v", field, finished, w.ignoredEdit(), w.events)
			}
			w.edit(func(spec *rayv1.RayJobSpec) { *spec = *before })
			w.second()
			w.expectSuccessAfterEdit()
		}
	}
}

func TestALateEditAppliesToTheRetry(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, retries(1))
	w.untilRunning()
	w.edit(newEntrypoint)
	w.second()
	w.do(w.loseHead)
	w.finish(ray.JobSucceeded)
	if w.runs[1].Entrypoint != "python mended.py" || w.ignoredEdit() != "" {
		t.Errorf("the retry ran %q; condition %q", w.runs[1].Entrypoint, w.ignoredEdit())
	}
}

func TestAClusterThatTheUserMayHaveSubmittedToIsNotReplaced(t *testing.T) {
	w := newWorld(t, rayv1.InteractiveMode)
	w.userIdle = true
	w.untilState("Waiting")
	cluster := w.cluster.UID
	w.edit(newImage)
	if w.wait(time.Minute); w.cluster.UID != cluster || !strings.Contains(w.ignoredEdit(), "spec.rayClusterSpec") {
		t.Errorf("cluster %s, was %s; condition %q", w.cluster.UID, cluster, w.ignoredEdit())
	}
}
