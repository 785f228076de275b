//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

func withoutAuthOptions(job *rayv1.RayJob) { job.Spec.RayClusterSpec.AuthOptions = nil }

// awaitClosed waits for the condition Closed to have a reason.
func (e *Env) awaitClosed(name, reason string) {
	e.T.Helper()
	harness.Await(e.Namespace, name, "report "+reason, func(cluster *rayv1.RayCluster) bool {
		closed := meta.FindStatusCondition(cluster.Status.Conditions, rayv1.ConditionClosed)
		return closed != nil && closed.Reason == reason
	})
}

const foreignPodName = "foreign"

// A foreignPod is a pod in another namespace.
type foreignPod struct{ *Env }

func newForeignPod(t *testing.T) foreignPod {
	t.Helper()
	s := foreignPod{NewEnv(t)}
	s.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: ` + foreignPodName + `},
  spec: {terminationGracePeriodSeconds: 1,
  containers: [{name: shell, image: "` + RayImage + `", command: [sleep, "3600"]}]}}`)
	harness.Await(s.Namespace, foreignPodName, "be ready", harness.PodReady)
	return s
}

func (s foreignPod) expectCode(address, path, want string, curlArgs ...string) {
	s.T.Helper()
	curl := []string{"curl", "-sS", "-m", "20", "-o", "/dev/null", "-w", "%{http_code}", address + path}
	if got, err := s.Exec(foreignPodName, slices.Concat(curl, curlArgs)...); got != want {
		s.T.Errorf("%s%s answered a foreign pod with %q (%v), want %s", address, path, got, err, want)
	}
}

// expectClosed checks that a foreign pod is refused. For a Ray without tokens it checks the policy, which the
// development cluster does not enforce.
func (s foreignPod) expectClosed(env *Env, cluster string) {
	s.T.Helper()
	if !rayHasTokens {
		env.awaitClosed(cluster, rayv1.ReasonRayTooOld)
		harness.AwaitExists[networkingv1.NetworkPolicy](env.Namespace, cluster+"-control-ports")
		return
	}
	env.awaitClosed(cluster, rayv1.ReasonTokenRequired)
	s.expectCode(env.ServiceAddress(cluster+"-head-svc", 8265), "/api/jobs/", "401", "--json", `{"entrypoint": "true"}`)
	harness.AwaitGone[networkingv1.NetworkPolicy](env.Namespace, cluster+"-control-ports")
}

func TestEachRayClosesEachKindWithNoSetting(t *testing.T) {
	env, outsider := newJobEnv(t), newForeignPod(t)
	env.step("a cluster that may never get ready", func(e jobEnv) {
		spec := e.headOnly()
		spec.AuthOptions, spec.RayVersion = nil, newestRay // The oldest Ray fails the probe that goes with this.
		e.createShared(spec)
		outsider.expectClosed(e.Env, "shared")
		e.Delete(harness.Get[rayv1.RayCluster](e.Namespace, "shared"))
		e.AwaitPods("", 0)
	})
	env.step("a cluster with a Secret of the user's", func(e jobEnv) {
		e.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: team}, stringData: {auth_token: known-beforehand}}`)
		spec := e.headOnly()
		spec.AuthOptions, spec.RayVersion = &rayv1.AuthOptions{SecretName: new("team")}, ""
		e.createShared(spec)
		outsider.expectClosed(e.Env, "shared")
		e.Delete(harness.Get[rayv1.RayCluster](e.Namespace, "shared"))
		e.AwaitPods("", 0)
	})
	env.step("a cluster", func(e jobEnv) {
		spec := e.headOnly()
		spec.AuthOptions, spec.RayVersion = nil, "2.52.0" // It is untrue on either Ray.
		e.createShared(spec)
		outsider.expectClosed(e.Env, "shared")
		e.end("guest", 0)
		e.create("guest", rayv1.K8sJobMode, onShared, inRayImage)
		e.expect("guest", ranAndSucceeded)
		if rayHasTokens {
			// As the manual says.
			token, err := e.Kubectl("get", "secret", "shared", "--output",
				"go-template={{.data.auth_token | base64decode}}")
			e.Must(err)
			jobs, err := outsider.Exec(foreignPodName, "env", "RAY_AUTH_MODE=token", "RAY_AUTH_TOKEN="+token,
				"ray", "job", "list", "--address", "http://"+e.ServiceAddress("shared-head-svc", 8265))
			if !strings.Contains(jobs, "job.sh guest") {
				e.T.Errorf("with the token, Ray's CLI listed %q, %v", jobs, err)
			}
		}
		e.Delete(harness.Get[rayv1.RayCluster](e.Namespace, "shared"))
	})
	for _, mode := range []rayv1.JobSubmissionMode{rayv1.K8sJobMode, rayv1.SidecarMode} {
		env.step(fmt.Sprint("a job in ", mode), func(e jobEnv) {
			name := strings.ToLower(string(mode))
			e.create(name, mode, withoutAuthOptions, func(job *rayv1.RayJob) {
				job.Spec.RayClusterSpec.RayVersion = ""
			})
			outsider.expectClosed(e.Env, e.awaitRunning(name, 1).Status.RayClusterName)
			e.end(name, 0)
			e.Delete(e.expect(name, ranAndSucceeded))
		})
	}
	env.step("a service", func(e jobEnv) {
		e.ApplyFile("examples/service-new-cluster.yaml")
		cluster := e.awaitGreeterSteady()
		outsider.expectClosed(e.Env, cluster)
		if rayHasTokens {
			harness.Get[networkingv1.NetworkPolicy](e.Namespace, cluster+"-replica-ports")
		}
		e.awaitGreeting(e.serveURL(), "Hello")
		outsider.expectCode(e.serveURL(), "/", "200")
	})
}
