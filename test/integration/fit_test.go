package integration

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/limits"
	"github.com/remora-ray/remora/test/harness"
)

// limitTo gives the namespace the LimitRange caps.
func (e *Env) limitTo(items string) {
	e.T.Helper()
	e.Apply(`{apiVersion: v1, kind: LimitRange, metadata: {name: caps}, spec: {limits: [` + items + `]}}`)
}

// allow gives the namespace the ResourceQuota team, and waits until it is counted.
func (e *Env) allow(hard string) {
	e.T.Helper()
	e.Apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {` + hard + `}}}`)
	harness.Await(e.Namespace, "team", "be counted",
		func(q *corev1.ResourceQuota) bool { return len(q.Status.Used) == len(q.Spec.Hard) })
}

func (e *Env) enforceRestricted() {
	e.T.Helper()
	_, err := e.Kubectl("label", "namespace", e.Name, "pod-security.kubernetes.io/enforce=restricted")
	e.Must(err)
	e.Eventually("the level to apply", func() error {
		err := e.TryApply(
			`{apiVersion: v1, kind: Pod, metadata: {name: root}, spec: {containers: [{name: c, image: c}]}}`,
			client.DryRunAll)
		if err == nil || !strings.Contains(err.Error(), "PodSecurity") {
			return errors.Join(errors.New("it does not"), err)
		}
		return nil
	})
}

// grantRayAnd gives a user all rights on the Ray kinds, and these rules.
func (e *Env) grantRayAnd(user, rules string) {
	e.T.Helper()
	e.Apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %[1]s},
  rules: [{apiGroups: [ray.io], resources: ["*"], verbs: ["*"]}, %s]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s},
  roleRef: {kind: Role, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}`, user, rules))
	e.Eventually("the rights to apply", func() error {
		_, err := e.Kubectl("get", "rayclusters", "--as", user)
		return err
	})
}

const everyAddition = `
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: %s}
spec:
  entrypoint: "true"
  submissionMode: %s
  runtimeEnvYAML: %q
  rayClusterSpec:
    rayVersion: 2.54.0
    enableInTreeAutoscaling: true
    tlsOptions: {enabled: true}
    gcsFaultToleranceOptions: {redisAddress: redis}
    historyServerOptions:
      collectorOptions: {image: collector, env: [{name: STORAGE_BACKEND, value: gcs}, {name: GCS_BUCKET, value: b}]}
    headGroupSpec:
      template: &pod
        spec:
          containers:
            - name: ray
              image: ray
              resources: {limits: {cpu: 750m, memory: 768Mi, ephemeral-storage: 1Gi}}
              securityContext:
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
    workerGroupSpecs: [{groupName: w, replicas: 1, rayStartParams: {}, template: *pod}]`

func TestEveryContainerThatTheOperatorAddsFitsTheNamespace(t *testing.T) {
	t.Parallel()
	for name, items := range map[string]string{
		"narrow": `{type: Container, min: {cpu: 600m, memory: 600Mi}, max: {cpu: 800m, memory: 800Mi}}`,
		"ratios": `{type: Container, maxLimitRequestRatio: {cpu: 1100m, memory: 1, ephemeral-storage: 2}}`,
		"pods": `{type: Pod, min: {cpu: 700m, memory: 700Mi}, max: {cpu: 1800m, memory: 1600Mi}, ` +
			`maxLimitRequestRatio: {cpu: 1200m}}`,
	} {
		t.Run(name, func(t *testing.T) {
			env := NewEnv(t)
			env.enforceRestricted()
			env.limitTo(items)
			env.allow("limits.cpu: 99, limits.memory: 99Gi, requests.cpu: 99, requests.memory: 99Gi")
			env.StartOperator("--submitter-image=small")
			admit := func(job string) {
				t.Helper()
				env.Must(env.Client.Create(t.Context(),
					podOf(harness.AwaitExists[batchv1.Job](env.Namespace, job)), client.DryRunAll))
			}
			env.Apply(fmt.Sprintf(everyAddition, "small", rayv1.K8sJobMode, ""))
			env.Apply(fmt.Sprintf(everyAddition, "sdk", rayv1.K8sJobMode, "working_dir: /app"))
			env.Apply(fmt.Sprintf(everyAddition, "sidecar", rayv1.SidecarMode, ""))
			env.ReadyPods(rayv1.LabelIsRayNode, 6)
			admit("small")
			admit("sdk")

			cluster := harness.Get[rayv1.RayJob](env.Namespace, "sidecar").Status.RayClusterName
			env.Delete(harness.Get[rayv1.RayCluster](env.Namespace, cluster))
			admit(cluster + "-redis-cleanup")
		})
	}
}

func TestLimitRangesAreJudgedAsTheAPIServerJudgesThem(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	amount := func() string { return []string{"100m", "200m", "500m", "1", "1100m", "2"}[random.IntN(6)] }
	container := func(name string) string {
		resources := []string{
			"", "requests: {cpu: " + amount() + "}", "limits: {cpu: " + amount() + "}",
			"requests: {cpu: 1}, limits: {cpu: 1100m}",
		}
		return fmt.Sprintf("{name: %s, image: x, resources: {%s}}", name, resources[random.IntN(len(resources))])
	}
	for _, items := range []string{
		"{type: Container, min: {cpu: 200m}, max: {cpu: 1100m}}",
		"{type: Container, maxLimitRequestRatio: {cpu: 1100m}}",
		"{type: Container, default: {cpu: 500m}, defaultRequest: {cpu: 100m}}, {type: Pod, max: {cpu: 2}}",
		"{type: Pod, min: {cpu: 1}, max: {cpu: 3}, maxLimitRequestRatio: {cpu: 1100m}}",
	} {
		env := NewEnv(t)
		env.limitTo(items)
		ranges, verdicts := limits.Ranges{*harness.Get[corev1.LimitRange](env.Namespace, "caps")}, map[bool]int{}
		for range 50 {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p"}}
			spec := fmt.Sprintf("{containers: [%s, %s], initContainers: [%s]}", container("a"), container("b"),
				container("c"))
			env.Must(yaml.UnmarshalStrict([]byte(spec), &pod.Spec))
			violations := ranges.Check(&pod.Spec)
			err := env.Client.Create(t.Context(), pod, client.DryRunAll)
			if verdicts[err == nil]++; (err == nil) != (len(violations) == 0) {
				t.Errorf("%s under %s: we say %v, and the API server %v", spec, items, violations, err)
			}
		}
		if len(verdicts) != 2 {
			t.Errorf("%s gave only %v", items, verdicts)
		}
	}
}

func TestThePluginsDefaultsFitTheNamespace(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.plugin("create cluster plain").expect(0)
	ray := harness.Get[rayv1.RayCluster](env.Namespace, "plain").Spec.HeadGroupSpec.Template.Spec.Containers[0]
	if ray.SecurityContext != nil || !ray.Resources.Limits.Cpu().IsZero() {
		t.Errorf("without rules, the head is %+v", ray)
	}
	env.plugin("delete plain --yes").expect(0)

	env.enforceRestricted()
	env.limitTo("{type: Container, min: {cpu: 250m}, default: {cpu: 500m}, max: {memory: 3584Mi}}")
	env.allow("limits.cpu: 4, requests.memory: 12Gi")
	// Neither may read all that an administrator may.
	env.grantRayAnd("member",
		`{apiGroups: [""], resources: [pods, limitranges, resourcequotas], verbs: [list, create]}`)
	env.grantRayAnd("reader",
		`{apiGroups: [""], resources: [namespaces, limitranges, resourcequotas], verbs: [get, list]}`)
	env.StartOperator()
	for _, user := range []string{"member", "reader"} {
		env.plugin("create cluster "+user+" --autoscaler v2 --image team/train:v3 --as "+user).expect(0,
			"To fit the namespace, --head-cpu is 1, --worker-cpu is 1, "+
				"--head-memory is 3584Mi, --worker-memory is 3584Mi.",
			"Ray runs as user 1000. If the image needs another, set --run-as-user.")
		env.AwaitPods(rayv1.LabelCluster+"="+user, 2)
		env.plugin("create workergroup more -c "+user+" --worker-cpu 1 --as "+user).
			expect(0, "--worker-memory is 3584Mi")
		env.AwaitPods(rayv1.LabelCluster+"="+user, 3)
		env.plugin("delete " + user + " --yes").expect(0)
		harness.Await(env.Namespace, "team", "be free", func(q *corev1.ResourceQuota) bool {
			return q.Status.Used.Name(corev1.ResourceLimitsCPU, "").IsZero()
		})
	}
}

func TestThePluginSaysWhatCannotFitBeforeItCreatesAnything(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.enforceRestricted()
	env.limitTo("{type: Container, max: {memory: 8Gi}}, {type: Pod, max: {cpu: 4}}")
	env.allow("limits.cpu: 6, requests.nvidia.com/gpu: 2")
	file := filepath.Join(t.TempDir(), "job.yaml")
	dryRun := env.plugin("job submit --dry-run -- true")
	dryRun.expect(0)
	env.Must(os.WriteFile(file, []byte(dryRun.printed.String()), 0o600))

	for flags, want := range map[string]string{
		"--worker-memory 16Gi": "a worker needs 16Gi of memory, and LimitRange caps allows at most 8Gi " +
			"(see --worker-memory)",
		"--head-cpu 5": "the whole pod of the head needs 5 of cpu, " +
			"and LimitRange caps allows at most 4 (see --head-cpu)",
		"--worker-cpu 2 --worker-replicas 3": "it needs 6500m of limits.cpu " +
			"(500m for the head + 3 × 2 for a worker), " +
			"and ResourceQuota team allows 6 (see --head-cpu, --worker-cpu, --worker-replicas)",
		"--worker-gpu 4": "needs 4 of requests.nvidia.com/gpu",
		"--worker-gpu 4 --labels kueue.x-k8s.io/queue-name=q": "ResourceQuota team allows 2",
		"--run-as-user 0": "runAsUser=0",
		"-f " + file:      "the head has no limit on cpu, and ResourceQuota team wants one",
	} {
		env.plugin("job submit "+flags+" -- true").expect(1, "does not fit the namespace", want)
	}
	env.plugin("get jobs").expect(0, "There are no jobs")

	env.StartOperator()
	env.plugin("create cluster first --autoscaler v2 --worker-max-replicas 8").expect(0,
		"It cannot get all its workers: with them it needs 18500m of limits.cpu")
	env.AwaitPods(rayv1.LabelIsRayNode, 2)
	env.plugin("create cluster second").expect(0,
		"It has to wait for room: it needs 4 of limits.cpu", "has 1500m of 6 free", "created")
	said := env.plugin("create cluster third --labels kueue.x-k8s.io/queue-name=q").expect(0)
	if strings.Contains(said, "wait") {
		t.Errorf("a queued cluster was told: %s", said)
	}
}

func TestConsolesFormFitsTheNamespaceOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.enforceRestricted()
	env.allow("limits.cpu: 4, limits.memory: 8Gi")
	env.StartOperator("--submitter-image=small")
	page := env.openConsole()
	page.Click(".bar a", "New job")
	page.Fill("[name=name]", "train")
	page.Fill("[name=entrypoint]", "python train.py")
	page.Fill("[name=workerCPU]", "3")
	page.See("form [role=alert]",
		"needs 4500m of limits.cpu (500m for the head + 3 for a worker + 1 for the submitter)", "Workers CPUs")
	page.Fill("[name=workerCPU]", " ")
	page.See("form [role=alert]", "Head CPUs is 1, Workers CPUs is 1, Head Memory is 3Gi")
	page.See(".yaml", "runAsNonRoot: true")
	page.Screenshot("new-job-fitted")
	page.Click("button", "Create the job")
	env.ReadyPods(rayv1.LabelIsRayNode, 2)
	env.Must(env.Client.Create(t.Context(), podOf(harness.AwaitExists[batchv1.Job](env.Namespace, "train"))))
}

func TestAnAddedGroupMustFitBesideItsCluster(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.allow("requests.cpu: 4")
	env.plugin("create cluster c --head-cpu 1 --worker-cpu 2").expect(0)
	env.plugin("create workergroup large -c c --worker-cpu 2").expect(1, "needs 2 of requests.cpu", "has 1 of 4 free")
	env.plugin("create workergroup small -c c").expect(0, "--worker-cpu is 1")
	env.plugin("scale cluster c -w small --replicas 3").
		expect(0, "It cannot get all its workers", "needs 6 of requests.cpu")
}
