package runtimeenv_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/runtimeenv"
)

func TestParseEnvSecrets(t *testing.T) {
	got, err := runtimeenv.ParseEnvSecrets("wandb, HF_TOKEN=hf/token.txt")
	want := []runtimeenv.EnvSecret{{Secret: "wandb"}, {Variable: "HF_TOKEN", Secret: "hf", Key: "token.txt"}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
	if text := got[0].String() + "," + got[1].String(); text != "wandb,HF_TOKEN=hf/token.txt" {
		t.Errorf("written as %q", text)
	}
	for bad, want := range map[string]string{
		"a,": "the Secret", "hf/token": "the Secret", "A=/k": "the Secret", "A=hunter2": "key", "A=s/k/l": "key",
		"=s/k": "the variable", "1 A=s/k": "the variable",
	} {
		if _, err := runtimeenv.ParseEnvSecrets(bad); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%q: got %v, want an error about %s", bad, err, want)
		}
	}
}

func read(name string) (map[string][]byte, error) {
	data, found := map[string]map[string][]byte{
		"rest":   {rayv1.RuntimeEnvSecretKey: []byte(`{"pip":["b"],"env_vars":{"B":"rest"},"n":12345678901234567890}`)},
		"broken": {rayv1.RuntimeEnvSecretKey: []byte(`{"env_vars":"hunter2"}`)},
		"all":    {"A": []byte("all"), "C": []byte("all"), "D": []byte("all")},
		"one":    {"k": []byte("one\n"), "binary": {0xff}},
	}[name]
	if !found {
		return nil, errors.New("not found")
	}
	return data, nil
}

func TestComplete(t *testing.T) {
	const base = `{"working_dir":"gcs://a.zip","pip":["a"],"env_vars":{"A":"base","B":"base"}}`
	for _, c := range []struct{ base, rest, secrets, want string }{
		{base, "", "", base},
		{"", "", "K=one/k", `{"env_vars":{"K":"one\n"}}`},
		{base, "rest", "C=one/k,all", `{"env_vars":{"A":"base","B":"rest","C":"one\n","D":"all"},` +
			`"n":12345678901234567890,"pip":["b"],"working_dir":"gcs://a.zip"}`},
		{base, "gone", "", "reading the Secret gone: not found"},
		{base, "all", "", "the Secret all has no key runtime-env.json"},
		{base, "broken", "", "the Secret broken has no runtime environment under the key runtime-env.json"},
		{base, "", "K=one/other", "the Secret one has no key other"},
		{base, "", "K=one/binary", "the Secret one has no text under the key binary, so that cannot be a variable"},
		{`{"env_vars":[]}`, "", "all", "the runtime environment and its env_vars must be objects"},
	} {
		env, err := runtimeenv.Complete(json.RawMessage(c.base),
			map[string]string{rayv1.AnnotationRuntimeEnvSecret: c.rest, rayv1.AnnotationEnvSecrets: c.secrets}, read)
		got := string(env)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%q and %q: got %s, want %s", c.rest, c.secrets, got, c.want)
		}
	}
}

func TestASecretsValueIsWrittenSoThatRayLeavesItAsItIs(t *testing.T) {
	complete := func(key, value string) (json.RawMessage, error) {
		return runtimeenv.Complete(nil, map[string]string{rayv1.AnnotationEnvSecrets: "db"},
			func(string) (map[string][]byte, error) { return map[string][]byte{key: []byte(value)}, nil })
	}
	for value, want := range map[string]string{
		"a${B}": "a$${REMORA_NOTHING}{B}", "$$PWD": "$${REMORA_NOTHING}$${REMORA_NOTHING}PWD",
		"end$": "end$", "a$!b$$": "a$!b$$", "${open": "${open",
	} {
		if env, err := complete("k", value); string(env) != `{"env_vars":{"k":"`+want+`"}}` {
			t.Errorf("%q gives %s, and %v", value, env, err)
		}
		if back := runtimeenv.Unescape(want); back != value {
			t.Errorf("%q is read back as %q", value, back)
		}
	}
	_, err := complete("PIP_INDEX_URL", "https://me:pa$s@index")
	if err == nil || !strings.Contains(err.Error(), "%24") {
		t.Errorf("an installer's variable gives %v", err)
	}
}
