//go:build e2e

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

const emptyGreeting = "ValueError: the greeting is empty"

// startHeadOnlyGreeter runs the example on a head alone, and returns its URL and its spec.
func (e *Env) startHeadOnlyGreeter() (string, rayv1.RayServiceSpec) {
	e.T.Helper()
	e.createGreeter(func(spec *rayv1.RayServiceSpec) {
		headOnly(spec)
		spec.UpgradeStrategy, spec.RayClusterDeletionDelaySeconds = nil, new(int32(3))
	})
	e.awaitGreeterSteady()
	url := e.serveURL()
	e.awaitGreeting(url, "Hello")
	return url, harness.Get[rayv1.RayService](e.Namespace, greeter).Spec
}

// Each scenario starts from the cluster that the one before has left.
func TestABrokenServeConfigIsUndoneWithNoSetting(t *testing.T) {
	env := NewEnv(t)
	url, good := env.startHeadOnlyGreeter()

	// Ray stops the only replica before it starts the next, so this does cost requests.
	t.Run("a constructor that raises", func(t *testing.T) {
		env := env.For(t)
		env.load(url, func() {
			edited := time.Now()
			env.expectRollback(good, emptyGreeting, func(spec *rayv1.RayServiceSpec) {
				spec.ServeConfigV2 = greeterConfig("greeter:build", "", 1)
			})
			env.awaitGreeting(url, "Hello")
			t.Logf("it answered again %s after the edit", time.Since(edited).Round(time.Second))
		})
		env.wantPromptRollback()
	})

	t.Run("the same in a deployment that scales from zero", func(t *testing.T) {
		env := env.For(t)
		env.editGreeter(func(spec *rayv1.RayServiceSpec) {
			spec.ServeConfigV2 = `applications: [{name: greeter, import_path: "greeter:build", args: {greeting: ""},
  deployments: [{name: Greeter, autoscaling_config: {min_replicas: 0, initial_replicas: 0, max_replicas: 1}}]}]`
		})
		env.awaitGreeter("count as done", func(status *rayv1.RayServiceStatuses) bool { return status.Cause == "" })
		env.load(url, func() {
			env.awaitGreeter("be rolled back", rolledBack)
			env.awaitGreeting(url, "Hello")
		})
	})

	t.Run("a runtime_env that cannot be set up", func(t *testing.T) {
		env := env.For(t)
		env.underLoad(url, []string{"Hello"}, func() {
			env.expectRollback(good, "absent.zip", func(spec *rayv1.RayServiceSpec) {
				spec.ServeConfigV2 = `applications: [{name: greeter, import_path: "greeter:build",
  runtime_env: {working_dir: "file:///absent.zip"}}]`
			})
		})
	})
}

func rolledBack(status *rayv1.RayServiceStatuses) bool {
	return meta.IsStatusConditionTrue(status.Conditions, rayv1.ConditionRolledBack)
}

// reportTime prints when Serve's controller first logged that the application had failed.
const reportTime = `date +%s.%N --date "$(cat /tmp/ray/session_latest/logs/serve/controller_*.log |
grep -E -m 1 'Failed to update the deployments|are UNHEALTHY' | cut -d ' ' -f 2,3)"`

// wantPromptRollback compares the time of the rollback with that of Ray's report, by Ray's own log.
func (e *Env) wantPromptRollback() {
	e.T.Helper()
	status := harness.Get[rayv1.RayService](e.Namespace, greeter).Status
	head := status.ActiveServiceStatus.RayClusterStatus.Head.PodName
	output, err := e.Kubectl("exec", head, "--container", "ray-head", "--", "sh", "-c", reportTime)
	e.Must(err)
	reported, err := strconv.ParseFloat(strings.TrimSpace(output), 64)
	e.Must(err)
	undone := meta.FindStatusCondition(status.Conditions, rayv1.ConditionRolledBack)
	took := undone.LastTransitionTime.Unix() - int64(reported)
	if e.T.Logf("rolled back %d s after Ray's report: %s", took, undone.Message); took < 0 || took > 30 {
		e.T.Error("want it within 30 s")
	}
}

func TestAModelThatTakesTwoMinutesToLoadIsNotRolledBack(t *testing.T) {
	env := NewEnv(t)
	env.Apply(`
apiVersion: v1
kind: ConfigMap
metadata: {name: slow-code}
data:
  slow.py: |
    import time
    from ray import serve

    @serve.deployment
    class Model:
        def __init__(self, seconds):
            time.sleep(seconds)
            self.answer = f"loaded in {seconds} s"

        def __call__(self):
            return self.answer

    def build(args):
        return Model.bind(args["seconds"])
`)
	loadFor := func(spec *rayv1.RayServiceSpec, seconds int) {
		const config = `applications: [{name: model, import_path: "slow:build", args: {seconds: %d}}]`
		spec.ServeConfigV2 = fmt.Sprintf(config, seconds)
	}
	env.createGreeter(func(spec *rayv1.RayServiceSpec) {
		headOnly(spec)
		spec.RayClusterSpec.HeadGroupSpec.Template.Spec.Volumes[0].ConfigMap.Name = "slow-code"
		loadFor(spec, 0)
	})
	env.awaitGreeterSteady()

	edited := env.editGreeter(func(spec *rayv1.RayServiceSpec) { loadFor(spec, 120) })
	env.Within(4*time.Minute).Eventually("the edit is done", func() error {
		switch status := harness.Get[rayv1.RayService](env.Namespace, greeter).Status; {
		case rolledBack(&status):
			t.Fatal(status.Cause)
		case status.ObservedGeneration < edited.Generation || status.Cause != "":
			return fmt.Errorf("generation %d: %s", status.ObservedGeneration, status.Cause)
		}
		return nil
	})
	env.awaitGreeting(env.serveURL(), "loaded in 120 s")
}

func TestABrokenServeConfigThatIsTriedOnANewClusterFailsNoRequest(t *testing.T) {
	env := NewEnv(t)
	url, good := env.startHeadOnlyGreeter()
	env.underLoad(url, []string{"Hello"}, func() {
		env.expectRollback(good, emptyGreeting, func(spec *rayv1.RayServiceSpec) {
			spec.UpgradeStrategy = &rayv1.RayServiceUpgradeStrategy{ServeConfigUpdate: rayv1.ServeConfigNewCluster}
			spec.ServeConfigV2 = greeterConfig("greeter:build", "", 1)
		})
	})
}
