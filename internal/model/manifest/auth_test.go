package manifest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/test/fixture"
)

const tokenMode = "{name: RAY_AUTH_MODE, value: token}"

func TestASubmitterGetsATokenThatIsSetByHand(t *testing.T) {
	const (
		fromKey = "{name: RAY_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: s, key: word}}}"
		both    = "envFrom: [{secretRef: {name: a}}, {secretRef: {name: b}}]"
	)
	for _, test := range []struct{ head, spec, own, want string }{
		{"env: [" + tokenMode + ", " + fromKey + "]", "", "", "env: [" + tokenMode + ", " + fromKey + "]"},
		{"env: [" + fromKey + "]", "authOptions: {mode: token}", "", "env: [" + tokenMode + ", " + fromKey + "]"},
		{"env: [{name: RAY_AUTH_TOKEN, value: a$$b}]", "", "", "env: [{name: RAY_AUTH_TOKEN, value: a$$b}]"},
		{
			"env: [" + fromKey + "]", "", "env: [{name: RAY_AUTH_TOKEN, value: own}]",
			"env: [{name: RAY_AUTH_TOKEN, value: own}]",
		},
		{
			"envFrom: [{secretRef: {name: a}}]", "", "",
			"env: [{name: RAY_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: a, key: RAY_AUTH_TOKEN, optional: true}}}]",
		},
		{"envFrom: [{secretRef: {name: c}}]", "", both, both},
		{"env: [" + tokenMode + "], " + both, "", "", "env: [" + tokenMode + "], " + both},
		{both, "", "", ""},
	} {
		got := rayspec.HeadGroup(&fixture.ClusterWithHead(t, test.own, "").Spec).Ray()
		want := rayspec.HeadGroup(&fixture.ClusterWithHead(t, test.want, "").Spec).Ray()
		addSubmitterEnv(&corev1.PodSpec{}, got, fixture.ClusterWithHead(t, test.head, test.spec), "", "")
		got.Env = keepAuth(got.Env)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", test.head, diff)
		}
	}
}

func keepAuth(env []corev1.EnvVar) (kept []corev1.EnvVar) {
	for _, entry := range env {
		if strings.HasPrefix(entry.Name, "RAY_AUTH") {
			kept = append(kept, entry)
		}
	}
	return kept
}
