package rayjob

import (
	"flag"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/fixture"
)

func TestMain(m *testing.M) {
	fixture.SeedProperties(20260301)
	if err := flag.Set("rapid.checks", "200"); err != nil {
		panic(err)
	}
	m.Run()
}

func anyWorld(t *rapid.T) *world {
	mode := rapid.SampledFrom(modes).Draw(t, "mode")
	var options []option
	maybe := func(name string, allowed bool, o option) bool {
		chosen := allowed && rapid.Bool().Draw(t, name)
		if chosen {
			options = append(options, o)
		}
		return chosen
	}
	maybe("fault tolerant", true, faultTolerant)
	shared := maybe("selected", mode != rayv1.SidecarMode, selected)
	fromPool := maybe("pooled", !shared && mode != rayv1.SidecarMode, pooled)
	maybe("retries", !shared && mode != rayv1.InteractiveMode, retries(2))
	maybe("deadline", true, deadline(40))
	maybe("shutdown", true, shutdown)
	maybe("our submitter as the command", mode == rayv1.K8sJobMode, ownCommand("/submitter"))
	maybe("a command of the user's", mode == rayv1.K8sJobMode, ownCommand("mine"))
	maybe("fixed ID", mode != rayv1.InteractiveMode, func(spec *rayv1.RayJobSpec) { spec.JobID = "fixed" })
	maybe("one worker is enough", !fromPool,
		func(spec *rayv1.RayJobSpec) { spec.MinReadyWorkers = new(int32(1)) })
	w := newWorld(t, mode, options...)
	w.proxied = rapid.Bool().Draw(t, "a proxy comes first in every pod")
	w.driverOnWorker = rapid.Bool().Draw(t, "driver on a worker")
	return w
}

// steps are everything that can happen next, each in any order with the others.
func (w *world) steps(t *rapid.T) map[string]func() {
	steps := map[string]func(){
		"the garbage collector acts":  w.collectGarbage,
		"the cluster controller acts": w.runClusterController,
		"the pool acts":               w.runPool,
		"the Job controller acts":     w.runJobController,
		"the submitters act":          w.runSubmitters,
		"the user acts":               w.runUser,
		"Ray acts":                    w.runRay,
		"the watcher polls":           w.poll,
		"a reconcile":                 w.reconcile,
		"the script ends": func() {
			w.result = rapid.SampledFrom([]ray.JobStatus{ray.JobSucceeded, ray.JobFailed, ray.JobStopped}).Draw(t,
				"result")
		},

		"the operator dies in a reconcile": func() { w.dieAfter(rapid.IntRange(0, 3).Draw(t, "after")) },
		"the operator is down": func() {
			w.whileDown(func() { w.wait(time.Duration(rapid.IntRange(1, 60).Draw(t, "seconds")) * time.Second) })
		},
		"writes are refused": func() {
			w.refuse = func(change.Write) bool { return true }
			w.reconcile()
			w.refuse = nil
		},
		"the head is lost":             w.loseHead,
		"Ray restarts":                 w.restartRay,
		"the dashboard comes or goes":  func() { w.silent = !w.silent },
		"the submitter is evicted":     func() { w.endSubmitters(137) },
		"the submitter exits early":    func() { w.endSubmitters(0) },
		"the submitter Job is deleted": func() { w.submitter = nil },
		"the small image is missing":   func() { w.unpullable = "small" },
		"termination slows or resumes": func() { w.slowTermination = !w.slowTermination },
	}
	steps["the user stops it"] = w.requestStop
	steps["a proxy restarts"] = w.restartProxies
	steps["the entrypoint is edited"] = func() { w.edit(func(spec *rayv1.RayJobSpec) { spec.Entrypoint += " again" }) }
	if w.job.Spec.Mode() != rayv1.InteractiveMode {
		steps["someone else takes the ID"] = func() {
			if id := w.status().JobID; id != "" && w.session != "" && w.jobs[id] == nil {
				w.submitForeignJob(id, anothersJob)
			}
		}
	}
	if spec := &w.job.Spec; !spec.SelectsCluster() {
		steps["the cluster's spec is edited"] = func() {
			w.edit(func(spec *rayv1.RayJobSpec) {
				if spec.Pool() != "" {
					spec.ClusterSelector = map[string]string{rayv1.LabelPool: spec.Pool() + "1"}
				} else {
					spec.RayClusterSpec.RayVersion += "1"
				}
			})
		}
		steps["the cluster is deleted"] = func() { w.cluster = nil }
		if spec.Suspendable() {
			steps["a queue preempts or admits"] = func() {
				w.edit(func(spec *rayv1.RayJobSpec) { spec.Suspend = !spec.Suspend })
			}
		}
	}
	return steps
}

// The world itself fails the test on a second run, on attempts that overlap, and on a status that
// contradicts Ray.
func TestThroughAnyFaultsAJobRunsOncePerAttemptFollowsRayAndEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := anyWorld(t)
		steps := w.steps(t)
		names := slices.Sorted(maps.Keys(steps))
		for range rapid.IntRange(1, 12).Draw(t, "bursts") {
			w.wait(time.Duration(rapid.IntRange(0, 6).Draw(t, "calm seconds")) * time.Second)
			for _, name := range rapid.SliceOfN(rapid.SampledFrom(names), 1, 8).Draw(t, "steps") {
				w.now = w.now.Add(100 * time.Millisecond)
				w.do(steps[name])
			}
		}

		w.silent, w.slowTermination, w.result = false, false, ray.JobSucceeded
		if w.job.Spec.Suspend {
			w.edit(func(spec *rayv1.RayJobSpec) { spec.Suspend = false })
		}
		w.untilFinished()
		w.until("at rest", func() bool {
			running := slices.ContainsFunc(w.submitterPods, func(pod *corev1.Pod) bool { return exitOf(pod) == nil })
			submitterEnded := w.submitter == nil || len(w.submitter.Status.Conditions) > 0 || w.proxied && !running
			return w.want == nil && w.wakeAt.IsZero() && !w.woken && submitterEnded
		})

		status, spec := w.status(), &w.job.Spec
		if spec.BackoffLimit == nil && *status.Failed > 1 || *status.Failed > 3 {
			t.Fatalf("%d attempts failed", *status.Failed)
		}
		if attempts := status.Attempts[len(status.Attempts)-1].Number; len(w.runs) > int(attempts) {
			t.Fatalf("%d runs in %d attempts", len(w.runs), attempts)
		}
		if spec.ShutsDown() && !spec.SelectsCluster() && w.cluster != nil {
			t.Fatalf("the cluster outlives the job: %+v", status)
		}
		// In InteractiveMode the user may have submitted a job whose ID never came in time.
		stopDue := (status.Reason == rayv1.ReasonDeadlineExceeded || status.JobStatus == rayv1.JobStatusStopped) &&
			spec.Mode() != rayv1.InteractiveMode && w.cluster != nil
		job := w.jobs[status.JobID]
		if stopDue && job != nil && !job.foreign && !job.Status.Terminal() && !job.dead && !job.stopping {
			t.Fatalf("the job goes on after its deadline or its stop: %+v", status)
		}
	})
}
