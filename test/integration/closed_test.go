package integration

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/test/harness"
)

func bareCluster(name, container string) string {
	return fmt.Sprintf(`{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: %s},
  spec: {headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray, %s}]}}}}}`, name, container)
}

func (e *Env) awaitClosed(name, reason string) {
	e.T.Helper()
	harness.Await(e.Namespace, name, "report "+reason, func(cluster *rayv1.RayCluster) bool {
		closed := meta.FindStatusCondition(cluster.Status.Conditions, rayv1.ConditionClosed)
		return closed != nil && closed.Reason == reason
	})
}

// requireTokenFrom waits for a head, and checks which Secret the operator has given it, if any.
func (e *Env) requireTokenFrom(cluster, want string) *corev1.Pod {
	e.T.Helper()
	head, got := &e.AwaitPods("ray.io/node-type=head,ray.io/cluster="+cluster, 1)[0], ""
	if env := rayspec.FindEnv(head.Spec.Containers[0].Env, "RAY_AUTH_TOKEN"); env != nil {
		got = env.ValueFrom.SecretKeyRef.Name
	}
	if got != want {
		e.T.Fatalf("%s has the token of Secret %q, want %q", head.Name, got, want)
	}
	return head
}

func TestTheDefaultAboutTokensOutlivesAClientARestoreAndAnotherDefault(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	operator := env.StartOperator("--default-auth=disabled")
	env.Apply(bareCluster("open", ""))
	env.requireTokenFrom("open", "")
	operator.Kill()

	operator = env.StartOperator()
	env.Apply(bareCluster("closed", ""))
	env.requireTokenFrom("closed", "closed")
	token := harness.Get[corev1.Secret](env.Namespace, "closed").Data[rayv1.AuthTokenKey]
	operator.Kill()

	for _, name := range []string{"open", "closed"} {
		UpdateAsOldClient(env, name, func(cluster *rayv1.RayCluster) { cluster.Spec.RayVersion = "2.40.0" })
	}
	for _, pod := range env.Pods("") {
		env.Delete(&pod)
	}
	backup := env.Backup()
	env.Wipe()
	env.Restore(backup...)
	for _, mode := range []string{"token", "disabled"} {
		operator = env.StartOperator("--default-auth=" + mode)
		heads := []*corev1.Pod{env.requireTokenFrom("open", ""), env.requireTokenFrom("closed", "closed")}
		operator.Kill()
		for _, head := range heads {
			env.Delete(head)
		}
	}
	now := harness.Get[corev1.Secret](env.Namespace, "closed").Data[rayv1.AuthTokenKey]
	if string(now) != string(token) {
		t.Error("the token has changed")
	}
}

func TestTheDefaultTokenRespectsAUsersSecrets(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: ray}, stringData: {AUTH_MODE: token, AUTH_TOKEN: mine}}`)
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {PASSWORD: mine}}`)
	env.StartOperator()
	env.Apply(bareCluster("by-hand", "envFrom: [{prefix: RAY_, secretRef: {name: ray}}]"))
	env.Apply(bareCluster("other-secrets", "envFrom: [{secretRef: {name: app}}, {secretRef: {name: absent}}]"))
	env.Apply(bareCluster("app", ""))
	env.requireTokenFrom("by-hand", "")
	env.requireTokenFrom("other-secrets", "other-secrets")
	env.requireTokenFrom("app", "app-ray-token")
	if mine := harness.Get[corev1.Secret](env.Namespace, "app"); len(mine.Data) != 1 || len(mine.OwnerReferences) > 0 {
		t.Errorf("the user's Secret was changed: %v", mine.ObjectMeta)
	}
}

func TestAHeadsAnswerDecidesOnItsControlPolicy(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	for name, version := range map[string]string{"old": raytest.OldestRay, "new": raytest.NewestRay} {
		env.Apply(bareCluster(name, ""))
		head := env.RunPod(env.requireTokenFrom(name, name).Name)
		harness.Get[networkingv1.NetworkPolicy](env.Namespace, name+"-control-ports")
		raytest.Start(t, raytest.Options{Address: head.Status.PodIP + ":8265", Ray: version, Token: "any"})
		env.ReadyPod(head.Name)
	}
	env.awaitClosed("new", rayv1.ReasonTokenRequired)
	harness.AwaitGone[networkingv1.NetworkPolicy](env.Namespace, "new-control-ports")
	env.awaitClosed("old", rayv1.ReasonRayTooOld)
	env.plugin("get clusters new").expect(0, "closed")
	env.plugin("get clusters old").expect(0, "open")
	if event := env.AwaitEvent("old", "RayClusterWarning"); !strings.Contains(event.Message, "old-control-ports") {
		t.Errorf("the warning is %q", event.Message)
	}

	env.Apply(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny-all},
  spec: {podSelector: {}}}`)
	harness.AwaitGone[networkingv1.NetworkPolicy](env.Namespace, "old-control-ports")
	env.Delete(harness.Get[networkingv1.NetworkPolicy](env.Namespace, "deny-all"))
	harness.AwaitExists[networkingv1.NetworkPolicy](env.Namespace, "old-control-ports")
}
