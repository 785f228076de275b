//go:build e2e

package e2e

import (
	"errors"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remora-ray/remora/test/harness"
)

const nobody = 65534

// curlAs returns the HTTP status that a user of this machine gets.
func (e pluginEnv) curlAs(uid uint32, url string) string {
	curl := exec.CommandContext(e.T.Context(), "curl", "--disable", "--silent", "--noproxy", "*", "--max-time", "20",
		"--output", "/dev/null", "--write-out", "%{http_code}", url)
	curl.Dir, curl.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	status, _ := curl.Output() // A closed connection gives 000.
	return string(status)
}

func TestASessionLendsTheTokenToNoOtherUser(t *testing.T) {
	e := newPluginEnv(t)
	e.write("dev.yaml", `{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: dev}, spec: {
  rayVersion: 2.54.0, authOptions: {mode: token},
  headGroupSpec: {template: {spec: {containers: [
    {name: ray, image: "rayproject/ray:2.54.0", resources: {requests: {cpu: 2}}}]}}}}}`, 0o600)
	_, err := e.Kubectl("apply", "--filename", e.home+"/dev.yaml")
	e.Must(err)
	_, err = e.Kubectl("wait", "raycluster/dev", "--for=condition=Ready", "--timeout=3m")
	e.Must(err)

	const dashboard = `Ray Dashboard: (\S+)\n`
	linux := e.start("session", "dev", "--port", "0", "--verbose")
	guarded, client := linux.await(dashboard), linux.await(`Client: ray://(\S+)\n`)
	// Like macOS and Windows, WSL does not say whose a connection is.
	elsewhere := e.launch("", "/usr/bin/env", "WSL_DISTRO_NAME=any",
		harness.Path("bin/kubectl-ray"), "session", "dev", "--port", "0")
	plain, secret := elsewhere.await(dashboard), elsewhere.await(`yourself:\s+(\S+)/\n`)
	e.Eventually("the dashboard to start", func() error {
		if status := e.curlAs(0, guarded); status != "200" {
			return errors.New("it answers " + status)
		}
		return nil
	})

	want := map[string]string{
		"its user":                           "200",
		"its user, by name":                  "200",
		"another user":                       "403",
		"another user, at Ray Client's port": "000",
		"elsewhere, with the secret":         "200",
		"elsewhere, without":                 "401",
	}
	byName := strings.Replace(guarded, "127.0.0.1", "localhost", 1)
	got := map[string]string{
		"its user":                           e.curlAs(0, guarded+"/api/jobs/"),
		"its user, by name":                  e.curlAs(0, byName+"/api/jobs/"),
		"another user":                       e.curlAs(nobody, guarded+"/api/jobs/"),
		"another user, at Ray Client's port": e.curlAs(nobody, "http://"+client),
		"elsewhere, with the secret":         e.curlAs(0, secret+"/api/jobs/"),
		"elsewhere, without":                 e.curlAs(nobody, plain+"/api/jobs/"),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	linux.interrupt().expect(0, "It is not yours, and was closed")
	elsewhere.interrupt().expect(0, "RAY_API_SERVER_ADDRESS="+plain)
}
