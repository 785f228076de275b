//go:build e2e

package e2e

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/test/harness"
)

const meshProxy = "mesh-proxy"

// injectProxies has a webhook put a container first in every pod of the namespace, as a mesh does.
// That container exits only when it finds /tmp/exit.
func (e *Env) injectProxies() {
	e.T.Helper()
	proxy := corev1.Container{
		Name: meshProxy, Image: RayImage,
		Command: []string{"sh", "-c", "trap exit TERM; until [ -e /tmp/exit ]; do sleep 0.5; done; exit 1"},
	}
	// The API server's loopback is the node's.
	listener, err := onNodeNetwork(func() (net.Listener, error) {
		return new(net.ListenConfig).Listen(e.T.Context(), "tcp", "127.0.0.1:0")
	})
	e.Must(err)
	inject := admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Patched("", webhook.JSONPatchOp{Operation: "add", Path: "/spec/containers/0", Value: proxy})
	})
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: &admission.Webhook{Handler: inject}}}
	server.StartTLS()
	e.T.Cleanup(server.Close)

	configuration := &admissionregistrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: e.Name},
		Webhooks: []admissionregistrationv1.MutatingWebhook{{
			Name: "mesh.example.com",
			ClientConfig: admissionregistrationv1.WebhookClientConfig{
				URL:      &server.URL,
				CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []admissionregistrationv1.RuleWithOperations{{
				Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create},
				Rule: admissionregistrationv1.Rule{
					APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"},
				},
			}},
			NamespaceSelector: &metav1.LabelSelector{
				MatchLabels: map[string]string{corev1.LabelMetadataName: e.Name},
			},
			SideEffects:             new(admissionregistrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}
	e.Must(dev.admin.Create(e.T.Context(), configuration))
	e.T.Cleanup(func() { e.Must(dev.admin.Delete(context.Background(), configuration)) })

	e.Eventually("the webhook to be in force", func() error {
		probe := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}
		probe.Spec.Containers = []corev1.Container{{Name: "probe", Image: RayImage}}
		err := e.Client.Create(e.T.Context(), probe, client.DryRunAll)
		if err != nil || len(probe.Spec.Containers) == 2 {
			return err
		}
		return errors.New("it is not")
	})
}

func TestJobsBehindAProxySurviveItsRestartKeepTheirTokenAndRunOnce(t *testing.T) {
	env := newJobEnv(t)
	env.injectProxies()
	env.create("job", rayv1.K8sJobMode, oneRetry, func(job *rayv1.RayJob) {
		worker := job.Spec.RayClusterSpec.HeadGroupSpec.DeepCopy()
		job.Spec.RayClusterSpec.WorkerGroupSpecs = []rayv1.WorkerGroupSpec{{
			GroupName: "workers", Replicas: new(int32(1)), Template: worker.Template,
			RayStartParams: worker.RayStartParams,
		}}
	})
	cluster := env.awaitRunning("job", 1).Status.RayClusterName
	for _, pod := range env.AwaitPods("", 3) {
		if first := pod.Spec.Containers[0].Name; first != meshProxy {
			t.Fatalf("the first container of %s is %s", pod.Name, first)
		}
	}

	for _, pod := range env.Pods(rayv1.LabelCluster + "=" + cluster) {
		_, err := env.Kubectl("exec", pod.Name, "-c", meshProxy, "--", "touch", "/tmp/exit")
		env.Must(err)
		harness.Await(env.Namespace, pod.Name, "restart its proxy", func(pod *corev1.Pod) bool {
			return raypod.ContainerStatus(pod, meshProxy).RestartCount == 1 && harness.PodReady(pod)
		})
	}
	env.Operator.Restart() // The next one has to find the token from these pods.
	env.Consistently("the job runs on", 10*time.Second, func() error {
		status := harness.Get[rayv1.RayJob](env.Namespace, "job").Status
		if status.JobStatus != rayv1.JobStatusRunning || *status.Failed != 0 {
			return fmt.Errorf("it is %s: %s", status.JobDeploymentStatus, status.Message)
		}
		return nil
	})
	code, err := env.Kubectl("exec", env.head(cluster).Name, "-c", "ray", "--",
		"curl", "-s", "-o", "/dev/null", "-w", "%{http_code}", "127.0.0.1:8265/api/jobs/")
	mode := harness.Get[rayv1.RayCluster](env.Namespace, cluster).Status.AuthMode
	if code != "401" || mode != rayv1.AuthModeToken {
		t.Errorf("without the token, Ray answers %s (%v); the cluster's authMode is %q", code, err, mode)
	}

	env.end("job", 0)
	env.expectRecord(env.expect("job", ranAndSucceeded), 0)
	env.expectLog(env.Logs("job/job"), "job has started", "job is ending", "' succeeded")
	env.Consistently("the submitter's pod is left to its proxy", 35*time.Second, func() error {
		if status := harness.Get[batchv1.Job](env.Namespace, "job").Status; status.Active != 1 || status.Failed != 0 {
			return fmt.Errorf("its Job has %+v", status)
		}
		return nil
	})
	env.Delete(harness.Get[rayv1.RayJob](env.Namespace, "job"))

	env.create("sidecar", rayv1.SidecarMode)
	env.end("sidecar", 0)
	env.expect("sidecar", ranAndSucceeded)
}
