//go:build e2e

package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

const submitterImage = "remora/submitter:dev"

func TestCoreTheExampleJobRunsWithTheDefaultSubmitter(t *testing.T) {
	env := NewEnv(t)
	env.ApplyFile("examples/job-token-auth.yaml")

	cluster := harness.Await(env.Namespace, "token-auth", "name its cluster", func(job *rayv1.RayJob) bool {
		return job.Status.RayClusterName != ""
	}).Status.RayClusterName
	var tokens []string
	if rayHasTokens {
		tokens = append(tokens, env.Token(cluster))
	}
	worker := env.AwaitPods(rayv1.LabelNodeType+"="+rayv1.NodeTypeWorker, 1)[0]

	requireOutcome(env, "token-auth", rayv1.JobDeploymentStatusComplete, rayv1.JobStatusSucceeded)
	requireSubmitterLog(env, "token-auth", "Hello from Ray", "The sum of the first ten squares is 385",
		"Computed on "+worker.Name, "' succeeded")
	if image := env.Pods("job-name=token-auth")[0].Spec.Containers[0].Image; image != submitterImage {
		t.Errorf("the submitter ran in %s", image)
	}

	objects, err := env.Kubectl("get", "rayjobs,rayclusters,jobs,pods,events", "--output=yaml")
	env.Must(err)
	places := map[string]string{
		"an object": objects, "the job's log": env.Logs("job/token-auth"), "the operator's log": env.Operator.Log(),
	}
	for place, text := range places {
		if slices.ContainsFunc(tokens, func(token string) bool { return strings.Contains(text, token) }) {
			t.Errorf("the token is in %s", place)
		}
	}
	harness.AwaitGone[rayv1.RayCluster](env.Namespace, cluster)
}

const ownSubmitterFiles = `
apiVersion: v1
kind: ConfigMap
metadata: {name: files}
binaryData:
  localwheel-1.0-py3-none-any.whl: %s
data:
  job.py: |
    import os, ray

    @ray.remote
    def report():
        import localwheel
        return f"the worker has {localwheel.WORDS} and {os.environ['COLOUR']}"

    print("the driver has", os.environ["COLOUR"])
    print(ray.get(report.remote()))
  fail.py: |
    raise RuntimeError("the data is missing")
`

var ownSubmitterJob = `
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: own}
spec:
  submissionMode: K8sJobMode
  submitterPodTemplate:
    spec:
      restartPolicy: Never
      containers:
        - name: submitter
          image: ` + submitterImage + `
          command: [/submitter]
          args:
            - --runtime-env-json
            - '{"pip": ["/files/localwheel-1.0-py3-none-any.whl"], "env_vars": {"COLOUR": "sea green"}}'
            - --
            - python
            - /files/job.py
          securityContext: {runAsNonRoot: true, readOnlyRootFilesystem: true}
  rayClusterSpec:
    rayVersion: 2.54.0
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template: &pod
        spec:
          containers:
            - name: ray
              image: ` + RayImage + `
              resources: {limits: {memory: 3Gi}}
              volumeMounts: [{name: files, mountPath: /files}]
          volumes: [{name: files, configMap: {name: files}}]
    workerGroupSpecs:
      - replicas: 1
        rayStartParams: {num-cpus: "1"}
        template: *pod
`

// A Ray cluster is slow to start, so one serves all of these checks, in order.
func TestCoreATokenAuthenticatedJobWithItsOwnSubmitterTemplate(t *testing.T) {
	env := NewEnv(t)
	env.Apply(fmt.Sprintf(ownSubmitterFiles, base64.StdEncoding.EncodeToString(wheel(env, "localwheel"))))
	harness.AwaitExists[corev1.ConfigMap](env.Namespace, "kube-root-ca.crt")
	before := everyObject(env)
	env.Apply(ownSubmitterJob)
	job := requireOutcome(env, "own", rayv1.JobDeploymentStatusComplete, rayv1.JobStatusSucceeded)

	t.Run("env_vars and a local wheel reach the driver and the worker", func(t *testing.T) {
		requireSubmitterLog(env.For(t), "own", "the driver has sea green", "the worker has a local wheel and sea green",
			"' succeeded")
	})
	if rayHasTokens {
		checkTokenIsNeeded(t, env, job)
	} else {
		t.Run("a token is refused for a Ray that would ignore it", func(t *testing.T) {
			checkTokenIsRefused(env.For(t))
		})
	}
	t.Run("a failing script ends Failed with Ray's message", func(t *testing.T) {
		checkFailingScript(env.For(t), job.Status.RayClusterName)
	})
	t.Run("deletion leaves no child", func(t *testing.T) {
		env := env.For(t)
		_, err := env.Kubectl("delete", "rayjobs", "--all", "--timeout=2m")
		env.Must(err)
		env.AwaitPods("", 0)
		env.Eventually("the children to go", func() error {
			if after := everyObject(env); !slices.Equal(before, after) {
				return fmt.Errorf("the namespace holds %v, and held %v before the job", after, before)
			}
			return nil
		})
	})
}

func checkTokenIsNeeded(t *testing.T, env *Env, job *rayv1.RayJob) {
	t.Run("the dashboard answers only to the token", func(t *testing.T) {
		checkDashboardWantsToken(env.For(t), job)
	})
	t.Run("a submitter without the right token ends at once and says why", func(t *testing.T) {
		const small = "image: " + submitterImage + ", args: [--, echo, hello]"
		checkSubmitterIsRefused(env.For(t), job, small, "no-token", "", "the token is missing")
		checkSubmitterIsRefused(env.For(t), job, small, "wrong-token", "an-outdated-value", "RAY_AUTH_TOKEN is wrong")
	})
	t.Run("so does the submitter of the Ray image", func(t *testing.T) {
		env := env.For(t)
		script, err := os.ReadFile(harness.Path("internal/model/manifest/submitter.py"))
		env.Must(err)
		python := fmt.Sprintf("image: %s, command: [python, -c, %q]", RayImage, script)
		checkSubmitterIsRefused(env, job, python, "python-no-token", "", "the token is missing")
		checkSubmitterIsRefused(env, job, python, "python-wrapped-token", "first-half\nsecond-half", "line break")
	})
}

func checkTokenIsRefused(env *Env) {
	env.Namespace.Apply(
		strings.NewReplacer(newestRay, RayVersion, "{name: own}", "{name: refused}").Replace(ownSubmitterJob))
	status := requireOutcome(env, "refused", rayv1.JobDeploymentStatusValidationFailed, "").Status
	if !strings.Contains(status.Message, "rayVersion") || !strings.Contains(status.Message, "2.52.0") {
		env.T.Errorf("the message is %q", status.Message)
	}
}

func checkDashboardWantsToken(env *Env, job *rayv1.RayJob) {
	for _, c := range []struct {
		name, token string
		want        int
	}{
		{"no token", "", http.StatusUnauthorized},
		{"a wrong token", "an-outdated-value", http.StatusForbidden},
		{"the cluster's token", env.Token(job.Status.RayClusterName), http.StatusOK},
	} {
		request, err := http.NewRequestWithContext(env.T.Context(), http.MethodGet,
			"http://"+job.Status.DashboardURL+"/api/jobs/"+job.Status.JobID, nil)
		env.Must(err)
		if c.token != "" {
			request.Header.Set("Authorization", "Bearer "+c.token)
		}
		response, err := env.HTTPClient(30 * time.Second).Do(request)
		env.Must(err)
		env.Must(response.Body.Close())
		if response.StatusCode != c.want {
			env.T.Errorf("with %s the dashboard said %s, want %d", c.name, response.Status, c.want)
		}
	}
}

func checkSubmitterIsRefused(env *Env, job *rayv1.RayJob, program, name, token, cause string) {
	env.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %[1]s}
spec:
  restartPolicy: Never
  containers:
    - {name: submitter, %[2]s, env: [
        {name: RAY_DASHBOARD_ADDRESS, value: %[3]q},
        {name: RAY_JOB_SUBMISSION_ID, value: %[1]s},
        {name: RAY_AUTH_TOKEN, value: %[4]q}]}
`, name, program, job.Status.DashboardURL, token))
	// Far less than the ten minutes for which it waits for a dashboard that is merely not up.
	pod := harness.Await(env.Within(time.Minute), name, "fail", func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodFailed
	})
	log := env.Logs(name)
	code := pod.Status.ContainerStatuses[0].State.Terminated.ExitCode
	if code != 1 || !strings.Contains(log, "ERROR -- ") || !strings.Contains(log, cause) {
		env.T.Errorf("want exit code 1 and an error with %q, got %d and:\n%s", cause, code, log)
	}
	if start, _, _ := strings.Cut(token, "\n"); start != "" && strings.Contains(log, start) {
		env.T.Errorf("the submitter printed its token:\n%s", log)
	}
	env.Delete(pod)
}

func checkFailingScript(env *Env, cluster string) {
	env.Apply(`
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: failing}
spec:
  entrypoint: python /files/fail.py
  clusterSelector: {ray.io/cluster: ` + cluster + `}
`)
	const raised = "RuntimeError: the data is missing"
	status := requireOutcome(env, "failing", rayv1.JobDeploymentStatusFailed, rayv1.JobStatusFailed).Status
	if status.Reason != rayv1.ReasonAppFailed || !strings.Contains(status.Message, "exit code 1") ||
		!strings.Contains(status.Message, raised) {
		env.T.Errorf("it ended with reason %q and message %q", status.Reason, status.Message)
	}
	if log := requireSubmitterLog(env, "failing", raised); strings.Contains(log, "' succeeded") {
		env.T.Errorf("the submitter claims success:\n%s", log)
	}
}

// requireOutcome waits for a RayJob to end, and requires it to have ended like that.
func requireOutcome(env *Env, name string, deployment rayv1.JobDeploymentStatus, inRay rayv1.JobStatus) *rayv1.RayJob {
	env.T.Helper()
	job := harness.Await(env.Namespace, name, "end", func(job *rayv1.RayJob) bool {
		return job.Status.JobDeploymentStatus.Finished() ||
			job.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusValidationFailed
	})
	if status := job.Status; status.JobDeploymentStatus != deployment || status.JobStatus != inRay {
		env.T.Fatalf("RayJob %s ended %s and %s, want %s and %s: %s", name, status.JobDeploymentStatus,
			status.JobStatus, deployment, inRay, status.Message)
	}
	return job
}

// requireSubmitterLog waits for a RayJob's submitter to end, and requires each text once or more.
func requireSubmitterLog(env *Env, name string, texts ...string) string {
	env.T.Helper()
	log := env.Logs("--follow", "job/"+name)
	for _, text := range texts {
		if !strings.Contains(log, text) {
			env.T.Errorf("the log of job/%s lacks %q:\n%s", name, text, log)
		}
	}
	return log
}

// everyObject names the namespace's objects of every kind but events.
func everyObject(env *Env) []string {
	env.T.Helper()
	resources, err := env.Kubectl("api-resources", "--namespaced", "--verbs=list", "--output=name")
	env.Must(err)
	kinds := slices.DeleteFunc(strings.Fields(resources), func(kind string) bool {
		return strings.HasPrefix(kind, "events")
	})
	names, err := env.Kubectl("get", strings.Join(kinds, ","), "--output=name")
	env.Must(err)
	return slices.Sorted(strings.FieldsSeq(names))
}

// wheel makes a Python package, since the cluster has no index to install one from.
func wheel(env *Env, name string) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for path, content := range map[string]string{
		name + ".py":                     "WORDS = 'a local wheel'\n",
		name + "-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1.0\n",
		name + "-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		name + "-1.0.dist-info/RECORD":   "",
	} {
		file, err := archive.Create(path)
		env.Must(err)
		_, err = file.Write([]byte(content))
		env.Must(err)
	}
	env.Must(archive.Close())
	return packed.Bytes()
}
