package ops_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/internal/user/ops"
)

const submitted = "SUCC -- Job 'id' submitted successfully"

func (f *fixture) logOptions() ops.LogOptions {
	return ops.LogOptions{
		Note:    func(text string) { f.println("note: " + text) },
		Missing: func(text string) { f.println("missing: " + text) },
	}
}

func (f *fixture) followJob() <-chan error {
	return f.start(func(ctx context.Context) error {
		job, err := f.client.FollowJob(ctx, trainRef, f, f.logOptions())
		if err == nil && !job.Status.JobDeploymentStatus.Finished() {
			return errors.New("it returned a job that has not ended")
		}
		return err
	})
}

// runJob runs the job "train" on a new cluster, where it has printed a line.
func (f *fixture) runJob(cluster, line string) *raytest.Dashboard {
	dashboard := f.startCluster(cluster)
	dashboard.SetJob("id", ray.Job{Status: ray.JobRunning})
	dashboard.AppendLog("id", line+"\n")
	f.api.Put(runningOn(cluster))
	return dashboard
}

// completeOn returns the job "train" after its only attempt.
func completeOn(cluster string) *rayv1.RayJob {
	job := runningOn(cluster)
	job.Status.JobDeploymentStatus, job.Status.JobStatus = complete, rayv1.JobStatusSucceeded
	job.Status.Attempts = []rayv1.JobAttempt{
		{Number: 1, JobID: "id", RayClusterName: cluster, JobStatus: rayv1.JobStatusSucceeded},
	}
	return job
}

// putSubmitter stores the job's submitter pod with all its output so far. Without an exit, it runs.
func (f *fixture) putSubmitter(exit *corev1.ContainerStateTerminated, lines ...string) {
	var log strings.Builder
	for i, line := range lines {
		fmt.Fprintf(&log, "2000-01-01T00:00:%02dZ %s\n", i, line)
	}
	pod := &corev1.Pod{ObjectMeta: named("train-x")}
	pod.Labels = map[string]string{batchv1.JobNameLabel: "train"}
	pod.Spec.Containers = []corev1.Container{
		{Name: "main", Env: []corev1.EnvVar{{Name: ray.EnvSubmissionID, Value: "id"}}},
	}
	state := corev1.ContainerState{Terminated: exit}
	if exit == nil {
		state.Running = &corev1.ContainerStateRunning{StartedAt: metav1.Now()}
	}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: state}}
	f.api.SetLog(pod.Name, log.String())
	f.api.Put(pod)
}

func TestFollowJobWritesEachLineOnceThroughOutagesOfRayAndTheAPIServer(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.api.Put(newJob("train", rayv1.JobDeploymentStatusInitializing))
		result := f.followJob()
		dashboard := f.runJob("dev", "one")
		f.wantLines("one")

		dashboard.SetFault(raytest.Garbage)
		dashboard.CutStreams()
		dashboard.AppendLog("id", "two\n")
		advance(time.Minute)
		f.wantLines("note: Ray cannot be reached, and is tried again: the reply is not one that Ray gives")
		f.api.Disconnect(syscall.ECONNREFUSED)
		advance(time.Minute)
		f.api.Disconnect(nil)
		dashboard.SetFault(raytest.None)
		advance(5 * time.Second)
		f.wantLines("two")

		dashboard.AppendLog("id", "three\n")
		dashboard.SetJob("id", ray.Job{Status: ray.JobSucceeded})
		f.api.Put(completeOn("dev"))
		advance(2 * time.Second)
		f.must(f.resultOf(result))
		f.wantLines("three")
	})
}

func TestFollowJobGoesOnWithTheNextAttemptWhenAHeadIsLost(t *testing.T) {
	withFixture(t, func(f *fixture) {
		first := f.runJob("first", "one")
		f.followJob()
		f.wantLines("one")

		second := f.startCluster("second")
		second.SetJob("id", ray.Job{Status: ray.JobRunning})
		second.AppendLog("id", "one again\n")
		retried := runningOn("second")
		retried.Status.Attempts = []rayv1.JobAttempt{{Number: 1, RayClusterName: "first", Reason: rayv1.ReasonHeadLost}}
		f.api.Put(retried)
		first.Restart()
		advance(2 * time.Second)
		f.wantLines(
			"missing: The end of attempt 1's log may be missing: job 'id' is no longer known to Ray: "+
				"the head has restarted, or the job was deleted; it is not submitted again",
			"note: Attempt 2, on second:",
			"one again",
		)
	})
}

// withoutWholeLogs fails each read of a log that is not a stream.
type withoutWholeLogs struct{ http.RoundTripper }

func (w withoutWholeLogs) RoundTrip(request *http.Request) (*http.Response, error) {
	if path := request.URL.Path; strings.Contains(path, "/logs") && !strings.HasSuffix(path, "/tail") {
		return nil, errors.New("the proxy is down")
	}
	return w.RoundTripper.RoundTrip(request)
}

func TestFollowJobWarnsIfItCannotReadAFinishedLogAgain(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.runJob("dev", "one").SetJob("id", ray.Job{Status: ray.JobSucceeded})
		f.api.Put(completeOn("dev"))
		head, err := f.client.Connect(f.Context(), trainRef)
		f.must(err)
		defer head.Close()
		options := f.logOptions()
		options.Ray = ray.New(ray.Options{URL: "localhost", Proxy: withoutWholeLogs{head.Transport()}})
		_, err = f.client.FollowJob(f.Context(), trainRef, f, options)
		f.must(err)
		f.wantLines("one", "missing: The end of the log may be missing: the proxy is down")
	})
}

func TestAUserWhoMayNotReachRayFollowsTheSubmittersCopy(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.runJob("dev", "from Ray")
		f.forbid("create pods/portforward")
		f.putSubmitter(nil, submitted, "one")
		result := f.followJob()
		f.wantLines("note: This is the submitter's copy of the log.", submitted, "one")

		f.api.Disconnect(syscall.ECONNREFUSED)
		advance(time.Minute)
		f.putSubmitter(&corev1.ContainerStateTerminated{}, submitted, "one", "two")
		f.api.Put(completeOn("dev"))
		f.api.Disconnect(nil)
		advance(2 * time.Second)
		f.must(f.resultOf(result))
		f.wantLines(
			"note: The output of pod train-x cannot be read, and is tried again: io: read/write on closed pipe",
			"two",
		)
	})
}

func TestTheLogOfAJobWhoseClusterIsGoneComesFromWhatIsLeft(t *testing.T) {
	const copied = "note: This is the submitter's copy of the log, as Ray's cannot be read: its cluster is gone"
	for name, c := range map[string]struct {
		submitter *corev1.ContainerStateTerminated
		logTail   string
		forbidden string
		want      []string
		wantError string
	}{
		"the submitter's copy": {
			submitter: &corev1.ContainerStateTerminated{},
			logTail:   "last\n",
			want:      []string{copied, submitted, "one"},
		},
		"the copy of a submitter that was killed": {
			submitter: &corev1.ContainerStateTerminated{ExitCode: 137},
			want: []string{
				copied, submitted, "one",
				"missing: The end of attempt 1's log may be missing: its submitter did not see the job end.",
			},
		},
		"the status": {
			logTail: "last\n",
			want:    []string{"missing: Only the last lines of attempt 1 are at hand: its cluster is gone", "last"},
		},
		"nothing": {want: []string{"missing: The log of attempt 1 is missing: its cluster is gone"}},
		"a copy that the user may not read": {
			submitter: &corev1.ContainerStateTerminated{},
			forbidden: "get pods/log",
			wantError: "read the log of rayjob/train: you may not get pods/log in the namespace team",
		},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(f *fixture) {
				job := completeOn("gone")
				job.Status.Attempts[0].LogTail = c.logTail
				f.api.Put(job)
				f.forbid(c.forbidden)
				if c.submitter != nil {
					f.putSubmitter(c.submitter, submitted, "one")
				}
				if err := f.client.JobLog(f.Context(), trainRef, f, f.logOptions()); c.wantError != "" {
					f.wantError(err, c.wantError)
				} else {
					f.must(err)
				}
				f.wantLines(c.want...)
			})
		})
	}
}
