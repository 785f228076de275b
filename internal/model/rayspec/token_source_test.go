package rayspec

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remora-ray/remora/test/fixture"
)

func TestTheTokenIsFoundWhereRayFindsIt(t *testing.T) {
	const tokenMode = "{name: RAY_AUTH_MODE, value: token}"
	variable := func(fields string) string { return "env: [{name: RAY_AUTH_TOKEN, " + fields + "}]" }
	file := func(path, mounts string) string {
		return "env: [" + tokenMode + ", {name: RAY_AUTH_TOKEN_PATH, value: " + path + "}], volumeMounts: [" + mounts +
			"]"
	}
	const options, envFrom = "authOptions: {mode: token}", "envFrom: [{secretRef: {name: a}}, {configMapRef: " +
		"{name: m}}, " +
		"{prefix: AWS_, secretRef: {name: b}}, {prefix: RAY_, secretRef: {name: c}}]"
	for _, test := range []struct {
		container, spec string
		want            TokenSource
	}{
		{"volumeMounts: [{name: scratch, mountPath: /home/ray}]", "", TokenSource{}},
		{envFrom, options, TokenSource{Keys: "c/auth_token"}},
		{variable("value: a$$b"), options, TokenSource{Literal: "a$b"}},
		{variable("valueFrom: {secretKeyRef: {name: s, key: word}}"), "", TokenSource{Keys: "s/word"}},
		{
			variable("valueFrom: {configMapKeyRef: {name: m, key: k}}"), "",
			TokenSource{Hidden: "a valueFrom that is not a Secret"},
		},
		{variable("value: $(OTHER)"), "", TokenSource{Hidden: "another variable"}},
		{envFrom, "", TokenSource{Keys: "c/AUTH_TOKEN a/RAY_AUTH_TOKEN", Guessed: true}},
		{"env: [" + tokenMode + "]", "rayVersion: 2.39.0", TokenSource{}},
		{file("/t/word", "{name: plain, mountPath: /t/}"), "", TokenSource{Keys: "s/word"}},
		{file("/t/sub/file", "{name: renamed, mountPath: /t}"), "", TokenSource{Keys: "s/word"}},
		{
			file("/t/x", "{name: projected, mountPath: /t/x, subPath: file}, {name: scratch, mountPath: /t}"), "",
			TokenSource{Keys: "p/word"},
		},
		{file("/t/x", "{name: scratch, mountPath: /t}"), "", TokenSource{Hidden: "the file /t/x"}},
		{
			"env: [" + tokenMode + "], volumeMounts: [{name: plain, mountPath: /root/.ray}]", "",
			TokenSource{Keys: "s/auth_token"},
		},
		{"env: [" + tokenMode + "]", "", TokenSource{Hidden: "its image, its command or a ConfigMap"}},
	} {
		cluster := fixture.ClusterWithHead(t, test.container, test.spec)
		if diff := cmp.Diff(test.want, TokenSourceOf(cluster)); diff != "" {
			t.Errorf("%s %s:\n%s", test.container, test.spec, diff)
		}
	}
}
