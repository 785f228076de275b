package manifest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

const tokenMode = "{name: RAY_AUTH_MODE, value: token}"

// clusterWithHead takes the fields of the head's container and of the spec, in YAML's flow style.
func clusterWithHead(t *testing.T, container, spec string) *rayv1.RayCluster {
	t.Helper()
	var cluster rayv1.RayCluster
	text := `{metadata: {name: c}, spec: {headGroupSpec: {template: {spec: {containers: [{name: ray, ` + container + `}], volumes: [
		{name: plain, secret: {secretName: s}},
		{name: renamed, secret: {secretName: s, items: [{key: word, path: sub/file}]}},
		{name: projected, projected: {sources: [{secret: {name: p, items: [{key: word, path: file}]}}]}},
		{name: scratch, emptyDir: {}}]}}}, ` + spec + `}}`
	if err := yaml.UnmarshalStrict([]byte(strings.ReplaceAll(text, "\t", " ")), &cluster); err != nil {
		t.Fatal(err)
	}
	return &cluster
}

func TestTheTokenIsFoundWhereRayFindsIt(t *testing.T) {
	variable := func(fields string) string { return "env: [{name: RAY_AUTH_TOKEN, " + fields + "}]" }
	file := func(path, mounts string) string {
		return "env: [" + tokenMode + ", {name: RAY_AUTH_TOKEN_PATH, value: " + path + "}], volumeMounts: [" + mounts + "]"
	}
	const options, envFrom = "authOptions: {mode: token}", "envFrom: [{secretRef: {name: a}}, {configMapRef: {name: m}}, " +
		"{prefix: AWS_, secretRef: {name: b}}, {prefix: RAY_, secretRef: {name: c}}]"
	for _, test := range []struct {
		container, spec string
		want            rayspec.TokenSource
	}{
		{"volumeMounts: [{name: scratch, mountPath: /home/ray}]", "", rayspec.TokenSource{}},
		{envFrom, options, rayspec.TokenSource{Keys: "c/auth_token"}},
		{variable("value: a$$b"), options, rayspec.TokenSource{Literal: "a$b"}},
		{variable("valueFrom: {secretKeyRef: {name: s, key: word}}"), "", rayspec.TokenSource{Keys: "s/word"}},
		{variable("valueFrom: {configMapKeyRef: {name: m, key: k}}"), "", rayspec.TokenSource{Hidden: "a valueFrom that is not a Secret"}},
		{variable("value: $(OTHER)"), "", rayspec.TokenSource{Hidden: "another variable"}},
		{envFrom, "", rayspec.TokenSource{Keys: "c/AUTH_TOKEN a/RAY_AUTH_TOKEN", Guessed: true}},
		{"env: [" + tokenMode + "]", "rayVersion: 2.39.0", rayspec.TokenSource{}},
		{file("/t/word", "{name: plain, mountPath: /t/}"), "", rayspec.TokenSource{Keys: "s/word"}},
		{file("/t/sub/file", "{name: renamed, mountPath: /t}"), "", rayspec.TokenSource{Keys: "s/word"}},
		{file("/t/x", "{name: projected, mountPath: /t/x, subPath: file}, {name: scratch, mountPath: /t}"), "", rayspec.TokenSource{Keys: "p/word"}},
		{file("/t/x", "{name: scratch, mountPath: /t}"), "", rayspec.TokenSource{Hidden: "the file /t/x"}},
		{"env: [" + tokenMode + "], volumeMounts: [{name: plain, mountPath: /root/.ray}]", "", rayspec.TokenSource{Keys: "s/auth_token"}},
		{"env: [" + tokenMode + "]", "", rayspec.TokenSource{Hidden: "its image, its command or a ConfigMap"}},
	} {
		if diff := cmp.Diff(test.want, rayspec.TokenSourceOf(clusterWithHead(t, test.container, test.spec))); diff != "" {
			t.Errorf("%s %s:\n%s", test.container, test.spec, diff)
		}
	}
}

func TestASubmitterGetsATokenThatIsSetByHand(t *testing.T) {
	const (
		fromKey = "{name: RAY_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: s, key: word}}}"
		both    = "envFrom: [{secretRef: {name: a}}, {secretRef: {name: b}}]"
	)
	for _, test := range []struct{ head, spec, own, want string }{
		{"env: [" + tokenMode + ", " + fromKey + "]", "", "", "env: [" + tokenMode + ", " + fromKey + "]"},
		{"env: [" + fromKey + "]", "authOptions: {mode: token}", "", "env: [" + tokenMode + ", " + fromKey + "]"},
		{"env: [{name: RAY_AUTH_TOKEN, value: a$$b}]", "", "", "env: [{name: RAY_AUTH_TOKEN, value: a$$b}]"},
		{"env: [" + fromKey + "]", "", "env: [{name: RAY_AUTH_TOKEN, value: own}]", "env: [{name: RAY_AUTH_TOKEN, value: own}]"},
		{
			"envFrom: [{secretRef: {name: a}}]", "", "",
			"env: [{name: RAY_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: a, key: RAY_AUTH_TOKEN, optional: true}}}]",
		},
		{"envFrom: [{secretRef: {name: c}}]", "", both, both},
		{"env: [" + tokenMode + "], " + both, "", "", "env: [" + tokenMode + "], " + both},
		{both, "", "", ""},
	} {
		got, want := headContainer(&clusterWithHead(t, test.own, "").Spec), headContainer(&clusterWithHead(t, test.want, "").Spec)
		addSubmitterEnv(&corev1.PodSpec{}, got, clusterWithHead(t, test.head, test.spec), "", "")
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
