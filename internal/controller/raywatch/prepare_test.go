package raywatch_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/raywatch"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

const secretValue, pipPassword = "value-of-the-secret", "pip-password-1"

var storedJob = rayquery.JobWant{
	Cluster: cluster, ID: "j",
	Submit: &ray.Submission{Entrypoint: "true", RuntimeEnv: json.RawMessage(`{"working_dir":"gcs://a.zip"}`)},
	Extras: rayquery.Extras{
		Job:      history.Delivery{Namespace: "ns", Name: "owner", UID: "job"},
		Packages: "ref", RuntimeEnvSecret: "rest", EnvSecrets: "DATA=data/key",
	},
}

// storedFixture adds a server, and the Secrets of storedJob.
type storedFixture struct {
	*fixture
	secrets             sync.Map // By namespace/name, the data or an error.
	code                atomic.Int32
	uploadTime          atomic.Int64
	requests, uploading atomic.Int32
}

func withStoredFixture(t *testing.T, intakeURL string, test func(*testing.T, *storedFixture)) {
	t.Helper()
	f := &storedFixture{}
	f.code.Store(http.StatusNoContent)
	f.secrets.Store("ns/data", map[string][]byte{"key": []byte(secretValue)})
	f.secrets.Store("ns/rest", map[string][]byte{
		rayv1.RuntimeEnvSecretKey: []byte(`{"pip":["https://me:` + pipPassword + `@host/a.whl"]}`),
	})
	configure := func(options *raywatch.Options, _ *fixture) {
		options.IntakeURL, options.ReadSecret = intakeURL, f.readSecret
	}
	withIdleFixture(t, configure, func(t *testing.T, inner *fixture) {
		f.fixture = inner
		pipe, server := raytest.NewPipe(), &http.Server{Handler: f}
		f.pipes.Store("server:80", pipe)
		go func() { _ = server.Serve(pipe) }()
		t.Cleanup(func() { _ = server.Close() })
		f.start()
		test(t, f)
	})
}

func (f *storedFixture) readSecret(_ context.Context, namespace, name string) (map[string][]byte, error) {
	switch found, _ := f.secrets.Load(namespace + "/" + name); found := found.(type) {
	case map[string][]byte:
		return found, nil
	case error:
		return nil, found
	default:
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: "secrets"}, name)
	}
}

func (f *storedFixture) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.requests.Add(1)
	f.uploading.Add(1)
	defer f.uploading.Add(-1)
	var got history.Delivery
	err := json.NewDecoder(r.Body).Decode(&got)
	if err != nil || got != storedJob.Extras.Job || r.Method != http.MethodPost || r.URL.Path != history.DeliverPath {
		f.t.Errorf("the server got %s %s with %+v, %v", r.Method, r.URL, got, err)
	}
	_ = sleep.For(r.Context(), time.Duration(f.uploadTime.Load()))
	w.WriteHeader(int(f.code.Load()))
	fmt.Fprintln(w, "its own words")
}

func (f *storedFixture) wantUnsubmitted(want rayquery.Preparation) {
	f.t.Helper()
	if got := f.job(); got.Preparation != want || got.Failing() || len(f.ray.Submissions()) > 0 {
		f.t.Fatalf("got %+v and %d submissions, want %+v", got, len(f.ray.Submissions()), want)
	}
}

func TestAStoredJobIsSubmittedWithItsSecretsOnceRayHasItsPackages(t *testing.T) {
	withStoredFixture(t, "http://server", func(t *testing.T, f *storedFixture) {
		rest, _ := f.secrets.LoadAndDelete("ns/rest")
		f.code.Store(http.StatusServiceUnavailable)
		f.WatchJob(owner, storedJob)
		f.advance(10 * time.Second)
		f.wantUnsubmitted(rayquery.Preparation{Waiting: "waiting for the Secret rest, which does not exist"})

		f.secrets.Store("ns/rest", rest)
		f.advance(time.Minute)
		f.wantUnsubmitted(rayquery.Preparation{
			Waiting: "waiting for the server to upload the job's packages to Ray: its own words",
		})

		f.code.Store(http.StatusNoContent)
		f.advance(3 * time.Second)
		f.wantStatus(ray.JobRunning)
		want := `{"env_vars":{"DATA":"` + secretValue + `"},"pip":["https://me:` + pipPassword + `@host/a.whl"],` +
			`"working_dir":"gcs://a.zip"}`
		if got := f.ray.Submissions(); len(got) != 1 || string(got[0].RuntimeEnv) != want {
			t.Errorf("submitted %+v, want once with %s", got, want)
		}
		if got := f.job().Preparation; got != (rayquery.Preparation{}) {
			t.Errorf("still %+v", got)
		}
	})
}

func TestAQuickDeliveryAddsNoWait(t *testing.T) {
	withStoredFixture(t, "http://server", func(t *testing.T, f *storedFixture) {
		f.WatchJob(owner, storedJob)
		f.advance(50 * time.Millisecond)
		if f.wantStatus(ray.JobRunning); f.requests.Load() != 1 {
			t.Errorf("%d deliveries", f.requests.Load())
		}
	})
}

func TestALongDeliveryDelaysNoPollAndSubmitsNothingThatIsNoLongerWanted(t *testing.T) {
	withdrawn, stopped := storedJob, storedJob
	withdrawn.Submit, stopped.Stop = nil, true
	for name, change := range map[string]func(*storedFixture){
		"withdrawn": func(f *storedFixture) { f.WatchJob(owner, withdrawn) },
		"stopped":   func(f *storedFixture) { f.WatchJob(owner, stopped) },
		"forgotten": func(f *storedFixture) { f.ForgetJob(owner) },
		"restarted": func(f *storedFixture) { f.ray.Restart() },
	} {
		// The second moment falls between the last regular poll and the delivery's end.
		for _, moment := range []time.Duration{5 * time.Second, 60200 * time.Millisecond} {
			t.Run(fmt.Sprint(name, moment), func(t *testing.T) {
				withStoredFixture(t, "http://server", func(t *testing.T, f *storedFixture) {
					f.uploadTime.Store(int64(60500 * time.Millisecond))
					want := storedJob
					want.Session = f.ray.Session()
					f.WatchJob(owner, want)
					f.advance(moment - 100*time.Millisecond)
					want.After = time.Now()
					f.WatchJob(owner, want)
					if f.advance(100 * time.Millisecond); !f.job().AnsweredSince(want.After) {
						t.Error("a fresh poll waits for the delivery")
					}
					f.wantUnsubmitted(rayquery.Preparation{
						Waiting: "waiting for the server to upload the job's packages to Ray",
					})
					change(f)
					if f.advance(2 * time.Second); f.uploading.Load() != 0 {
						t.Error("the delivery goes on")
					}
					f.advance(10 * time.Minute)
					f.wantUnsubmitted(rayquery.Preparation{})
				})
			})
		}
	}
}

func TestAPreparationThatCannotEndIsGivenUp(t *testing.T) {
	const server, gaveUp = "http://server", "gave up after 5m0s of waiting for "
	for _, c := range []struct {
		url     string
		spoil   func(*storedFixture)
		after   time.Duration
		failure string
	}{
		{"", func(*storedFixture) {}, 0,
			"the job's packages are in a server's store, but the operator has no --history-server"},
		{server, func(f *storedFixture) { f.code.Store(http.StatusGone) }, 0, "its own words"},
		{server, func(f *storedFixture) { f.secrets.Delete("ns/data") }, 30 * time.Second,
			"the Secret data does not exist"},
		{server, func(f *storedFixture) { f.secrets.Store("ns/data", map[string][]byte{}) }, 30 * time.Second,
			"the Secret data has no key key"},
		{server, func(f *storedFixture) { f.secrets.Store("ns/data", errors.New("too busy")) }, 5 * time.Minute,
			gaveUp + "the Secret data: too busy"},
		{server, func(f *storedFixture) { f.pipes.Delete("server:80") }, 5 * time.Minute,
			gaveUp + "the server, which has the job's packages: nothing listens at server:80"},
		{server, func(f *storedFixture) { f.uploadTime.Store(int64(time.Hour)) }, 5 * time.Minute,
			gaveUp + "the server to upload the job's packages to Ray"},
	} {
		withStoredFixture(t, c.url, func(t *testing.T, f *storedFixture) {
			c.spoil(f)
			f.WatchJob(owner, storedJob)
			if f.advance(c.after - time.Second); c.after > 0 && f.job().Preparation.Failure != "" {
				t.Errorf("too early: %+v", f.job().Preparation)
			}
			want := rayquery.Preparation{Failure: c.failure, Final: !strings.HasPrefix(c.failure, gaveUp)}
			f.advance(4 * time.Second)
			f.wantUnsubmitted(want)

			// The reconciler withdraws the submission, and may then fail to store the status.
			f.WatchJob(owner, watching)
			f.advance(time.Second)
			f.WatchJob(owner, storedJob)
			f.advance(time.Second)
			f.wantUnsubmitted(want)
		})
	}
}

func TestNoValueOfASecretIsInAnAnswer(t *testing.T) {
	const quoted, masked = "bad " + secretValue + " and " + pipPassword + " here", "bad *** and *** here"
	withStoredFixture(t, "http://server", func(t *testing.T, f *storedFixture) {
		f.ray.Reject(quoted)
		f.WatchJob(owner, storedJob)
		if f.advance(time.Second); f.job().Rejection != "HTTP 400: "+masked {
			t.Errorf("rejected with %q", f.job().Rejection)
		}
	})
	const withheld = "Ray's message is left out: it may quote a Secret of the job's that can no longer be read"
	for name, c := range map[string]struct {
		submits, deleted bool
		message, log     string
	}{
		"submitted by this watcher":   {true, true, masked, masked + "\n"},
		"submitted by another":        {false, false, masked, masked + "\n"},
		"the Secret is deleted since": {false, true, withheld, ""},
	} {
		withStoredFixture(t, "http://server", func(t *testing.T, f *storedFixture) {
			want := storedJob
			if c.submits {
				f.WatchJob(owner, want)
				f.advance(time.Second)
			}
			if c.deleted {
				f.secrets.Delete("ns/data")
			}
			f.ray.SetJob("j", ray.Job{Status: ray.JobFailed, Message: quoted, DriverNode: "node"})
			f.ray.AppendLog("j", quoted+"\n")
			want.Submit, want.LogLines = nil, 5
			f.WatchJob(owner, want)
			if f.advance(time.Second); f.job().Job.Message != c.message || f.job().Log != c.log || !f.job().LogDone {
				t.Errorf("%s: got %+v with %+v", name, f.job(), f.job().Job)
			}
		})
	}
}

func TestAYoungJobIsPolledQuicklyAndAnOldOneIsNot(t *testing.T) {
	withFixture(t, func(_ *testing.T, f *fixture) {
		want := submitting
		want.YoungSince = time.Now().Add(-time.Hour) // Its youth begins anew with the submission.
		f.WatchJob(owner, want)
		f.advance(0)
		for _, stage := range []struct{ seconds, polls int }{{5, 50}, {5, 25}, {10, 20}, {60, 60}} {
			before := f.ray.Requests("")
			f.advance(time.Duration(stage.seconds) * time.Second)
			f.wantRequests("", before+stage.polls)
		}

		f.ForgetJob(owner) // As after a restart of the operator.
		f.WatchJob(owner, want)
		f.advance(0)
		before := f.ray.Requests("")
		f.advance(5 * time.Second)
		f.wantRequests("", before+5)
	})
}
