package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/test/harness"
)

// stageBusyPool makes the pool gpu as an operator would leave it: with a cluster that starts, one that the job
// sweep-0 has claimed as under Kueue, and two jobs that wait, of which the younger has the higher priority.
func (e *Env) stageBusyPool(user string) {
	e.T.Helper()
	e.stage(`{apiVersion: remora.ray.io/v1alpha1, kind: RayClusterPool, metadata: {name: gpu},
  spec: {warm: 1, maxClusters: 2, template: {spec: ` + jobsCluster + `}},
  status: {starting: 1, claimed: 1, waiting: 2, cause: "cluster gpu-fresh: starting", conditions: [
    {type: Ready, status: "False", reason: ClustersStarting, message: "", lastTransitionTime: "` + ago(0) + `"}]}}`)
	job := func(name, metadata, status string) {
		e.stage(fmt.Sprintf(`{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: %s, %s},
  spec: {entrypoint: train, clusterSelector: {remora.ray.io/pool: gpu}}, status: {%s}}`, name, metadata, status))
	}
	job("sweep-0", `labels: {remora.ray.io/sweep: rates}, annotations: {remora.ray.io/submitted-by: "`+user+`",
  remora.ray.io/parameters: '{"seed": "2", "lr": "0.1"}'}`,
		"jobDeploymentStatus: Running, jobStatus: RUNNING, rayClusterName: gpu-taken")
	job("early", "annotations: {remora.ray.io/submitted-by: 'system:serviceaccount:ci:bot'}",
		"jobDeploymentStatus: Initializing, cause: at place 2 in the queue of pool gpu")
	job("urgent", `annotations: {remora.ray.io/priority: "5"}`,
		"jobDeploymentStatus: Initializing, cause: at place 1 in the queue of pool gpu")
	e.stage(fmt.Sprintf(`{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: gpu-taken,
  labels: {remora.ray.io/pool: gpu, ray.io/originated-from-crd: RayJob},
  ownerReferences: [{apiVersion: ray.io/v1, kind: RayJob, name: sweep-0, uid: %s}]},
  spec: %s, status: {conditions: [%s], %s}}
---
{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: gpu-fresh, labels: {remora.ray.io/pool: gpu},
  ownerReferences: [{apiVersion: remora.ray.io/v1alpha1, kind: RayClusterPool, name: gpu, uid: %s, controller: true}]},
  spec: %[2]s, status: {conditions: [%[6]s], %[4]s, cause: "Unschedulable: 3 Insufficient nvidia.com/gpu"}}`,
		harness.Get[rayv1.RayJob](e.Namespace, "sweep-0").UID, jobsCluster, trueCondition("Ready"),
		desiredResources(8, 64, 1), harness.Get[v1alpha1.RayClusterPool](e.Namespace, "gpu").UID,
		trueCondition("HeadPodReady")))
}

func (e *Env) adminName() string {
	e.T.Helper()
	client, err := ops.New(AdminConfig())
	e.Must(err)
	name, err := client.User(e.T.Context())
	e.Must(err)
	return name
}

func TestConsoleLeadsBetweenAPoolItsClustersAndItsJobs(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	me := env.adminName()
	env.stageBusyPool(me)
	page := env.openConsole()
	page.seeRows(env, "early", "gpu", "gpu-fresh", "gpu-taken", "sweep-0", "urgent")
	page.See(".line", "early", "Job · ci:bot", "Queued", "at place 2")
	page.See(".resources", "GPUs 2 CPUs 16")
	page.Screenshot("overview-pool")
	page.Click(".segments button", "Mine")
	page.seeRows(env, "sweep-0")

	page.Click(".rows a", "sweep-0")
	page.See(".facts", "Submitted by "+me, "Sweep rates", "lr=0.1 seed=2")
	page.Click(".facts a", "gpu-taken")
	page.See(".facts", "Job sweep-0", "Pool gpu")
	page.Click(".facts a[href*='/pool/']")
	page.seeState("Starting")
	page.See(".notice", "Insufficient nvidia.com/gpu", "No node has that many accelerators free")
	page.See("[aria-label=Clusters] tbody tr:first-child", "gpu-fresh")
	page.See("[aria-label=Clusters] tbody tr:last-child", "gpu-taken Ready sweep-0")
	page.See("[aria-label=Queue] tbody tr:first-child", "urgent – 1 5")
	page.See("[aria-label=Queue] tbody tr:last-child", "early system:serviceaccount:ci:bot 2 0")
	page.See(".facts", "Warm 0 of 1", "Limit 2")
	page.Screenshot("pool")
	env.Delete(harness.Get[rayv1.RayJob](env.Namespace, "urgent"))
	page.See("[aria-label=Queue] tbody tr:first-child", "early system:serviceaccount:ci:bot 1 0")

	page.act("Delete")
	page.See("dialog", "Running jobs go on", "rayjob/early waits for rayclusterpool/gpu, and will not start")
	page.Click("dialog button:not([aria-busy=true])", "Delete")
	harness.AwaitGone[v1alpha1.RayClusterPool](env.Namespace, "gpu")
}

func TestConsoleKeepsTheVariablesOfAJobOnAPoolInASecret(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: wandb}, stringData: {WANDB_KEY: k}}
---
{apiVersion: v1, kind: Secret, metadata: {name: registry}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadOnlyMany], resources: {requests: {storage: 1Gi}}}}
---
` + strings.Replace(poolWith(""), "small", "gpu", 1))
	page := env.openConsole()
	page.Click(".bar a", "New job")
	for field, text := range map[string]string{
		"name": "tune", "entrypoint": "python tune.py", "runtimeEnv": "pip: [numpy]", "pip": "torch",
		"variables": "HUB_TOKEN=hunter22", "secrets": "wandb", "retries": "2", "deadline": "90m",
		"volumes": "data:/data:ro", "tolerations": "gpu:NoSchedule", "imagePullSecrets": "registry",
	} {
		page.Fill("[name="+field+"]", text)
	}
	page.See(".yaml", "claimName: data", "key: gpu", "name: registry", "name: wandb")
	page.Fill("[name=queue]", "team")
	page.See("form [role=alert]", "Kueue queue: this Kubernetes cluster lacks the CRD")
	page.Fill("[name=pool]", "gpu")
	page.Fill("[name=priority]", "3")
	page.SeeNo("[name=volumes]")
	page.See(".yaml", "remora.ray.io/pool: gpu", `priority: "3"`, "backoffLimit: 2", "activeDeadlineSeconds: 5400")
	page.Screenshot("new-job-pool")
	page.Click("button", "Create the job")
	page.See(".facts", "Pool gpu", "Submitted by "+env.adminName())

	job := harness.Get[rayv1.RayJob](env.Namespace, "tune")
	stored, _ := json.Marshal(job)
	if strings.Contains(string(stored), "hunter22") || job.Spec.RayClusterSpec != nil ||
		job.Annotations[rayv1.AnnotationEnvSecrets] != "wandb" {
		t.Errorf("the job is %s", stored)
	}
	secret := harness.Get[corev1.Secret](env.Namespace, job.Annotations[rayv1.AnnotationRuntimeEnvSecret])
	const want = `{"env_vars":{"HUB_TOKEN":"hunter22"},"pip":["numpy","torch"]}`
	if diff := cmp.Diff(want, string(secret.Data[rayv1.RuntimeEnvSecretKey])); diff != "" {
		t.Errorf("its Secret (-want +got):\n%s", diff)
	}
}
