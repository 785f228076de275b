package plugin

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/internal/user/submit"
	"github.com/remora-ray/remora/internal/user/view"
)

// inFolder makes files, of which a content "-> TARGET" is a link, and enters their folder "project".
func inFolder(t *testing.T, files map[string]string) {
	t.Helper()
	folder := filepath.Join(t.TempDir(), "project")
	files["train.py"] = "pass"
	for name, content := range files {
		name = filepath.Join(folder, name)
		err := os.MkdirAll(filepath.Dir(name), 0o755)
		if target, isLink := strings.CutPrefix(content, "-> "); err == nil && isLink {
			err = os.Symlink(target, name)
		} else if err == nil {
			err = os.WriteFile(name, []byte(content), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(folder)
}

// prepared returns what job submit would send, and what it has said.
func prepared(t *testing.T, args ...string) (*submit.Request, string) {
	t.Helper()
	t.Setenv("KUBECONFIG", os.DevNull)
	var f submitFlags
	var said bytes.Buffer
	a, cmd := newApp(nil, nil, &said), &cobra.Command{}
	a.addConnectionFlags(cmd)
	f.add(cmd.Flags())
	a.clusterFlag(cmd, &f.ExistingCluster, "")
	if err := cmd.ParseFlags(args); err != nil {
		t.Fatal(err)
	}
	if err := f.validate(a); err != nil {
		t.Fatal(err)
	}
	request, err := f.prepare(t.Context(), a, cmd.Flags().Args())
	if err != nil {
		t.Fatal(err)
	}
	return request, said.String()
}

func wantYAML(t *testing.T, got any, want string) {
	t.Helper()
	var gotValue, wantValue any
	text, _ := yaml.Marshal(got)
	if err := yaml.Unmarshal(text, &gotValue); err != nil {
		t.Fatal(err)
	}
	if err := yaml.Unmarshal([]byte(want), &wantValue); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(wantValue, gotValue); diff != "" {
		t.Error(diff)
	}
}

func uploaded(t *testing.T, request *submit.Request) (files []string) {
	t.Helper()
	for _, packed := range request.Packages {
		archive, err := zip.NewReader(bytes.NewReader(packed.Content), int64(len(packed.Content)))
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range archive.File {
			files = append(files, file.Name)
		}
	}
	return files
}

func TestFlagsShapeEveryPodOfAJobOrACluster(t *testing.T) {
	flags := strings.Fields(`--secret wandb --secret HF_TOKEN=hf/token --volume data:/data:ro --volume out:/in:ro
		--volume out:/out/ --image-pull-secret registry --toleration nvidia.com/gpu --toleration team=ml:NoSchedule
		--queue team --worker-group name=cpu,replicas=3
		--worker-group name=gpu,gpu=1,node-selectors=a=b,node-selectors=c=d`)
	request, _ := prepared(t, append(flags, "true")...)
	cluster := dryCluster(t, "", flags...)
	wantYAML(t, []any{request.Job.Labels, cluster.Labels},
		"[{kueue.x-k8s.io/queue-name: team}, {kueue.x-k8s.io/queue-name: team}]")
	for _, spec := range []*rayv1.RayClusterSpec{request.Job.Spec.RayClusterSpec, &cluster.Spec} {
		for _, group := range rayspec.Groups(spec) {
			pod, ray := group.Template.Spec, group.Ray()
			got := []any{ray.EnvFrom, ray.Env, ray.VolumeMounts, pod.Volumes, pod.ImagePullSecrets, pod.Tolerations}
			wantYAML(t, got, `
- [secretRef: {name: wandb}]
- [{name: HF_TOKEN, valueFrom: {secretKeyRef: {name: hf, key: token}}}]
- [{name: claim-0, mountPath: /data, readOnly: true}, {name: claim-1, mountPath: /in, readOnly: true},
   {name: claim-1, mountPath: /out}]
- [{name: claim-0, persistentVolumeClaim: {claimName: data, readOnly: true}},
   {name: claim-1, persistentVolumeClaim: {claimName: out}}]
- [name: registry]
- [{key: nvidia.com/gpu, operator: Exists}, {key: team, operator: Equal, value: ml, effect: NoSchedule}]`)
		}
		wantYAML(t, groupSizes(spec), `[[cpu, 3, "0", null], [gpu, 1, "1", {a: b, c: d}]]`)
	}
}

func groupSizes(spec *rayv1.RayClusterSpec) (sizes [][]any) {
	for _, group := range spec.WorkerGroupSpecs {
		pod := group.Template.Spec
		gpus := pod.Containers[0].Resources.Limits[corev1.ResourceName("nvidia.com/gpu")]
		sizes = append(sizes, []any{group.GroupName, group.Replicas, gpus.String(), pod.NodeSelector})
	}
	return sizes
}

func TestAJobOnAPool(t *testing.T) {
	request, _ := prepared(t, strings.Fields(`--pool gpu --priority -2 --retries 3 --deadline 1h30m --output results
		--secret wandb --secret HF_TOKEN=hf/token --submission-id id true`)...)
	wantYAML(t, []any{request.Job.Annotations, request.Job.Spec}, `
- {remora.ray.io/priority: "-2", remora.ray.io/outputs: results, remora.ray.io/env-secrets: "wandb,HF_TOKEN=hf/token"}
- {clusterSelector: {remora.ray.io/pool: gpu}, backoffLimit: 3, activeDeadlineSeconds: 5400, entrypoint: "true",
   jobId: id, shutdownAfterJobFinishes: true, submissionMode: InteractiveMode}`)

	request, _ = prepared(t, "--pool=gpu", "--keep-cluster", "true")
	wantYAML(t, []any{request.Job.Spec.ShutsDown(), request.Job.Spec.DeletionStrategy},
		"[false, {onSuccess: {policy: DeleteNone}, onFailure: {policy: DeleteNone}}]")
}

func TestVariablesAndPackagesJoinTheRuntimeEnvironmentAndNotTheRayJob(t *testing.T) {
	inFolder(t, map[string]string{"requirements.txt": "\ufeffrich\r\nTorch>=2\r\n"})
	t.Setenv("TOKEN", "hunter2")
	args := []string{
		"--env", `A=x,B=y "z"`, "--env=TOKEN", "--env=EMPTY=", "--pip=requirements.txt", "--pip=numpy>=1,<3",
		`--runtime-env-json={"env_vars": {"A": "old", "C": "c"}, "uv": {"packages": ["torch==1", "tqdm"]}}`,
		"--", "true",
	}
	request, _ := prepared(t, args...)
	wantYAML(t, request.Submission.RuntimeEnv, `{env_vars: {A: 'x,B=y "z"', C: c, EMPTY: "", TOKEN: hunter2},
		uv: {packages: [tqdm, rich, "Torch>=2", "numpy>=1,<3"]}}`)
	stdout, stderr, status := offline(t, "", append([]string{"job", "submit", "--dry-run"}, args...)...)
	if status != 0 || strings.Contains(stdout+stderr, "hunter2") {
		t.Errorf("status %d:\n%s%s", status, stdout, stderr)
	}
}

func TestTheOutputFolderIsNotUploaded(t *testing.T) {
	inFolder(t, map[string]string{"out/results/model.pt": "", "out/notes": "", "src/out/results/code.py": ""})
	request, _ := prepared(t, "--working-dir=.", "--output=./out/results/", "true")
	wantYAML(t, uploaded(t, request), "[out/notes, src/out/results/code.py, train.py]")
}

func TestBadFlagsOfAJobAreRefusedInTheirOwnWords(t *testing.T) {
	for flags, want := range map[string]string{
		"--env=hunter2":                            "--env must be NAME=VALUE",
		"--env=NOT_SET_ANYWHERE":                   "--env: NOT_SET_ANYWHERE is not set",
		"--env=1A=hunter2":                         "--env: Invalid value: a name must be",
		"--env=A=hunter2\xff":                      "--env[A]: Invalid value: must be UTF-8",
		"--env=A=hunter2 --secret=A=s/k":           "--secret: Forbidden: --env sets A too",
		"--secret=TOKEN=hunter2":                   "--secret: Invalid value: must be SECRET or",
		"--secret=":                                "--secret: Required",
		"--pip=numpy=1.2":                          `--pip: Invalid value: "numpy=1.2"`,
		"--pip=numpy,pandas":                       "must be one package",
		"--pip=missing.txt":                        "--pip: open missing.txt",
		`--pip=a --runtime-env-json={"conda":"b"}`: "conda",
		"--volume=./data:/data":                    "--volume: Invalid value",
		"--volume=data:data":                       "--volume: Invalid value",
		"--volume=a:/data --volume=b:/data/":       "another volume has that path",
		"--toleration=a:Never":                     "--toleration: Unsupported value",
		"--toleration==b":                          "--toleration: Invalid value",
		"--image-pull-secret=A":                    "--image-pull-secret: Invalid value",
		"--queue=q --keep-cluster":                 "--queue does not go with --keep-cluster",
		"--pool=":                                  "--pool is empty",
		"--pool=GPU":                               `--pool: Invalid value: "GPU"`,
		"--pool=p --volume=a:/a":                   "--volume describes a new cluster, so it does not go with --pool",
		"--pool=p -c=dev":                          "give --pool or --ray-cluster",
		"-c=dev --toleration=a":                    "--toleration describes a new cluster",
		"-c=dev --retries=1":                       "--retries does not go with --ray-cluster",
		"--retries=-1":                             "--retries: Invalid value",
		"--priority=1":                             "needs --pool",
		"--deadline=-1s":                           "--deadline: Invalid value",
		"--output=json":                            "for JSON give -o json",
		"--dry-run --retries=1 --address=http://a": "--retries (spec.backoffLimit) needs a job that the cluster has",
		"--output=../up":                           "--output: Invalid value",
		"--worker-group=gpu=1":                     "--worker-group: each group needs a name",
		"--worker-group=name=a,gpus=1":             `--worker-group: there is no key "gpus"`,
		"--worker-group=name=a,memory=4GB":         "--worker-group[a].memory: Invalid value",
		"--worker-group=name=A_":                   "--worker-group[A_].name: Invalid value",
		"--worker-group=name=a --worker-gpu=1":     "--worker-gpu does not go with --worker-group",

		"--worker-group=name=a --worker-group=name=a":                              `two groups have the name "a"`,
		"--worker-group=name=a,ray-start-params=redis-password=hunter2,replicas=x": "replicas must be a whole number",
	} {
		_, stderr, status := offline(t, "", strings.Fields("job submit "+flags+" -- true")...)
		if status != 1 || !strings.Contains(stderr, want) || strings.Contains(stderr, "hunter2") {
			t.Errorf("%s: status %d and %q, want %q", flags, status, stderr, want)
		}
	}
}

func TestFlagsAmendAManifest(t *testing.T) {
	inFolder(t, map[string]string{
		defaultsName: "image: unused",
		"job.yaml":   "{apiVersion: ray.io/v1, kind: RayJob, spec: {clusterSelector: {remora.ray.io/pool: gpu}}}",
	})
	request, said := prepared(t, "-f=job.yaml", "--priority=1", "--retries=2", "--secret=s", "true")
	wantYAML(t, []any{request.Job.Annotations, request.Job.Spec.BackoffLimit, said, len(request.Packages)},
		`[{remora.ray.io/priority: "1", remora.ray.io/env-secrets: s}, 2, "", 0]`)
}

func TestADryRunPrintsAJobThatTheOperatorAndThePluginBothTake(t *testing.T) {
	for _, flag := range []string{"--retries=2", "--output=results"} {
		manifest, stderr, _ := offline(t, "", "job", "submit", "--dry-run", flag, "--", "true")
		var job rayv1.RayJob
		if err := yaml.Unmarshal([]byte(manifest), &job); err != nil || job.Spec.SubmissionMode != rayv1.HTTPMode {
			t.Fatalf("%s: %v\n%s%s", flag, err, manifest, stderr)
		}
		if errs := validate.Job(&job, validate.Limits{MaxPods: 10}); len(errs) > 0 {
			t.Errorf("%s: %v", flag, errs)
		}
		if again, stderr, _ := offline(t, manifest, "job", "submit", "--dry-run", "-f=-"); again != manifest {
			t.Errorf("%s: %s%s", flag, cmp.Diff(manifest, again), stderr)
		}
	}
}

func TestAClusterThatIsKeptOnAPoolIsSaidToHoldItsPlace(t *testing.T) {
	request, _ := prepared(t, "--name=debug", "--pool=small", "--keep-cluster", "true")
	var said bytes.Buffer
	a, job := newApp(nil, nil, &said), request.Job
	a.addConnectionFlags(&cobra.Command{})
	(&submitReporter{app: a, job: job, ref: view.RefOf(job)}).Created()
	job.Status.RayClusterName = "small-x"
	a.printCleanUp(job)
	for _, want := range []string{
		"will keep running after its end. It holds a place in the pool small.",
		"its cluster small-x keeps running. It holds a place in the pool small.",
	} {
		if !strings.Contains(said.String(), want) {
			t.Errorf("%q lacks %q", said.String(), want)
		}
	}
}
