package integration

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	historymodel "github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/harness"
)

func TestAJobWaitsForItsSecretAndPackagesAndShowsNoValue(t *testing.T) {
	t.Parallel()
	const value = "a-value-from-a-secret"
	var delivers atomic.Bool
	var asked atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var delivery historymodel.Delivery
		if r.URL.Path == historymodel.DeliverPath && json.NewDecoder(r.Body).Decode(&delivery) == nil {
			if asked.Store(delivery); !delivers.Load() {
				http.Error(w, "the store is slow", http.StatusServiceUnavailable)
				return
			}
		}
		w.WriteHeader(http.StatusNoContent)
	}))
	t.Cleanup(server.Close)
	env := NewEnv(t)
	operator := env.StartOperator("--history-server=system/history", "--history-intake-url="+server.URL)
	annotations := rayv1.AnnotationEnvSecrets + ": DATA=data/key, " +
		rayv1.AnnotationPackages + ": " + strings.Repeat("0", 64) + "/a.zip"
	env.Apply(strings.Replace(jobManifest("submissionMode: HTTPMode", "runtimeEnvYAML: 'working_dir: gcs://a.zip'"),
		"{name: train}", "{name: train, annotations: {"+annotations+"}}", 1))
	_, dashboard := startJobsHead(env)

	awaitJobCause(env, "waiting for the Secret data, which does not exist")
	env.Apply("{apiVersion: v1, kind: Secret, metadata: {name: data}, stringData: {key: " + value + "}}")
	awaitJobCause(env, "waiting for the server to upload the job's packages to Ray: the store is slow")
	if got := dashboard.Submissions(); len(got) > 0 {
		t.Fatalf("submitted before the packages: %+v", got)
	}
	delivers.Store(true)
	job := awaitJob(env, "Running", "RUNNING")
	if want := (historymodel.Delivery{Namespace: job.Namespace, Name: job.Name, UID: job.UID}); asked.Load() != want {
		t.Errorf("the server was asked for %+v", asked.Load())
	}
	want := `{"env_vars":{"DATA":"` + value + `"},"working_dir":"gcs://a.zip"}`
	if got := dashboard.Submissions(); len(got) != 1 || string(got[0].RuntimeEnv) != want {
		t.Errorf("submissions = %+v", got)
	}

	operator.Kill()
	dashboard.AppendLog(job.Status.JobID, "it is "+value+"\n")
	dashboard.SetJob(job.Status.JobID, ray.Job{Status: ray.JobFailed, Message: "cannot use " + value})
	operator.Start()
	status := awaitJob(env, "Failed", "FAILED").Status
	if status.Message != "cannot use ***" || status.Attempts[0].LogTail != "it is ***\n" {
		t.Errorf("status = %+v", status)
	}
	env.AwaitEvent("train", rayv1.ReasonAppFailed)
	events, err := env.Kubectl("get", "events", "--output=yaml")
	env.Must(err)
	stored, _ := json.Marshal(harness.Get[rayv1.RayJob](env.Namespace, "train"))
	if strings.Contains(string(stored)+events+operator.Log(), value) {
		t.Errorf("the value is in:\n%s\n%s\n%s", stored, events, operator.Log())
	}
}
