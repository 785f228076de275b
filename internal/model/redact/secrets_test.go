package redact

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/remora-ray/remora/test/fixture"
)

func TestMain(m *testing.M) {
	fixture.SeedProperties(20260301)
	m.Run()
}

func TestOnlyDistinctValuesBecomeSecrets(t *testing.T) {
	first := Secrets{}.With("true", "4096", "a1", "pa55", "line-one\n  line-number-two\n")
	got := first.With("pa55", "password")
	if !slices.Equal(got, Secrets{"line-number-two", "line-one", "password", "pa55"}) || len(first) != 3 {
		t.Errorf("the secrets are %q, and were %q", got, first)
	}
}

func TestOfTooManySecretsTheNewAndTheLongestStay(t *testing.T) {
	var many strings.Builder
	for i := range 100_000 {
		fmt.Fprintln(&many, "value", i)
	}
	got := Secrets{}.With("the-longest-of-them-all", many.String()).With("new-1")
	if len(got) != maxSecrets || got[0] != "the-longest-of-them-all" || got[maxSecrets-1] != "new-1" {
		t.Errorf("there are %d, from %q to %q", len(got), got[0], got[len(got)-1])
	}
}

func TestALogLosesItsSecretsAndNothingElse(t *testing.T) {
	secrets := Secrets{}.With("hunter22", "hunter22-and-more")
	// What stands between « and » is to be masked.
	for _, line := range []string{
		"\x1b[36m(f pid=1)\x1b[0m «hunter22-and-more», «hunter22»\xff\x00\r50%\r\n",
		`INFO runtime_env_agent.py:378 -- Creating runtime env: {"env_vars": {«"A": "b}\"", "C": "it's\\"»}, ` +
			`"pip": ["a"]} with timeout 600 seconds.` + "\n",
		`Env: {"env_vars":{«"A":"b"»}}, context: {"command_prefix": [], "env_vars": {«"A": "b"»}, "java_jars": []}`,
		`RuntimeEnv {'env_vars': {«'A': "it's }", 'B': 'say "}" \''»}, 'pip': ['a']}`,
		`RuntimeEnv(env_vars={«"A": "b"»}, pip=["a"])`,
		`serialized_runtime_env: "{\"env_vars\": {«\"A\": \"b}\"»}, \"pip\": []}" job_id: 2` + "\r\n",
		`cut short {"env_vars": {«"A": "b}»` + "\r\nnext line}\n",
		`{"env_vars": {}} env_vars = os.environ, "env_vars": null, password=words https://a:b@c?d`,
		"Running entrypoint for job a: python a.py --password «weak» --lr 1\nusage: --password PASSWORD\n",
		"",
	} {
		plain := strings.NewReplacer("«", "", "»", "").Replace(line)
		want := regexp.MustCompile("«.*?»").ReplaceAllString(line, Mask)
		text := []byte(plain)
		if got := string(secrets.Log(text)); got != want || string(text) != plain {
			t.Errorf("%q\nbecomes %q,\n   want %q", plain, got, want)
		}
	}
}

func TestVariablesAreMaskedExactlyAtAnyDepthOfQuoting(t *testing.T) {
	awkward := rapid.StringOf(rapid.SampledFrom([]rune("a\"'\\{}:, \né")))
	rapid.Check(t, func(t *rapid.T) {
		variables, _ := json.Marshal(rapid.MapOfN(awkward, awkward, 1, 3).Draw(t, "variables"))
		text, want := fmt.Appendf(nil, `{"env_vars": %s, "a": {}}`, variables), []byte(`{"env_vars": {***}, "a": {}}`)
		for range rapid.IntRange(0, 3).Draw(t, "depth") {
			text, _ = json.Marshal(string(text))
			want, _ = json.Marshal(string(want))
		}
		if got := (Secrets{}).Log(text); string(got) != string(want) {
			t.Fatalf("%s becomes %s", text, got)
		}
	})
}
