package yamljson_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/remora-ray/remora/internal/model/yamljson"
)

// ordinary are texts that must mean just what they mean to Kubernetes' reader.
var ordinary = []string{
	"pip: [requests==2.32.0, 'torch>=2']\nworking_dir: https://example.com/a.zip",
	"a: [yes, No, on, OFF, y, true, 'yes', \"no\", !!str on, !!bool yes]",
	"a: [1, -2, 010, 0x1f, 0b11, 1_000, 9007199254740993, 18446744073709551615, 1.0, 1.5, 1e3, .5, 1:30, 08]",
	"a: [~, null, '', 2026-01-02, 2026-01-02T03:04:05Z, !!float 1, !!binary aGk=, !custom text, <<, '<&>']",
	"1: a\ntrue: b\n1.5: c\nno: d",
	"base: &b {x: 1, z: 2}\none: {<<: *b, z: 3}\ntwo: {z: 3, <<: *b}\nlist: {<<: [{x: 0}, *b]}\ncopy: *b\n'<<': text",
	"a: 1\na: 2",
	"a: |\n  one\n  two\nb: >-\n  three\n  four\nc: |-\n  yes\n",
	"---\na: 1\n---\n",
	`{"a": {"b": [1, 2.0, 1e3, null, true, "yes", 12345678901234567890]}}`,
	"{a: 1, b: [], c: {}}",
}

func TestValuesMeanWhatTheyMeanToKubernetes(t *testing.T) {
	for _, text := range ordinary {
		want, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		for _, saved := range []string{
			text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), "# note\n" + text + "\n\n",
		} {
			if got, err := yamljson.Object(saved); string(got) != string(want) {
				t.Errorf("%q:\n got %s, %v\nwant %s", saved, got, err, want)
			}
		}
	}
}

func TestTextIsReadAsItWasMeant(t *testing.T) {
	for text, want := range map[string]string{
		"":              "",
		"# nothing\r\n": "",
		"\ufeffnull":    "",
		"---\n":         "",
		"env_vars:\n  A: 1.10\n  B: 007\n  C: true\n  D:\n  ON: .inf\n  F: 'x'": `{"env_vars":{"A":"1.10","B":"007",` +
			`"C":"true","D":"","F":"x","ON":".inf"}}`,
		"apps: [{runtime_env: {env_vars: {A: 1}}, size: 1}]": `{"apps":[{"runtime_env":{"env_vars":{"A":"1"}},` +
			`"size":1}]}`,
		"shared: &s {A: 1.10}\nenv_vars: {<<: *s}": `{"env_vars":{"A":"1.10"},` +
			`"shared":{"A":1.1}}`,
		"env_vars:":                               `{"env_vars":null}`,
		`{"env_vars": {"A": 1.10, "B": false}}`:   `{"env_vars":{"A":"1.10","B":"false"}}`,
		"\t{\n\t\"a\": \"\\ud83d\\udc1f \\/\"\n}": `{"a":"🐟 /"}`,
	} {
		if got, err := yamljson.Object(text); string(got) != want || err != nil {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestErrorsNameTheLineAndQuoteNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"hunter2":                           "line 1: expected a mapping",
		"\n- hunter2":                       "line 2: expected a mapping",
		"a: b: hunter2":                     "line 1: mapping values are not allowed",
		"a:\n  b: 1\n  c: 2\n d: hunter2\n": "line 4: did not find expected key",
		"a:\r\n  b: 1\r\n\tc: hunter2\r\n":  "line 3: found a tab",
		"a: 1\nb: \"hunter2\nc: 3\nd: 4":    "line 2: found unexpected end",
		"a: 1\nb: *hunter2\nc: 1":           "line 2: an alias has no anchor",
		"a: 1\nb: hunter2\x01\nc: 1":        "line 2: control characters",
		"a: 1\nb: !!int hunter2":            "line 2: a value does not fit its tag",
		"a: 1\nb: .inf":                     "line 2: JSON has no infinity",
		"a: 1\nb: {{ hunter2 }}":            "line 2: a key must be a single value",
		"a: 1\n~: hunter2":                  "line 2: a key is empty",
		"a: 1\n<<: hunter2":                 `line 2: "<<" takes a mapping`,
		"a:\n\tb: 1": "line 2: found character that cannot start any token; indent with " +
			"spaces",
		"```yaml\na: 1\n```": "line 1: found character that cannot start any token; remove the " +
			"Markdown fence",
		"a: 1\nb:\u00a02\nc: 3":               "line 2: could not find expected ':'; replace the no-break space",
		"a:\n\u00a0\u00a0b: 1":                "line 2: the line is indented with no-break spaces",
		"a: &a\n  b: *a":                      "line 2: an alias refers to a value that contains it",
		"a: " + nested(300):                   "line 1: values are nested",
		"a: " + strings.Repeat("x", 1<<20):    "the text has 1048579 bytes",
		"a: [" + strings.Repeat("1,", 200000): "the text has too many entries",
	} {
		_, err := yamljson.Object(text)
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.50q: got %v, want %s", text, err, want)
		}
	}
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestAliasBombsAreRefusedWithoutBeingExpanded(t *testing.T) {
	deep, merged := "a0: &a0 [x, x]\n", "a0: &a0 {x: 1}\n"
	for i := range 80 {
		deep += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		merged += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	flat := "a: &a " + strings.Repeat("x", 60_000) + "\nb: [" + strings.Repeat("*a,", 16_000) + "]"
	for name, text := range map[string]string{"deep": deep, "merged": merged, "flat": flat} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := yamljson.Object(text)
		runtime.ReadMemStats(&after)
		allocated := after.TotalAlloc - before.TotalAlloc
		if !strings.Contains(fmt.Sprint(err), "aliases expanded") || allocated > 16<<20 {
			t.Errorf("%s: got %v after allocating %d bytes", name, err, allocated)
		}
	}
}

func FuzzAnyTextGivesABoundedObjectOrAnError(f *testing.F) {
	for _, text := range append(ordinary, "env_vars: &e {A: 007}\nb: *e", "a: &a [*a]", "a: \"", "\xff\xfea\x00:\x00") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := yamljson.Object(text)
		if err != nil || got == nil {
			return
		}
		if !json.Valid(got) || got[0] != '{' || len(got) > yamljson.MaxSize {
			t.Fatalf("got %.200s", got)
		}
		if again, _ := yamljson.Object(text); string(again) != string(got) {
			t.Errorf("got %s, then %s", got, again)
		}
	})
}
