package manifest

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

var withSmallImage = SubmitterOptions{Options: Options{SubmitterImage: "small"}}

// jobWith lays YAML over the spec of a job that has begun an attempt.
func jobWith(t *testing.T, overlay string) *rayv1.RayJob {
	t.Helper()
	job := &rayv1.RayJob{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "job", UID: "uid", Labels: map[string]string{"team": "a"}},
		Status: rayv1.RayJobStatus{
			RayClusterName: "job-abcde", JobID: "job-fghij", Head: &rayv1.JobHead{Session: "session_1", Marked: true},
		},
	}
	base := `{entrypoint: "true", rayClusterSpec: {authOptions: {mode: token}, headGroupSpec: {template: {spec: {
		imagePullSecrets: [{name: registry}], containers: [{name: ray, image: ray, env: [{name: BOTH, value: x}]}]}}}}}`
	for _, text := range []string{base, "{" + overlay + "}"} {
		if err := yaml.UnmarshalStrict([]byte(text), &job.Spec); err != nil {
			t.Fatal(err)
		}
	}
	return job
}

// submitterOf returns the submitter's container and the pod that it is in.
func submitterOf(
	t *testing.T, job *rayv1.RayJob, options SubmitterOptions,
) (*corev1.Container, *corev1.PodTemplateSpec) {
	t.Helper()
	before := job.DeepCopy()
	cluster, err := JobCluster(job, options)
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if diff := cmp.Diff(before, job); diff != "" {
			t.Errorf("the builder changed its job:\n%s", diff)
		}
	}()
	if head := &cluster.Spec.HeadGroupSpec.Template; job.Spec.Mode() == rayv1.SidecarMode {
		return &head.Spec.Containers[1], head
	}
	submitter, err := SubmitterJob(job, cluster, options)
	if err != nil {
		t.Fatal(err)
	}
	return &submitter.Spec.Template.Spec.Containers[0], &submitter.Spec.Template
}

func TestWhichProgramSubmitsAndInWhichImage(t *testing.T) {
	template := func(container string) string {
		return "submitterPodTemplate: {spec: {containers: [" + container + "]}}"
	}
	for overlay, want := range map[string]string{
		"":                                  "small /submitter",
		"submitterPodTemplate: {}":          "small /submitter",
		template(""):                        "small /submitter",
		template("{name: c}"):               "ray /bin/bash",
		"submissionMode: SidecarMode":       "ray /bin/bash",
		template("{name: c, image: small}"): "small /submitter",
		template("{name: c, image: mine, args: [lost]}"):                         "mine /bin/bash",
		template("{name: c, image: mine, command: [run]}"):                       "mine run",
		`runtimeEnvYAML: "{working_dir: 's3://b/a.zip', pip: [a], conda: base}"`: "small /submitter",
		`runtimeEnvYAML: "working_dir: ."`:                                       "ray /bin/bash",
		`runtimeEnvYAML: "py_modules: ['gs://b/a.zip', /src]"`:                   "ray /bin/bash",
		`runtimeEnvYAML: "pip: requirements.txt"`:                                "ray /bin/bash",
		`runtimeEnvYAML: "uv: {packages: requirements.txt}"`:                     "ray /bin/bash",
		`runtimeEnvYAML: "conda: env.yml"`:                                       "ray /bin/bash",
	} {
		container, pod := submitterOf(t, jobWith(t, overlay), withSmallImage)
		if got := container.Image + " " + container.Command[0]; got != want {
			t.Errorf("%s: got %q, want %q", overlay, got, want)
		}
		if pod.Spec.RestartPolicy != corev1.RestartPolicyNever ||
			(len(pod.Spec.ImagePullSecrets) == 1) ==
				(container.Image == "mine" || strings.Contains(overlay, "image: small")) {
			t.Errorf("%s: restart policy %q, pull secrets %v", overlay, pod.Spec.RestartPolicy,
				pod.Spec.ImagePullSecrets)
		}
		token := rayspec.FindEnv(container.Env, "RAY_AUTH_TOKEN")
		if token == nil || token.ValueFrom.SecretKeyRef.Name != "job-abcde" {
			t.Errorf("%s: token = %v", overlay, token)
		}
		if AwaitsRelease(&pod.Spec) == strings.HasSuffix(want, " run") {
			t.Errorf("%s: awaits release = %v", overlay, AwaitsRelease(&pod.Spec))
		}
	}
}

func TestTheJobsTextIsInTheEnvironmentAndSafeFromTheKubelet(t *testing.T) {
	const text = `entrypoint: "a && b $(HOME) $$", runtimeEnvYAML: "env_vars: {KEY: $(hunter2), N: 1.10}",
		metadata: {k: $v},
		entrypointNumCpus: 0.1, entrypointResources: '{"TPU": 4}', `
	want := map[string]string{
		"REMORA_ENTRYPOINT":           "a && b $$(HOME) $$$$",
		"REMORA_RUNTIME_ENV_JSON":     `{"env_vars":{"KEY":"$$(hunter2)","N":"1.10"}}`,
		"REMORA_METADATA_JSON":        `{"k":"$$v","remora.ray.io/rayjob-uid":"uid"}`,
		"REMORA_ENTRYPOINT_NUM_CPUS":  "0.1",
		"REMORA_ENTRYPOINT_RESOURCES": `{"TPU":4}`,
		"REMORA_RELEASE_FILE":         "/var/run/remora/release",
	}
	for _, mode := range []string{"submissionMode: K8sJobMode", "submissionMode: SidecarMode"} {
		container, _ := submitterOf(t, jobWith(t, text+mode), withSmallImage)
		got := map[string]string{}
		for _, variable := range container.Env {
			if strings.HasPrefix(variable.Name, "REMORA_") {
				got[variable.Name] = variable.Value
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", mode, diff)
		}
		if strings.Contains(strings.Join(container.Args, " "), "hunter2") {
			t.Errorf("%s: the runtime environment is in an argument", mode)
		}
	}
}

func TestAUsersCommandIsKeptAndOursIsTiedToTheSession(t *testing.T) {
	job := jobWith(t,
		"submitterPodTemplate: {spec: {containers: [{name: c, image: i, command: [/submitter], args: [--, a]}]}}")
	container, pod := submitterOf(t, job, withSmallImage)
	if !slices.Equal(container.Args, []string{"--", "a"}) ||
		rayspec.FindEnv(container.Env, "REMORA_ENTRYPOINT") != nil ||
		pod.Annotations[rayv1.AnnotationRelease] != "session_1" {
		t.Errorf("pod = %+v", pod)
	}
}

func TestASidecarKeepsTheDashboardReachableAfterItsEnd(t *testing.T) {
	for _, service := range []string{"", "serviceType: NodePort", "headService: {metadata: {name: mine}}"} {
		job := jobWith(t, "submissionMode: SidecarMode, rayClusterSpec: {headGroupSpec: {"+service+"}}")
		cluster, err := JobCluster(job, withSmallImage)
		if err != nil {
			t.Fatal(err)
		}
		spec := HeadService(cluster, nil, Options{}).Spec
		if !spec.PublishNotReadyAddresses || (spec.ClusterIP == corev1.ClusterIPNone) != (service == "") {
			t.Errorf("%q: Service = %+v", service, spec)
		}
	}
}

func TestASidecarCallsTheDashboardInTheFamilyThatItListensIn(t *testing.T) {
	for _, test := range []struct {
		ipv6         bool
		params, want string
	}{
		{false, "", "127.0.0.1:8265"},
		{false, `dashboard-host: "::"`, "[::1]:8265"},
		{true, "", "127.0.0.1:8265"},
		{true, "dashboard-host: 0.0.0.0", "127.0.0.1:8265"},
	} {
		job := jobWith(t,
			"submissionMode: SidecarMode, rayClusterSpec: {headGroupSpec: {rayStartParams: {"+test.params+"}}}")
		container, _ := submitterOf(t, job, SubmitterOptions{Options: Options{IPv6: test.ipv6}})
		if got := rayspec.FindEnv(container.Env, "RAY_DASHBOARD_ADDRESS").Value; got != test.want {
			t.Errorf("IPv6 %t with {%s}: got %s, want %s", test.ipv6, test.params, got, test.want)
		}
	}
}

func TestTheRayImageSubmitterIsAsRestrictedAsTheHead(t *testing.T) {
	container, _ := submitterOf(t, jobWith(t, ""), SubmitterOptions{})
	if container.SecurityContext != nil {
		t.Errorf("an image that may need root got %+v", container.SecurityContext)
	}
	job := jobWith(t,
		"rayClusterSpec: {headGroupSpec: {template: {spec: {securityContext: {runAsNonRoot: true, runAsUser: 7}}}}}")
	container, _ = submitterOf(t, job, SubmitterOptions{})
	if security := container.SecurityContext; *security.RunAsUser != 7 || *security.AllowPrivilegeEscalation {
		t.Errorf("security context = %+v", security)
	}
}

func TestOnlyUnambiguousTextReliesOnTheSubmittersShell(t *testing.T) {
	const submitterEnv = "submitterPodTemplate: {spec: {containers: [{name: c, env: [{name: MINE, value: x}, {name: " +
		"BOTH, value: x}]}]}}"
	for _, test := range []struct {
		entrypoint, runtimeEnv string
		relies                 bool
	}{
		{`cd /app \&\& python a.py`, "", true},
		{`echo hi \&\& python a.py`, "", true},
		{`cd /app '&&' python a.py`, "", true},
		{`python a.py \| tee log`, "", true},
		{`python a.py \> log`, "", true},
		{`python a.py --id $RAY_JOB_SUBMISSION_ID`, "", true},
		{`python a.py "${MINE}/x"`, "", true},
		{`python a.py '$(MINE)'`, "", true},
		{`python a.py`, "env_vars: {KEY: $MINE}", true},
		{`python a.py`, "env_vars: {MINE: '${MINE}'}", true},

		{`cd /app && python a.py`, "", false},
		{`cd /app && python a.py $MINE`, "env_vars: {KEY: $MINE}", false},
		{`python a.py`, "pip: [a] # not $MINE", false},
		{`bash -c 'cd /app && python a.py'`, "", false},
		{`find . -exec rm {} \; -print`, "", false},
		{`python a.py --separator \| --fast`, "", false},
		{`python a.py --operator '&&' --fast`, "", false},
		{`echo \&\& x && python a.py`, "", false},
		{`python a.py \;`, "", false},
		{`python a.py '$MINE' \$MINE`, "", false},
		{`python a.py $BOTH $HOME $UNKNOWN $MINE_TOO`, "", false},
		{`MINE=1; python a.py $MINE`, "", false},
		{`python a.py $MINE`, "env_vars: {MINE: y}", false},
		{`python a.py`, "env_vars: {PATH: '${PATH}:/bin', D: '${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}'}", false},
	} {
		job := jobWith(t, submitterEnv)
		job.Spec.Entrypoint, job.Spec.RuntimeEnvYAML = test.entrypoint, test.runtimeEnv
		if reliance := SubmitterShellReliance(&job.Spec, job.Spec.RayClusterSpec); (reliance != "") != test.relies {
			t.Errorf("%s with %q: reliance = %q", test.entrypoint, test.runtimeEnv, reliance)
		}
	}
}

func TestAJobsTextIsSearchedOnceHoweverManyVariablesItsSubmitterHas(t *testing.T) {
	allocations := func(variables int) float64 {
		job := jobWith(t, "submitterPodTemplate: {spec: {containers: [{name: c}]}}")
		job.Spec.Entrypoint = strings.Repeat("$A ", 1000)
		for i := range variables {
			setEnv(templateContainer(&job.Spec), envValue(fmt.Sprint("V", i), ""))
		}
		return testing.AllocsPerRun(1, func() { SubmitterVariableUse(&job.Spec, job.Spec.RayClusterSpec) })
	}
	if few, many := allocations(1), allocations(100); many > 3*few {
		t.Errorf("%.0f allocations with one variable, and %.0f with a hundred", few, many)
	}
}

func TestTheSubmittersShellExpandsTheTextOnce(t *testing.T) {
	job := jobWith(t, "")
	job.Spec.Entrypoint, job.Spec.RuntimeEnvYAML = `cd $MINE \&\& python "a b.py"`+"\n", `env_vars: {KEY: '"$MINE" \n'}`
	container, _ := submitterOf(t, job, SubmitterOptions{Options: withSmallImage.Options, Shell: true})

	shell := exec.CommandContext(t.Context(), "bash", "-c", `ray() { printf '%s\n' "$@"; }; eval "$COMMAND"`)
	shell.Env = []string{
		"MINE=/x", "RAY_DASHBOARD_ADDRESS=head:8265", "RAY_JOB_SUBMISSION_ID=id",
		"COMMAND=" + rayspec.FindEnv(container.Env, "REMORA_SHELL_COMMAND").Value,
	}
	out, err := shell.Output()
	want := []string{
		"job", "submit", "--no-wait", "--address", "http://head:8265", "--submission-id", "id",
		"--runtime-env-json", `{"env_vars":{"KEY":"\"/x\" \\n"}}`, "--metadata-json",
		`{"remora.ray.io/rayjob-uid":"uid"}`,
		"--", "cd", "/x", "&&", "python", "a b.py", "",
	}
	if diff := cmp.Diff(want, strings.Split(string(out), "\n")); diff != "" || err != nil || container.Image != "ray" {
		t.Errorf("image %s, error %v, arguments (-want +got):\n%s", container.Image, err, diff)
	}
}
