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
func (l laptop) expectCause(object, cause, advice string) {
	l.T.Helper()
	want := regexp.MustCompile(`(?m)^Cause: .*` + cause + `.*\nTry: .*` + advice)
	var screen string
	l.Eventually("status to match "+want.String(), func() error {
		if screen = l.quietly("status", object); !want.MatchString(screen) {
			return fmt.Errorf("it says:\n%s", screen)
		}
		return nil
	})
	l.T.Log("\n" + screen)
	if lines := strings.Count(screen, "\n"); lines > 30 {
		l.T.Errorf("%d lines are more than a screen", lines)
	}
	l.run("delete", object, "--yes")
	l.AwaitPods(rayv1.LabelIsRayNode, 0)
}

func TestThePluginsStatusNamesTheCause(t *testing.T) {
	l := newLaptop(t)
	l.Interval *= 4
	l.step("a misspelt image", func(l laptop) {
		l.run("create", "cluster", "typo", "--image", l.misspeltImage(), "--worker-replicas", "0")
		l.expectCause("typo", `(ErrImagePull|ImagePullBackOff).*rayproject/rey`, "spelling")
	})
	l.step("too few GPUs", func(l laptop) {
		manifest := l.run("job", "submit", "--dry-run", "--name", "gpus", "--head-gpu", "8",
			"--worker-replicas", "0", "--", "true")
		l.write("job.yaml", manifest, 0o644)
		_, err := l.Kubectl("apply", "-f", l.home+"/job.yaml")
		l.Must(err)
		l.expectCause("rayjob/gpus", `0/1 nodes are available: 1 Insufficient nvidia.com/gpu`, "accelerators")
	})
	l.step("a container killed for memory", func(l laptop) {
		l.run("create", "cluster", "small", "--head-memory", "64Mi", "--worker-replicas", "0")
		l.expectCause("small", `OOMKilled: container ray-head`, "memory limit")
	})
	l.step("a Serve application that fails", func(l laptop) {
		l.Apply(`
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
		l.expectCause("rayservice/broken", `shop is DEPLOY_FAILED.*No module named 'no_such_module'`, "import_path")
	})
	l.step("a quota", func(l laptop) {
		l.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {requests.cpu: 1}}}")
		l.write("large.yaml", l.run("create", "cluster", "large", "--dry-run"), 0o644)
		_, err := l.Kubectl("apply", "-f", l.home+"/large.yaml")
		l.Must(err)
		l.expectCause("large", `exceeded quota: team, requested: requests.cpu=2`, "quota")
	})
}
