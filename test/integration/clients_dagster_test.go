package integration

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/test/harness"
)

// dagsterCluster has the shape of dagster-ray's defaults: no ports or resources, options for an
// autoscaler that is off, an empty group, and in the head a field that no CRD has.
const dagsterCluster = `{enableInTreeAutoscaling: false,
  autoscalerOptions: {upscalingMode: Default, idleTimeoutSeconds: 60, env: [], envFrom: [],
    resources: {limits: {cpu: 50m, memory: 0.1Gi}}},
  headGroupSpec: {serviceType: ClusterIP, rayStartParams: {}, metadata: {labels: {}},
    template: ` + dagsterTemplate + `},
  workerGroupSpecs: [{groupName: workers, replicas: 0, minReplicas: 0, maxReplicas: 1, rayStartParams: {},
    template: ` + dagsterTemplate + `}]}`

const dagsterTemplate = `{spec: {imagePullSecrets: [], affinity: {}, tolerations: [], nodeSelector: {},
  volumes: [{name: ray-logs, emptyDir: {}}],
  containers: [{name: main, image: code, env: [], volumeMounts: [{name: ray-logs, mountPath: /tmp/ray}]}]}}`

// driverID is how Ray names a job that came through Ray Client, and was never submitted.
const driverID = "02000000"

func dagsterJob(fields string) string {
	return rayObject("RayJob", "step", `{submissionMode: InteractiveMode, activeDeadlineSeconds: 86400,
  shutdownAfterJobFinishes: true, ttlSecondsAfterFinished: 300, rayClusterSpec: `+dagsterCluster+`, `+fields+`}`)
}

// wantDagsterReady reads a cluster as dagster-ray does before it connects.
func wantDagsterReady(cluster clientView, head *corev1.Pod) {
	cluster.env.T.Helper()
	cluster.want(cluster.await("status.state", "ready"), map[string]string{
		"status.endpoints.dashboard": "8265", "status.endpoints.client": "10001",
		"status.head.serviceName": cluster.name + "-head-svc", "status.head.podName": head.Name,
	})
	cluster.env.wantHeadService(cluster.name+"-head-svc", head, 6379, 8265, 10001)
}

func TestDagsterFindsItsClusterAndSharesIt(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	cluster := env.createAsClient(rayObject("RayCluster", `run, annotations: {dagster/lock-first: "{}"}`,
		dagsterCluster))
	// If the cluster is late, dagster-ray prints the log of this pod.
	cluster.await("status.head.podName", env.AwaitPods("ray.io/node-type=head", 1)[0].Name)
	head, _ := env.startCluster("run", 0)
	wantDagsterReady(cluster, head)

	// Steps that share a cluster keep their locks in its annotations.
	cluster.patch(types.JSONPatchType,
		`[{"op": "add", "path": "/metadata/annotations/dagster~1lock-second", "value": "{}"}]`)
	requireNoWrites(env, "pods,services")
	wantDagsterReady(cluster, head)
	env.Delete(cluster.object())
	env.AwaitPods("", 0)
}

// startDriversHead serves a dashboard that has one job, of the type DRIVER, until disconnected is set.
func startDriversHead(env *Env, disconnected *atomic.Bool) *corev1.Pod {
	head := env.RunPod(env.AwaitPods("ray.io/node-type=head", 1)[0].Name)
	dashboard, started := raytest.Start(env.T, raytest.Options{}), time.Now()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		driver := map[string]any{
			"type": "DRIVER", "job_id": driverID, "submission_id": nil, "status": "RUNNING", "entrypoint": "",
			"message":    nil,
			"start_time": started.UnixMilli(), "end_time": 0, "metadata": map[string]string{}, "driver_node_id": nil,
		}
		if disconnected.Load() {
			driver["status"], driver["end_time"] = "SUCCEEDED", started.Add(time.Second).UnixMilli()
		}
		w.Header().Set("Content-Type", "application/json")
		switch path := "/api/jobs/" + driverID; {
		case r.URL.Path == "/api/jobs/":
			_ = json.NewEncoder(w).Encode([]any{driver})
		case r.URL.Path == path:
			_ = json.NewEncoder(w).Encode(driver)
		case strings.HasPrefix(r.URL.Path, path):
			http.Error(w, "Only for submission type jobs", http.StatusBadRequest) // Its log, or a stop.
		default:
			dashboard.ServeHTTP(w, r)
		}
	}))
	env.Must(server.Listener.Close())
	var err error
	server.Listener, err = (&net.ListenConfig{}).Listen(env.T.Context(), "tcp", head.Status.PodIP+":8265")
	env.Must(err)
	server.Start()
	env.T.Cleanup(server.Close)
	return env.ReadyPod(head.Name)
}

// startDagsterStep connects to an interactive job's cluster, and binds the job to that driver.
func startDagsterStep(t *testing.T, disconnected *atomic.Bool) clientView {
	env := NewEnv(t)
	env.StartOperator()
	job := env.createAsClient(dagsterJob("backoffLimit: 0"))
	head := startDriversHead(env, disconnected)
	job.await("status.jobDeploymentStatus", "Waiting")
	wantDagsterReady(clientView{env, rayv1.KindRayCluster, job.text("status.rayClusterName")}, head)

	job.patch(types.JSONPatchType, fmt.Sprintf(`[{"op": "replace", "path": "/spec/jobId", "value": %q}]`, driverID))
	job.want(job.await("status.jobStatus", "RUNNING"), map[string]string{
		"status.jobDeploymentStatus": "Running", "status.jobId": driverID, "status.rayJobInfo.endTime": "",
	})
	return job
}

func TestDagsterBindsAnInteractiveJobToItsDriver(t *testing.T) {
	t.Parallel()
	var disconnected atomic.Bool
	job := startDagsterStep(t, &disconnected)
	disconnected.Store(true)
	job.want(job.await("status.jobDeploymentStatus", "Complete"), map[string]string{"status.jobStatus": "SUCCEEDED"})
}

func TestDagsterDeletesAJobWhoseDriverRayCannotStop(t *testing.T) {
	t.Parallel()
	job := startDagsterStep(t, new(atomic.Bool))
	job.env.Delete(job.object())
	harness.AwaitGone[rayv1.RayJob](job.env.Namespace, job.name)
	job.env.AwaitPods("", 0)
}

func TestDagsterReadsWhyAJobNeverBecameReady(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ fields, state, reason, message string }{
		{`runtimeEnvYAML: "[broken"`, "ValidationFailed", "ValidationFailed", "runtimeEnvYAML"},
		{"preRunningDeadlineSeconds: 1", "Failed", "PreRunningDeadlineExceeded", "preRunningDeadlineSeconds"},
	} {
		t.Run(test.reason, func(t *testing.T) {
			t.Parallel()
			env := NewEnv(t)
			env.StartOperator()
			job := env.createAsClient(dagsterJob(test.fields))
			job.want(job.await("status.jobDeploymentStatus", test.state),
				map[string]string{"status.reason": test.reason})
			if message := job.text("status.message"); !strings.Contains(message, test.message) {
				t.Errorf("message = %q", message)
			}
		})
	}
}
