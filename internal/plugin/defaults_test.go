package plugin

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/remora-ray/remora/internal/user/submit"
)

func runtimeEnvOf(t *testing.T, request *submit.Request) (fields map[string]any) {
	t.Helper()
	if err := json.Unmarshal(request.Submission.RuntimeEnv, &fields); err != nil {
		t.Fatal(err)
	}
	delete(fields, "working_dir")
	return fields
}

func TestDefaultsAreReadAsPeopleSaveThem(t *testing.T) {
	const text = `command: [python, train.py, --lr, 1e-3, "a b"]
ray-version: 2.50
keep-cluster: yes
retries: "2"
labels: {version: 1.10}
pip: rich
env: {A: 010, B: no, C: 1.0, D: "", E: "x,F=y", G: $HOME, H: 2026-01-02}
`
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for _, saved := range []string{text, "\ufeff" + crlf, utf16, "---\n" + text + "---\n"} {
		inFolder(t, map[string]string{defaultsName: saved})
		request, said := prepared(t)
		job, spec := request.Job, request.Job.Spec
		wantYAML(t, []any{
			job.Name[:8], job.Labels, spec.Entrypoint, spec.RayClusterSpec.RayVersion, spec.ShutsDown(),
			spec.BackoffLimit, runtimeEnvOf(t, request), uploaded(t, request), said,
		}, `[project-, {version: "1.10"}, "python train.py --lr 1e-3 'a b'", "2.50", false, 2,
			{pip: [rich], env_vars: {A: "010", B: "no", C: "1.0", D: "", E: "x,F=y", G: $HOME, H: "2026-01-02"}},
			[.remora.yaml, train.py],
			"Using the defaults in .remora.yaml: command, env, keep-cluster, labels, pip, ray-version, retries.\n"]`)
	}
}

func TestFlagsAddToDefaultsOrOverrideThemByName(t *testing.T) {
	inFolder(t, map[string]string{"app/needs.txt": "torch==1\ntqdm", "app/" + defaultsName: `
command: python old.py
env: {A: file, B: file, C: file, D: file}
pip: [needs.txt, rich]
labels: {a: file, b: file}
secret: [whole, E=file/e, F=file/f]
volume: [file:/data, kept:/kept]
toleration: [a=file, b]
worker-group:
- {name: cpu, replicas: 2}
- {name: gpu, replicas: 2, gpu: 4, node-selectors: {a: b}}
`})
	request, _ := prepared(t, strings.Fields(`--working-dir=app --env=A=flag --env=E=flag --pip=Torch==2 --labels=a=flag
		--secret=D=flag/d --secret=F=flag/f --volume=flag:/data/ --toleration=a:NoExecute --worker-group=name=new
		--worker-group=name=gpu,replicas=8 --runtime-env-json={"env_vars":{"B":"json"}} new`)...)
	cluster := request.Job.Spec.RayClusterSpec
	pod := cluster.HeadGroupSpec.Template.Spec
	ray := pod.Containers[0]
	wantYAML(t, []any{
		request.Job.Spec.Entrypoint, request.Job.Labels, runtimeEnvOf(t, request), ray.EnvFrom, ray.Env, pod.Volumes,
		pod.Tolerations, groupSizes(cluster),
	}, `
- new
- {a: flag, b: file}
- {env_vars: {A: flag, B: json, C: file, E: flag}, pip: [tqdm, rich, Torch==2]}
- [secretRef: {name: whole}]
- [{name: D, valueFrom: {secretKeyRef: {name: flag, key: d}}},
   {name: F, valueFrom: {secretKeyRef: {name: flag, key: f}}}]
- [{name: claim-0, persistentVolumeClaim: {claimName: kept}}, {name: claim-1, persistentVolumeClaim: {claimName: flag}}]
- [{key: b, operator: Exists}, {key: a, operator: Exists, effect: NoExecute}]
- [[cpu, 2, "0", null], [gpu, 8, "4", {a: b}], [new, 1, "0", null]]`)
}

func TestAFlagOverridesTheDefaultsThatItContradicts(t *testing.T) {
	for _, c := range []struct{ file, flag, overridden string }{
		{"{worker-gpu: 1, volume: a:/a, queue: q}", "--pool=p", "queue, volume, worker-gpu"},
		{"{pool: p, priority: 1, retries: 1}", "-c=dev", "pool, priority, retries"},
		{"{pool: p, priority: 1}", "--worker-gpu=1", "pool, priority"},
		{"{worker-group: [name: a]}", "--worker-gpu=1", "worker-group"},
		{"{worker-gpu: 1}", "--worker-group=name=a", "worker-gpu"},
		{"{keep-cluster: true}", "--ttl-seconds-after-finished=5", "keep-cluster"},
		{"{keep-cluster: true}", "--keep-cluster=false", "keep-cluster"},
		{"{image: rayproject/ray:2.54.0}", "--ray-version=2.46.0", "image"},
	} {
		inFolder(t, map[string]string{defaultsName: c.file})
		with, said := prepared(t, c.flag, "--submission-id=id", "true")
		without, silent := prepared(t, c.flag, "--submission-id=id", "--no-defaults", "true")
		if diff := cmp.Diff(without.Job.Spec, with.Job.Spec); diff != "" || silent != "" ||
			!strings.Contains(said, "flags override its "+c.overridden+".") {
			t.Errorf("%s over %s said %q, and %q without defaults\n%s", c.flag, c.file, said, silent, diff)
		}
	}
}

func TestABadDefaultNamesItsFileAndKey(t *testing.T) {
	const outside = "is not among the folder's own files"
	for file, want := range map[string]string{
		"worker-gpus: 1":                            `: there is no key "worker-gpus"`,
		"worker-gpu: a lot":                         "'s worker-gpu: Invalid value",
		"worker-gpu: [1]":                           ": worker-gpu: must be a single value",
		"retries: 2.5":                              ": retries: must be a whole number",
		"deadline: 3600":                            ": deadline: must be a time such as",
		"pool:":                                     ": pool: has no value",
		"pool: a\npool: b":                          `: line 2: mapping key "pool" already defined`,
		"pool: a\n---\npool: b":                     ": it has more than one document",
		"{pool: a, image: b}":                       "'s image describes a new cluster",
		"volume: data":                              "'s volume: Invalid value",
		"pip: numpy=1":                              "'s pip: Invalid value",
		"env: {1A: hunter2}":                        "'s env: Invalid value",
		"env: [TOKEN]":                              ": env: must be a mapping",
		"env: {TOKEN: }":                            ": env: TOKEN has no value",
		"worker-group: [{name: a, replicas: x}]":    ": worker-group: replicas must be a whole number",
		"worker-group: [{name: a, cpu: 2Gi}]":       "'s worker-group[a].cpu: Invalid value",
		"working-dir: ..":                           `: working-dir: ".." ` + outside,
		"working-dir: up":                           outside,
		"working-dir: .git":                         outside,
		"pip: ../private.txt":                       outside,
		"pip: link.txt":                             outside,
		"runtime-env: ../private.txt":               outside,
		"runtime-env: env.yaml":                     outside,
		`runtime-env-json: '{"working_dir": ".."}'`: outside,
		`runtime-env-json: '{"pip": "link.txt"}'`:   outside,
		`runtime-env-json: '{"conda": "../c.yml"}'`: outside,
	} {
		inFolder(t, map[string]string{
			defaultsName: file, "../private.txt": "hunter2", "link.txt": "-> ../private.txt", "up": "-> ..",
			"env.yaml": "py_modules: [up]", ".git/config": "",
		})
		_, stderr, status := offline(t, "", "job", "submit", "--dry-run", "--", "true")
		_, refusal, _ := strings.Cut(stderr, "error: ")
		if status != 1 || !strings.HasPrefix(refusal, defaultsName) || !strings.Contains(refusal, want) ||
			strings.Contains(stderr, "hunter2") {
			t.Errorf("%s: status %d and %q, want %q", file, status, stderr, want)
		}
	}
}

func TestDefaultsCannotChooseWhereAJobGoes(t *testing.T) {
	for key := range strings.FieldsSeq(
		"address headers verify token-auth filename kubeconfig context server token namespace as") {
		inFolder(t, map[string]string{defaultsName: key + ": x"})
		_, stderr, status := offline(t, "", "job", "submit", "--dry-run", "--", "true")
		if status != 1 || !strings.Contains(stderr, key+" may not be set in this file") {
			t.Errorf("%s: status %d and %q", key, status, stderr)
		}
	}
}

func TestOnlyAFolderThatTheUserNamesHasItsLinksFollowedOut(t *testing.T) {
	inFolder(t, map[string]string{
		defaultsName: "working-dir: src", "../private": "",
		"src/out": "-> ../../private", "src/in.py": "-> ../train.py",
	})
	request, said := prepared(t, "true")
	wantYAML(t, []any{uploaded(t, request), strings.Contains(said, "src/out is left out")}, "[[in.py], true]")
	request, _ = prepared(t, "--working-dir=src", "true")
	wantYAML(t, uploaded(t, request), "[in.py, out]")
}

func TestAManifestNamedRemoraYAMLIsNoFileOfDefaults(t *testing.T) {
	inFolder(t, map[string]string{"remora.yaml": "image: {tag: v1}"})
	request, said := prepared(t, "true")
	wantYAML(t, []any{len(request.Packages), said}, `[0, ""]`)
}
