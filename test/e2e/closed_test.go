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

// A stranger is a pod in another namespace.
type stranger struct{ *Env }

func newStranger(t *testing.T) stranger {
	t.Helper()
	s := stranger{NewEnv(t)}
	s.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: stranger}, spec: {terminationGracePeriodSeconds: 1,
  containers: [{name: shell, image: "` + RayImage + `", command: [sleep, "3600"]}]}}`)
	harness.Await(s.Namespace, "stranger", "be ready", harness.PodReady)
	return s
}

func (s stranger) expectCode(address, path, want string, curlArgs ...string) {
	s.T.Helper()
	curl := []string{"curl", "-sS", "-m", "20", "-o", "/dev/null", "-w", "%{http_code}", address + path}
	if got, err := s.Exec("stranger", slices.Concat(curl, curlArgs)...); got != want {
		s.T.Errorf("%s%s answered a stranger with %q (%v), want %s", address, path, got, err, want)
	}
}

// expectClosed goes by a stranger's call, or for a Ray without tokens by the policy, which the
// development cluster does not enforce.
func (s stranger) expectClosed(env *Env, cluster string) {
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
	lab, outsider := newJobLab(t), newStranger(t)
	lab.step("a cluster that may never get ready", func(l jobLab) {
		spec := l.headOnly()
		spec.AuthOptions, spec.RayVersion = nil, newestRay // The oldest Ray fails the probe that goes with this.
		l.createShared(spec)
		outsider.expectClosed(l.Env, "shared")
		l.Delete(harness.Get[rayv1.RayCluster](l.Namespace, "shared"))
		l.AwaitPods("", 0)
	})
	lab.step("a cluster with a Secret of the user's", func(l jobLab) {
		l.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: team}, stringData: {auth_token: known-beforehand}}`)
		spec := l.headOnly()
		spec.AuthOptions, spec.RayVersion = &rayv1.AuthOptions{SecretName: new("team")}, ""
		l.createShared(spec)
		outsider.expectClosed(l.Env, "shared")
		l.Delete(harness.Get[rayv1.RayCluster](l.Namespace, "shared"))
		l.AwaitPods("", 0)
	})
	lab.step("a cluster", func(l jobLab) {
		spec := l.headOnly()
		spec.AuthOptions, spec.RayVersion = nil, "2.52.0" // It is untrue on either Ray.
		l.createShared(spec)
		outsider.expectClosed(l.Env, "shared")
		l.end("guest", 0)
		l.create("guest", rayv1.K8sJobMode, onShared, inRayImage)
		l.expect("guest", ranAndSucceeded)
		if rayHasTokens {
			// As the manual says.
			token, err := l.Kubectl("get", "secret", "shared", "--output",
				"go-template={{.data.auth_token | base64decode}}")
			l.Must(err)
			jobs, err := outsider.Exec("stranger", "env", "RAY_AUTH_MODE=token", "RAY_AUTH_TOKEN="+token,
				"ray", "job", "list", "--address", "http://"+l.ServiceAddress("shared-head-svc", 8265))
			if !strings.Contains(jobs, "job.sh guest") {
				l.T.Errorf("with the token, Ray's CLI listed %q, %v", jobs, err)
			}
		}
		l.Delete(harness.Get[rayv1.RayCluster](l.Namespace, "shared"))
	})
	for _, mode := range []rayv1.JobSubmissionMode{rayv1.K8sJobMode, rayv1.SidecarMode} {
		lab.step(fmt.Sprint("a job in ", mode), func(l jobLab) {
			name := strings.ToLower(string(mode))
			l.create(name, mode, withoutAuthOptions, func(job *rayv1.RayJob) {
				job.Spec.RayClusterSpec.RayVersion = ""
			})
			outsider.expectClosed(l.Env, l.awaitRunning(name, 1).Status.RayClusterName)
			l.end(name, 0)
			l.Delete(l.expect(name, ranAndSucceeded))
		})
	}
	lab.step("a service", func(l jobLab) {
		l.ApplyFile("examples/service-new-cluster.yaml")
		cluster := l.awaitGreeterAtRest()
		outsider.expectClosed(l.Env, cluster)
		if rayHasTokens {
			harness.Get[networkingv1.NetworkPolicy](l.Namespace, cluster+"-replica-ports")
		}
		l.awaitGreeting(l.serveURL(), "Hello")
		outsider.expectCode(l.serveURL(), "/", "200")
	})
}
