package integration

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/test/harness"
)

var (
	recordedTime  = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)
	recordedPodIP = regexp.MustCompile(`10\.244\.\d+\.\d+`)
)

// replay is a namespace as KubeRay left it, with a fake Ray behind each running head.
type replay struct {
	*Env
	// dashboards are by cluster.
	dashboards map[string]*raytest.Dashboard
	// jobs are the recorded RayJobs.
	jobs []rayv1.RayJob
}

func replayKubeRay(env *Env) *replay {
	env.T.Helper()
	text, err := os.ReadFile(harness.Path("test/integration/testdata/kuberay-v1.7.0.yaml"))
	env.Must(err)
	objects, err := harness.Decode(withLoopbackPods(movedToNow(string(text))))
	env.Must(err)
	uids := map[types.UID]types.UID{}
	for _, object := range objects { // Owners come first.
		restore(env, object, uids)
	}

	r := &replay{Env: env, dashboards: map[string]*raytest.Dashboard{}}
	for _, head := range env.Pods(rayv1.LabelNodeType + "=" + rayv1.NodeTypeHead) {
		if head.Status.PodIP != "" {
			r.startRay(&head)
		}
	}
	var jobs rayv1.RayJobList
	env.Must(env.Client.List(env.T.Context(), &jobs))
	r.jobs = jobs.Items
	for _, job := range r.jobs {
		r.report(&job, ray.JobStatus(job.Status.JobStatus))
	}
	return r
}

// movedToNow shifts all times by whole minutes, which keeps a schedule's ticks on the minute.
func movedToNow(text string) string {
	parse := func(stamp string) time.Time {
		moment, _ := time.Parse(time.RFC3339, stamp)
		return moment
	}
	var last string
	for _, stamp := range recordedTime.FindAllString(text, -1) {
		last = max(last, stamp)
	}
	shift := time.Now().Truncate(time.Minute).Sub(parse(last).Truncate(time.Minute)) - time.Minute
	return recordedTime.ReplaceAllStringFunc(text, func(stamp string) string {
		return parse(stamp).Add(shift).Format(time.RFC3339)
	})
}

func withLoopbackPods(text string) string {
	moved := map[string]string{}
	return recordedPodIP.ReplaceAllStringFunc(text, func(ip string) string {
		if moved[ip] == "" {
			moved[ip] = NewPodIP()
		}
		return moved[ip]
	})
}

// restore creates an object with its status. It gets a new UID, which later references follow.
func restore(env *Env, object *unstructured.Unstructured, uids map[types.UID]types.UID) {
	env.T.Helper()
	recorded, status := object.GetUID(), object.Object["status"]
	text, err := json.Marshal(object)
	env.Must(err)
	for old, current := range uids {
		text = bytes.ReplaceAll(text, []byte(old), []byte(current))
	}
	env.Must(object.UnmarshalJSON(text))
	object.SetUID("")
	env.Must(env.Client.Create(env.T.Context(), object))
	uids[recorded] = object.GetUID()
	if fields, ok := status.(map[string]any); ok {
		if fields["observedGeneration"] != nil {
			fields["observedGeneration"] = object.GetGeneration()
		}
		object.Object["status"] = fields
		env.Must(env.Client.Status().Update(env.T.Context(), object))
	}
}

func (r *replay) startRay(head *corev1.Pod) {
	r.T.Helper()
	cluster := harness.Get[rayv1.RayCluster](r.Namespace, metav1.GetControllerOf(head).Name)
	options := raytest.Options{Address: head.Status.PodIP + ":8265"}
	if secret := manifest.TokenSecret(cluster); secret != nil { // The recording holds no Secret.
		options.Token = "replayed"
		secret.Data = map[string][]byte{rayv1.AuthTokenKey: []byte(options.Token)}
		r.Must(r.Client.Create(r.T.Context(), secret))
	}
	dashboard := raytest.Start(r.T, options)
	r.dashboards[cluster.Name] = dashboard
	if rayspec.ServesRayService(cluster) {
		raytest.Start(r.T, raytest.Options{Address: head.Status.PodIP + ":8000"})
		dashboard.SetApplication("greeter", ray.Application{
			Status: ray.AppRunning, Config: json.RawMessage(`{"name":"greeter","import_path":"greeter:app"}`),
		})
	}
}

// report has Ray give a job that status.
func (r *replay) report(job *rayv1.RayJob, status ray.JobStatus) {
	if status != "" {
		started := ptr.Deref(job.Status.RayJobInfo.StartTime, metav1.Now())
		r.dashboards[job.Status.RayClusterName].SetJob(job.Status.JobID,
			ray.Job{Status: status, Entrypoint: job.Spec.Entrypoint, StartTime: started.Time})
	}
}
