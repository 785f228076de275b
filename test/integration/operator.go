package integration

import (
	"context"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/remora-ray/remora/test/harness"
)

// operatorBinary builds the operator once, with the race detector if the tests have it.
var operatorBinary = sync.OnceValues(func() (string, error) {
	// A fixed path lets Go skip the link when nothing has changed.
	path, flags := harness.Path("bin/test/remora"), []string{"build"}
	info, ok := debug.ReadBuildInfo()
	if ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		path, flags = path+"-race", append(flags, "-race")
	}
	_, err := harness.Run(context.Background(), "go", append(flags, "-o", path, "./cmd/remora")...)
	return path, err
})

// Operator is the operator's binary, run with the rights of the chart's ServiceAccount.
type Operator struct{ program }

// StartOperator starts an operator that watches the test's namespace alone. Each setting is a
// flag ("--qps=5"), which overrides the harness's, or an environment variable ("NAME=value").
//
// The test fails if the operator ends by itself, panics, races or lacks a right.
func (e *Env) StartOperator(settings ...string) *Operator {
	e.T.Helper()
	o := &Operator{program{
		env: e, name: "the operator", binary: operatorBinary,
		flags: []string{
			"--watch-namespace=" + e.Name, "--enable-leader-election=false", "--metrics-addr=0",
			"--health-probe-bind-address=0",
		},
		vars: []string{"KUBECONFIG=" + plane.operatorKubeconfig()},
	}}
	for _, setting := range settings {
		if strings.HasPrefix(setting, "-") {
			o.flags = append(o.flags, setting)
		} else {
			o.vars = append(o.vars, setting)
		}
	}
	o.Start()
	e.T.Cleanup(o.finish)
	return o
}

// Remora runs one of the binary's commands to its end, as an administrator, and returns all that it
// prints and its exit status.
func (e *Env) Remora(args ...string) (output string, status int) {
	e.T.Helper()
	binary, err := operatorBinary()
	e.Must(err)
	cmd := exec.CommandContext(e.T.Context(), binary, args...)
	cmd.Env = []string{"KUBECONFIG=" + plane.adminKubeconfig()}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		e.Must(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}
