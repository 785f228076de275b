package rayjob

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/rayjob/plan"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
)

var (
	idTaken     = outcome{State: "Failed", Reason: "SubmissionFailed", Failed: 1}
	anothersJob = map[string]string{ownerKey: "another RayJob"}
)

func nightly(spec *rayv1.RayJobSpec) { spec.JobID = "nightly" }

// submitters has each way in which a job gets to a shared cluster, but by the user's hand.
var submitters = map[string]func(*testing.T, ...option) *world{
	"HTTPMode":   func(t *testing.T, options ...option) *world { return newWorld(t, rayv1.HTTPMode, options...) },
	"K8sJobMode": func(t *testing.T, options ...option) *world { return newWorld(t, rayv1.K8sJobMode, options...) },
	"own command": func(t *testing.T, options ...option) *world {
		return newWorld(t, rayv1.K8sJobMode, append(options, ownCommand("mine"))...)
	},
}

func TestAnEarlierJobOfTheSameIDIsNeitherFollowedNorStopped(t *testing.T) {
	for name, create := range submitters {
		for _, status := range []ray.JobStatus{ray.JobPending, ray.JobRunning, ray.JobSucceeded} {
			for _, lateDashboard := range []bool{false, true} {
				t.Run(name+"/"+string(status), func(t *testing.T) {
					w := create(t, selected, nightly)
					w.whileDown(func() { w.wait(10 * time.Second) })
					w.submitForeignJob("nightly", nil).Status = status
					w.silent = lateDashboard
					w.wait(20 * time.Second)
					w.silent = false
					w.wait(20 * time.Second)
					w.expect(idTaken)
					w.expectCause("the ID nightly")
					w.deleteJob()
					w.wait(time.Minute)
				})
			}
		}
	}
}

func TestAJobThatTakesTheIDAtTheLastMomentIsNotFollowed(t *testing.T) {
	inModes(t, automaticModes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		w := newWorld(t, mode)
		w.untilState("Running")
		w.submitForeignJob(w.status().JobID, anothersJob)
		w.untilFinished()
		w.expect(idTaken)
	})
	for name, create := range submitters {
		for _, metadata := range []map[string]string{nil, anothersJob} {
			if name == "own command" && metadata == nil {
				continue // That is what its own job looks like.
			}
			w := create(t, selected, nightly)
			w.submittersHang = true
			w.until("free to submit", func() bool {
				return w.want != nil && w.want.Submit != nil ||
					len(w.submitterPods) > 0 && w.submitterPods[0].Status.Phase == "Running"
			})
			w.submitForeignJob("nightly", metadata)
			w.untilFinished()
			w.expect(idTaken)
		}
	}
}

func TestAnEndedRayJobDoesNotStopTheNextJobUnderItsID(t *testing.T) {
	for name, end := range map[string]func(*world){
		"deadline": (*world).untilFinished,
		"deletion": func(w *world) { w.slowTermination = true; w.deleteJob(); w.second() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, rayv1.K8sJobMode, selected, nightly, deadline(60))
			w.submittersHang = true
			w.wait(30 * time.Second)
			end(w)
			other := w.submitForeignJob("nightly", anothersJob)
			if w.wait(time.Minute); other.stopping || w.want != nil {
				t.Errorf("stopped = %t, watch = %+v", other.stopping, w.want)
			}
		})
	}
}

func TestAJobThatReplacesTheRecordOfThisOneIsNotFollowed(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, selected, nightly)
	w.untilRunning()
	w.whileDown(func() {
		w.wait(time.Minute)
		w.submitForeignJob("nightly", nil)
	})
	w.skipVerification = true
	w.untilFinished()
	w.expect(outcome{State: "Failed", Ray: "FAILED", Reason: "JobLost", Failed: 1, Runs: 1})
}

func TestAnInteractiveRayJobDoesNotTakeAnothersJob(t *testing.T) {
	for name, arrange := range map[string]func(*world){
		"that a RayJob submitted": func(w *world) {
			w.untilState("Waiting")
			w.submitForeignJob("nightly", anothersJob)
		},
		"that another RayJob follows": func(w *world) {
			w.untilState("Waiting")
			w.submitForeignJob("nightly", nil)
			w.jobsWithSameID = []*rayv1.RayJob{
				{Status: rayv1.RayJobStatus{JobDeploymentStatus: "Running", JobStatus: "RUNNING"}},
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, rayv1.InteractiveMode, selected)
			w.userIdle = true
			arrange(w)
			w.edit(nightly)
			w.untilFinished()
			w.expect(idTaken)
		})
	}
}

func TestAnInteractiveRayJobMayBeCreatedAfterItsJob(t *testing.T) {
	for _, meanwhile := range []ray.JobStatus{"", ray.JobSucceeded} {
		w := newWorld(t, rayv1.InteractiveMode, selected, nightly)
		w.whileDown(func() {
			w.wait(10 * time.Second)
			w.submit("nightly")
			w.result = meanwhile
			w.wait(time.Minute)
		})
		w.job.CreationTimestamp = metav1.NewTime(w.now)
		w.wait(10 * time.Second)
		w.finish(ray.JobSucceeded)
		w.expect(success)
	}
}

func TestAnInteractiveIDMayBeGivenInAdvance(t *testing.T) {
	w := newWorld(t, rayv1.InteractiveMode, selected, nightly)
	w.untilState("Running")
	w.submit("nightly")
	w.runs[0].StartTime = w.now.Add(-time.Hour) // The head's clock is wrong.
	w.finish(ray.JobSucceeded)
	w.expect(success)
}

func TestAGeneratedIDIsClaimedToo(t *testing.T) {
	a := newWorld(t, rayv1.HTTPMode, selected)
	a.pendingWorkers = 1
	a.wait(time.Minute)
	b := newWorld(t, rayv1.HTTPMode, selected, func(spec *rayv1.RayJobSpec) { spec.JobID = a.status().JobID })
	if plan.ClaimedID(a.job) != plan.ClaimedID(b.job) {
		t.Errorf("the claims %q and %q differ", plan.ClaimedID(a.job), plan.ClaimedID(b.job))
	}
}

// The job goes to Ray without an owner while the operator is being upgraded.
func TestAJobThatAnEarlierOperatorSubmittedIsStillFollowed(t *testing.T) {
	for name, head := range map[string]func(*rayv1.JobHead) *rayv1.JobHead{
		"KubeRay": func(*rayv1.JobHead) *rayv1.JobHead { return nil },
		"Remora": func(head *rayv1.JobHead) *rayv1.JobHead {
			return &rayv1.JobHead{PodUID: head.PodUID, Session: head.Session, Since: head.Since}
		},
	} {
		inModes(t, []rayv1.JobSubmissionMode{rayv1.HTTPMode, rayv1.K8sJobMode},
			func(t *testing.T, mode rayv1.JobSubmissionMode) {
				w := newWorld(t, mode, selected, nightly)
				w.untilState("Running")
				w.restartOperator()
				w.status().Head, w.submitter = head(w.status().Head), nil
				w.submit("nightly")
				w.wait(time.Minute)
				for _, pod := range w.submitterPods {
					if rayspec.FindEnv(pod.Spec.Containers[0].Env, "REMORA_METADATA_JSON") != nil {
						t.Errorf("%s: the new submitter would refuse the job", name)
					}
				}
				w.finish(ray.JobSucceeded)
				w.expect(success)
			})
	}
}

func TestARetryDoesNotTakeTheJobThatAFaultTolerantClusterHasKept(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, faultTolerant, nightly, retries(1))
	w.result = ray.JobFailed
	w.untilState("Retrying")
	w.pendingWorkers = 1
	w.wait(time.Minute)
	w.submitForeignJob("nightly", w.runs[0].Metadata)
	w.pendingWorkers = 0
	w.untilFinished()
	w.expect(outcome{State: "Failed", Reason: "SubmissionFailed", Failed: 2, Runs: 1})
}

func TestAJobWhoseStatusIsWipedFindsItsOwnJobAgain(t *testing.T) {
	for name, create := range submitters {
		t.Run(name, func(t *testing.T) {
			w := create(t, selected)
			w.untilRunning()
			w.whileDown(func() { w.job.Status = rayv1.RayJobStatus{} })
			w.wait(time.Minute)
			w.finish(ray.JobSucceeded)
			w.expect(success)
		})
	}
}
