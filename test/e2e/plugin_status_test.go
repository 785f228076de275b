//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// expectCause waits until status names a cause and what to try, and then deletes the object.
func (e pluginEnv) expectCause(object, cause, advice string) {
	e.T.Helper()
	want := regexp.MustCompile(`(?m)^Cause: .*` + cause + `.*\nTry: .*` + advice)
	var screen string
	e.Eventually("status to match "+want.String(), func() error {
		if screen = e.runUnlogged("status", object); !want.MatchString(screen) {
			return fmt.Errorf("it says:\n%s", screen)
		}
		return nil
	})
	e.T.Log("\n" + screen)
	if lines := strings.Count(screen, "\n"); lines > 30 {
		e.T.Errorf("%d lines are more than a screen", lines)
	}
	e.run("delete", object, "--yes")
	e.AwaitPods(rayv1.LabelIsRayNode, 0)
}

func TestThePluginsStatusNamesTheCause(t *testing.T) {
	e := newPluginEnv(t)
	e.Interval *= 4
	e.step("a misspelt image", func(e pluginEnv) {
		e.run("create", "cluster", "typo", "--image", e.misspeltImage(), "--worker-replicas", "0")
		e.expectCause("typo", `(ErrImagePull|ImagePullBackOff).*rayproject/rey`, "spelling")
	})
	e.step("too few GPUs", func(e pluginEnv) {
		manifest := e.run("job", "submit", "--dry-run", "--name", "gpus", "--head-gpu", "8",
			"--worker-replicas", "0", "--", "true")
		e.write("job.yaml", manifest, 0o644)
		_, err := e.Kubectl("apply", "-f", e.home+"/job.yaml")
		e.Must(err)
		e.expectCause("rayjob/gpus", `0/1 nodes are available: 1 Insufficient nvidia.com/gpu`, "accelerators")
	})
	e.step("a container killed for memory", func(e pluginEnv) {
		e.run("create", "cluster", "small", "--head-memory", "64Mi", "--worker-replicas", "0")
		e.expectCause("small", `OOMKilled: container ray-head`, "memory limit")
	})
	e.step("a Serve application that fails", func(e pluginEnv) {
		e.Apply(`
apiVersion: ray.io/v1
kind: RayService
metadata: {name: broken}
spec:
  serveConfigV2: 'applications: [{name: shop, import_path: "no_such_module:app"}]'
  rayClusterConfig:
    rayVersion: 2.54.0
    headGroupSpec:
      rayStartParams: {num-cpus: "1"}
      template: {spec: {containers: [{name: ray, image: "` + RayImage + `"}]}}`)
		e.expectCause("rayservice/broken", `shop is DEPLOY_FAILED.*No module named 'no_such_module'`, "import_path")
	})
	e.step("a quota", func(e pluginEnv) {
		e.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {requests.cpu: 1}}}")
		e.write("large.yaml", e.run("create", "cluster", "large", "--dry-run"), 0o644)
		_, err := e.Kubectl("apply", "-f", e.home+"/large.yaml")
		e.Must(err)
		e.expectCause("large", `exceeded quota: team, requested: requests.cpu=2`, "quota")
	})
}
