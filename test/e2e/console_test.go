//go:build e2e

package e2e

import (
	"bufio"
	"os/exec"
	"strings"
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/browser"
	"github.com/remora-ray/remora/test/harness"
)

// startConsole runs the plugin's binary, and returns the console's address.
func (e *Env) startConsole() string {
	e.T.Helper()
	e.Must(buildPlugin())
	cmd := exec.CommandContext(e.T.Context(), harness.Path("bin/kubectl-ray"), "console", "--no-browser",
		"--kubeconfig", dev.kubeconfig, "--namespace", e.Name)
	out, err := cmd.StdoutPipe()
	e.Must(err)
	e.Must(cmd.Start())
	e.T.Cleanup(func() { _ = cmd.Wait() }) // The end of the test's context kills it.
	line, err := bufio.NewReader(out).ReadString('\n')
	e.Must(err)
	return strings.TrimSpace(line)
}

func TestConsoleStreamsARealJobsLogOpensItsDashboardAndStopsIt(t *testing.T) {
	env := newJobEnv(t)
	const markup = `<img src=x onerror=document.title=1>`
	env.create("live", rayv1.K8sJobMode, func(job *rayv1.RayJob) {
		job.Spec.Entrypoint = "echo '" + markup + "'; sh /lab/job.sh live; seq -f 'step %g' 100000; sleep 600"
	})
	page := browser.Open(env.Namespace, env.startConsole())
	page.Click(".rows a[href*='/job/']", "live")
	page.See(".log", markup, "live has started")
	page.SeeNo(".log", "live is ending")
	page.Until("markup to stay text", `() => !document.querySelector("main img")`)
	env.end("live", 0)
	page.See(".log", "step 100000")
	page.Fill("[type=search]", "step ")
	page.See(".size", "100,001 of") // Ray repeats the command.
	page.Fill("[type=search]", "live ")
	page.See(".log", "live has started", "live is ending")
	page.See(".timeline li", "Attempt 1 Running", "Starting")
	page.Screenshot("real-job")

	// Ray's page lists the job only if it is let in, and otherwise asks for the token.
	dashboard := page.Follow("a", "Ray dashboard")
	dashboard.See("body", "Recent jobs", "job.sh live")
	dashboard.SeeNo("[role=dialog]")
	dashboard.Screenshot("real-dashboard")
	status := browser.Eval[int](dashboard,
		`async () => (await fetch("api/jobs/", {method: "POST", body: "{}"})).status`)
	if status != 405 {
		t.Errorf("a page that submits a job got the status %d, want Ray's refusal", status)
	}
	dashboard.Close()

	page.Click(".facts a", "live-")
	page.See("[aria-label=Groups]")
	page.Click(".actions button", "Delete")
	page.See("dialog", "rayjob/live runs on live-", "will fail")
	page.Click("dialog button", "Cancel")
	page.Click(".facts a", "live")
	page.See("[aria-label=Log]", "Streaming", "live is ending") // The filter is as it was left.

	page.Click(".actions button", "Stop")
	page.Click("dialog button", "Stop")
	page.See(".heading .badge", "Stopped")
	page.Click(".facts a", "live-")
	page.See("[aria-label=Pods] tr", "-head", "Ready")
	page.Screenshot("real-cluster")
}
