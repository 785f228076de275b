package integration

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/harness"
)

var jobUpdates = admissionregistrationv1.RuleWithOperations{
	Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Update},
	Rule: admissionregistrationv1.Rule{
		APIGroups: []string{"ray.io"}, APIVersions: []string{"v1"}, Resources: []string{"rayjobs"},
	},
}

func awaitCheckpoint(env *Env, other string) {
	env.T.Helper()
	harness.Await(env.Namespace, "train", "have a new checkpoint", func(job *rayv1.RayJob) bool {
		return job.Annotations[rayv1.AnnotationCheckpoint] != other
	})
}

func TestCheckpointThatAWebhookFailsHoldsUpNoResult(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(jobManifest("submissionMode: HTTPMode", "jobId: id"))
	_, dashboard := startJobsHead(env)
	running := awaitJob(env, "Running", "RUNNING")

	var mended atomic.Bool
	env.serveWebhook(jobUpdates, func(admission.Request) admission.Response {
		if mended.Load() {
			return admission.Allowed("")
		}
		return admission.Errored(http.StatusInternalServerError, errors.New("it is down"))
	})
	job, _ := dashboard.Job("id")
	job.Status = ray.JobSucceeded
	dashboard.SetJob("id", job)
	awaitJob(env, "Complete", "SUCCEEDED")
	mended.Store(true)
	awaitCheckpoint(env, running.Annotations[rayv1.AnnotationCheckpoint])
}

func TestCheckpointThatAWebhookDropsIsBackedOff(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	var writes atomic.Int64
	var mended atomic.Bool
	env.serveWebhook(jobUpdates, func(request admission.Request) admission.Response {
		var job unstructured.Unstructured
		if mended.Load() || job.UnmarshalJSON(request.Object.Raw) != nil {
			return admission.Allowed("")
		}
		job.SetAnnotations(map[string]string{"policy.example/seen": strconv.FormatInt(writes.Add(1), 10)})
		mutated, _ := job.MarshalJSON() // It came from JSON.
		return admission.PatchResponseFromRaw(request.Object.Raw, mutated)
	})
	env.StartOperator()
	env.Apply(jobManifest("submissionMode: HTTPMode"))
	startJobsHead(env)
	awaitJob(env, "Running", "RUNNING")
	requireSlowGrowth(env, "writes of the RayJob", writes.Load)
	env.AwaitEvent("train", "WriteNotTaken")
	mended.Store(true)
	awaitCheckpoint(env, "")
}

func TestCheckpointCountsInACopyUnlessKubectlReplacedTheJob(t *testing.T) {
	t.Parallel()
	for verb, state := range map[string]rayv1.JobDeploymentStatus{"create": "Failed", "replace": "Initializing"} {
		t.Run(verb, func(t *testing.T) {
			t.Parallel()
			env := NewEnv(t)
			env.StartOperator()
			applyJobOn(env, "missing", "train", "preRunningDeadlineSeconds: 1")
			awaitJob(env, "Failed", "")
			before := harness.Get[rayv1.RayJob](env.Namespace, "train").Annotations[rayv1.AnnotationCheckpoint]
			env.Must(patchTrain(env, `{"preRunningDeadlineSeconds": 3600}`))
			awaitCheckpoint(env, before)

			text, err := env.Kubectl("get", "rayjob", "train", "--output=yaml")
			env.Must(err)
			path := filepath.Join(t.TempDir(), "train.yaml")
			env.Must(os.WriteFile(path, []byte(text), 0o600))
			command := []string{verb, "--filename", path, "--force"}
			if verb == "create" {
				env.Delete(harness.Get[rayv1.RayJob](env.Namespace, "train"))
				harness.AwaitGone[rayv1.RayJob](env.Namespace, "train")
				command = command[:3]
			}
			_, err = env.Kubectl(command...)
			env.Must(err)
			awaitJob(env, state, "")
		})
	}
}
