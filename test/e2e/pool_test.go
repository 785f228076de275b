//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/test/harness"
)

func onPool(job *rayv1.RayJob) {
	job.Spec.RayClusterSpec, job.Spec.ClusterSelector = nil, map[string]string{rayv1.LabelPool: "small"}
}

// createPool makes a pool of heads with one warm, and returns the name of that cluster once it is ready.
func (e jobEnv) createPool(edit func(*v1alpha1.RayClusterPool)) string {
	e.T.Helper()
	pool := &v1alpha1.RayClusterPool{ObjectMeta: metav1.ObjectMeta{Name: "small"}}
	pool.Spec.Warm, pool.Spec.Template.Spec = 1, *e.headOnly()
	edit(pool)
	e.Must(e.Client.Create(e.T.Context(), pool))
	harness.Await(e.Namespace, "small", "be warm", func(pool *v1alpha1.RayClusterPool) bool {
		return pool.Status.Warm == 1
	})
	return e.AwaitReadyPods(rayv1.LabelIsRayNode, 1)[0].Labels[rayv1.LabelCluster]
}

func (e jobEnv) awaitCause(name, text string) {
	e.T.Helper()
	harness.Await(e.Namespace, name, "say "+text, func(job *rayv1.RayJob) bool {
		return strings.Contains(job.Status.Cause, text)
	})
}

func TestAPoolServesEachAttemptAClusterOfItsOwnAndItsDeletionEndsNoJob(t *testing.T) {
	plugin := newPluginEnv(t)
	env := newJobEnvIn(t, plugin.Env)
	warm := env.createPool(func(pool *v1alpha1.RayClusterPool) {
		pool.Spec.MaxClusters, pool.Spec.Template.Spec.AuthOptions = new(int32(1)), nil
	})
	head := env.head(warm)

	env.create("first", "", onPool, func(job *rayv1.RayJob) { job.Spec.BackoffLimit = new(int32(1)) })
	if job := env.awaitRunning("first", 1); job.Status.RayClusterName != warm || env.head(warm).UID != head.UID {
		t.Fatalf("it runs on %s, and not on the warm head of %s", job.Status.RayClusterName, warm)
	}
	if rayHasTokens && env.Token(warm) == "" {
		t.Error("the cluster has no token")
	}
	env.create("second", "", onPool, func(job *rayv1.RayJob) { job.Spec.SubmitterConfig = &rayv1.SubmitterConfig{} })
	env.awaitCause("second", "at place 1 in the queue of pool small: the pool is at its limit of 1")

	env.end("first", 3)
	first := env.expect("first", "Failed FAILED AppFailed failed=2 runs=2")
	if retried := first.Status.Attempts[1].RayClusterName; retried == warm {
		t.Errorf("both attempts ran on %s", warm)
	}
	env.awaitRunning("second", 1)
	env.Delete(harness.Get[v1alpha1.RayClusterPool](env.Namespace, "small"))
	harness.AwaitGone[v1alpha1.RayClusterPool](env.Namespace, "small")
	env.end("second", 0)
	env.expect("second", ranAndSucceeded)
	env.expectLog(env.Logs("job/second"), "second is ending")
	env.AwaitPods(rayv1.LabelIsRayNode, 0)

	plugin.run("delete", "rayjob/first", "--yes")
	if log := plugin.run("job", "logs", "first"); strings.Count(log, "first is ending") != 2 {
		t.Errorf("history has not both attempts:\n%s", log)
	}
	if runs := plugin.run("history"); strings.Contains(runs, "raycluster/") {
		t.Errorf("history has the pool's clusters as runs:\n%s", runs)
	}
}

func TestKueueCountsAPoolsClusterOnceAlsoForAJobThatNamesTheQueue(t *testing.T) {
	env := newJobEnv(t)
	startKueue(env.Env)
	queue := map[string]string{rayv1.LabelKueueQueue: "team"}
	warm := env.createPool(func(pool *v1alpha1.RayClusterPool) {
		pool.Labels = queue
		pool.Spec.Template.Spec.HeadGroupSpec.Template.Spec.Containers[0].Resources.Requests = corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("600m"),
		}
	})
	countedOnce := func() error {
		used, err := env.Kubectl("get", "localqueue", "team", "--output",
			"jsonpath={.status.admittedWorkloads} {.status.flavorsUsage[0].resources[0].total}")
		if err == nil && used != "1 600m" {
			return fmt.Errorf("its workloads and CPUs are %q", used)
		}
		return err
	}
	env.Eventually("the queue to count the warm cluster", countedOnce)

	env.create("first", "", onPool, func(job *rayv1.RayJob) { job.Labels = queue })
	if job := env.awaitRunning("first", 1); job.Status.RayClusterName != warm {
		t.Fatalf("it runs on %s, and not on %s", job.Status.RayClusterName, warm)
	}
	env.create("second", "", onPool)
	env.awaitCause("second", "at place 1 in the queue of pool small: cluster small-")
	env.Consistently("the queue counts the claimed cluster alone", 8*time.Second, countedOnce)
	env.end("first", 0)
	env.expect("first", ranAndSucceeded)
	env.end("second", 0)
	env.expect("second", ranAndSucceeded)
	env.Delete(harness.Get[v1alpha1.RayClusterPool](env.Namespace, "small"))
	env.AwaitPods(rayv1.LabelIsRayNode, 0)
}

const secretScript = `
import hashlib, os, ray
def digest():
    return hashlib.sha256(os.environ["PASSWORD"].encode()).hexdigest()
print("driver", digest(), "task", ray.get(ray.remote(digest).remote()))
raise RuntimeError("cannot log in with " + os.environ["PASSWORD"])
`

func TestEachRayOnAPoolGetsASecretUnchangedAndNoRecordShowsIt(t *testing.T) {
	const password = `k3$HOME-${PATH}$$xPq${NOT_SET}`
	plugin := newPluginEnv(t)
	newJobEnvIn(t, plugin.Env).createPool(func(pool *v1alpha1.RayClusterPool) { pool.Spec.MaxClusters = new(int32(1)) })
	plugin.Must(plugin.Client.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "db"}, StringData: map[string]string{"PASSWORD": password},
	}))
	plugin.write("project/main.py", secretScript, 0o644)
	plugin.start("job", "submit", "--name", "login", "--pool", "small", "--secret", "db", "--working-dir", "project",
		"--", "python", "main.py").expect(1, fmt.Sprintf("driver %x task %[1]x", sha256.Sum256([]byte(password))))

	object, err := plugin.Kubectl("get", "rayjob/login", "--output=yaml")
	plugin.Must(err)
	plugin.run("delete", "pool/small", "rayjob/login", "--yes")
	plugin.AwaitPods(rayv1.LabelIsRayNode, 0)
	for place, text := range map[string]string{"status": object, "log": plugin.run("job", "logs", "login")} {
		if strings.Contains(text, "xPq") || !strings.Contains(text, "cannot log in with") {
			t.Errorf("the job's %s shows the password, or not the error:\n%s", place, text)
		}
	}
}
