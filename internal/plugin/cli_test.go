package plugin

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
)

// offline runs a command that must not need a cluster, as there is none.
func offline(t *testing.T, stdin string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	t.Setenv("KUBECONFIG", os.DevNull)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	var out, messages bytes.Buffer
	status = Main(t.Context(), args, strings.NewReader(stdin), &out, &messages)
	return out.String(), messages.String(), status
}

func TestEveryCommandHasExamplesWhoseFlagsExist(t *testing.T) {
	newRoot := func() *cobra.Command { return rootCommand(newApp(nil, nil, nil)) }
	invocation := regexp.MustCompile(`kubectl ray ([^\n"')|]*)`)
	var check func(*cobra.Command)
	check = func(command *cobra.Command) {
		examples := invocation.FindAllStringSubmatch(command.Example, -1)
		if command.Short == "" || len(examples) == 0 {
			t.Errorf("%s lacks a summary or an example", command.CommandPath())
		}
		for _, example := range examples {
			found, rest, err := newRoot().Find(strings.Fields(example[1]))
			if err == nil && !strings.HasSuffix(example[1], "-f ") {
				err = found.ParseFlags(rest)
			}
			if err != nil || found.FParseErrWhitelist.UnknownFlags {
				t.Errorf("the example %q does not name a command and its flags: %v", example[0], err)
			}
		}
		for _, child := range command.Commands() {
			check(child)
		}
	}
	check(newRoot())
}

func TestAShellMakesTheSameWordsOfAnEntrypoint(t *testing.T) {
	words := []string{
		"a  b", `"`, "'", "''", `\`, "$HOME", "$(id)", "`id`", "", "*", "~", "{a,b}", "#", ";", "&&", ">x", "!", "\n",
		"\t", "é日本", "-n", "a=b",
	}
	out, err := exec.CommandContext(t.Context(), "sh", "-c", entrypoint(append([]string{"printf", `%s\0`}, words...),
		"")).Output()
	if diff := cmp.Diff(append(words, ""), strings.Split(string(out), "\x00")); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestALoneArgumentIsALineUnlessItNamesAFile(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(folder+"/my script.sh", nil, 0o755); err != nil {
		t.Fatal(err)
	}
	for given, want := range map[string]string{
		"a.sh && b.sh $X": "a.sh && b.sh $X", "./my script.sh": "'./my script.sh'", "ls ../..": "ls ../..",
		"cat x/../my script.sh": "cat x/../my script.sh",
	} {
		if got := entrypoint([]string{given}, folder); got != want {
			t.Errorf("%q became %q", given, got)
		}
	}
}

const interactiveJob = `apiVersion: ray.io/v1
kind: RayJob
metadata: {name: from-file, namespace: team}
spec:
  submissionMode: InteractiveMode
  clusterSelector: {ray.io/cluster: dev}
`

func TestADryRunPrintsTheManifestWithoutACluster(t *testing.T) {
	for _, c := range []struct {
		command, stdin string
		want, lacks    []string
	}{
		{
			command: `job submit --dry-run --name j --ray-version 2.52.0 --head-node-selectors a=b ` +
				`--runtime-env-json {"env_vars":{"KEY":"hunter2"}} -- python $x`,
			want: []string{
				"kind: RayJob", "InteractiveMode", "image: rayproject/ray:2.52.0", "a: b", "entrypoint: python '$x'",
				"jobId: raysubmit_", "shutdownAfterJobFinishes: true",
			},
			lacks: []string{"hunter2", "status", "null"},
		},
		{
			command: "job submit --dry-run -f - --submission-id s -- true",
			stdin:   "\ufeff# A job\r\n---\r\n" + strings.ReplaceAll(interactiveJob, "\n", "\r\n") + "---\r\n",
			want:    []string{"name: from-file", "namespace: team", "jobId: s"},
		},
		{
			command: "create cluster c --dry-run --autoscaler v2 --worker-min-replicas 2 --labels a=b --num-of-hosts " +
				"2 --head-ray-start-params num-cpus=0",
			want: []string{
				"enableInTreeAutoscaling: true", "version: v2", "minReplicas: 2", " replicas: 2", "numOfHosts: 2",
				`num-cpus: "0"`, "groupName: default-group",
			},
		},
		{
			command: "create cluster --dry-run --file -", stdin: `
name: c
ray-version: 2.50
service-account: ray
head: {cpu: 0.5, ray-start-params: {num-cpus: 0}}
worker-groups:
- name: g
  tpu: 4
  node-selectors: {cloud.google.com/gke-tpu-accelerator: v5, cloud.google.com/gke-tpu-topology: 2x2}
gke: {gcsfuse: {bucket-name: b, mount-path: /data, disable-metrics: true, resources: {limits: {cpu: 1}}}}`,
			want: []string{
				`rayVersion: "2.50"`, "serviceAccountName: ray", "cpu: 500m", `google.com/tpu: "4"`, "bucketName: b",
				`disableMetrics: "true"`, `gke-gcsfuse/cpu-limit: "1"`,
			},
		},
	} {
		stdout, stderr, status := offline(t, c.stdin, strings.Fields(c.command)...)
		if status != 0 || stderr != "" {
			t.Errorf("%s: status %d: %s", c.command, status, stderr)
		}
		for _, text := range c.want {
			if !strings.Contains(stdout, text) {
				t.Errorf("%s: %q is missing from:\n%s", c.command, text, stdout)
			}
		}
		for _, text := range c.lacks {
			if strings.Contains(stdout, text) {
				t.Errorf("%s: %q is in:\n%s", c.command, text, stdout)
			}
		}
	}
}

func TestBadInputIsNamedOnStandardError(t *testing.T) {
	for _, c := range []struct{ command, stdin, want string }{
		{"get jbo -A", "", "did you mean job?"},
		{"get jobs", "", "there is no kubeconfig"},
		{"get jobs -o table", "", "--output must be"},
		{"get jobs -l ==", "", "--selector"},
		{"status", "", "an argument is missing"},
		{"status pod/x", "", "the type must be raycluster or"},
		{"delete job train", "", "rayjob/train"},
		{"scale cluster c", "", "give --replicas"},
		{"scale cluster c -r -1", "", "whole number"},
		{"job submit", "", `give the command after "--"`},
		{"job submit python -- x", "", `put "--" before the command`},
		{"job submit python a.py -n 4", "", `put "--" before the command`},
		{"job submit --entrypoint-num-gpus inf -- x", "", "numbers of 0 or more"},
		{"job submit --working-dir missing -- x", "", "does not exist"},
		{"job submit -c dev --worker-gpu 1 -- x", "", "--worker-gpu describes a new cluster"},
		{"job submit --metadata-json [1] -- x", "", "--metadata-json"},
		{"job submit --entrypoint-resources x -- x", "", "--entrypoint-resources"},
		{"job submit --entrypoint-num-cpus NaN -- x", "", "numbers of 0 or more"},
		{"job submit --address ray:8265 -- x", "", "--address must be a URL"},
		{"job submit -- x \xff", "", "UTF-8"},
		{"job submit -f - -- x", interactiveJob + "  backoffLimit: 1", "spec.backoffLimit"},
		{"job submit -f - -- x", interactiveJob + "  entrypiont: x", `unknown field "spec.entrypiont"`},
		{"job submit -f - -- x", interactiveJob + "---\n" + interactiveJob, "more than one object"},
		{"job submit -f - -- x", strings.Replace(interactiveJob, "Interactive", "HTTP", 1), "must be InteractiveMode"},
		{"job submit -f - -n other -- x", interactiveJob, `namespace is "team"`},
		{"job submit -f - -- x", strings.Repeat(" ", 2<<20), "limit"},
		{"create cluster --file - --head-cpu 1", "name: c", "--head-cpu does not go with --file"},
		{"create cluster --file -", "name: c\nhead: {cpus: 1}", `line 2: there is no option "cpus"`},
		{"create cluster d --file -", "name: c", `names the cluster "c"`},
		{"create cluster --file -", "name: c\n---\nname: d", "more than one document"},
	} {
		stdout, stderr, status := offline(t, c.stdin, strings.Fields(c.command)...)
		if status != 1 || stdout != "" || !strings.Contains(stderr, c.want) || strings.Contains(stderr, "\x1b") {
			t.Errorf("%s: status %d, output %q, and %q; want %q", c.command, status, stdout, stderr, c.want)
		}
	}
}

func TestAClusterWithoutTheCRDsIsNamedAsSuch(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Content-Type", "application/json"); r.URL.Path != "/api" && r.URL.Path != "/apis" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write([]byte("{}"))
	}))
	defer server.Close()
	for _, command := range []string{"get jobs", "status x", "create cluster x", "job submit -- true"} {
		args := append([]string{"--server=" + server.URL}, strings.Fields(command)...)
		if _, stderr, status := offline(t, "", args...); status != 1 || !strings.Contains(stderr, "lacks Ray's CRDs") {
			t.Errorf("%s: status %d: %s", command, status, stderr)
		}
	}
}

func TestOthersTextCannotDriveTheTerminal(t *testing.T) {
	var messages bytes.Buffer
	terminal := newTerminal(&messages)
	terminal.Progress("waiting \x1b]0;title\a")
	terminal.Progress("waiting \x1b]0;title\a")
	terminal.Warn("%s", "\x1b[31mred\x1b[0m\r\u009b2J\u202e")
	if want := "waiting ]0;title\nwarning: red  2J \n"; messages.String() != want {
		t.Errorf("got %q, want %q", &messages, want)
	}
}
