package integration

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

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
type Operator struct {
	env         *Env
	flags, vars []string
	logFile     string
	process     *os.Process
	exited      chan struct{}
}

// StartOperator starts an operator that watches the test's namespace alone. Each setting is a
// flag ("--qps=5"), which overrides the harness's, or an environment variable ("NAME=value").
//
// The test fails if the operator ends by itself, panics, races or lacks a right.
func (e *Env) StartOperator(settings ...string) *Operator {
	e.T.Helper()
	o := &Operator{
		env: e,
		flags: []string{
			"--watch-namespace=" + e.Name, "--enable-leader-election=false", "--metrics-addr=0",
			"--health-probe-bind-address=0",
		},
		vars:    []string{"KUBECONFIG=" + plane.operatorKubeconfig()},
		logFile: filepath.Join(e.T.TempDir(), "operator.log"),
	}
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

// Start starts the operator again after Kill or Stop.
func (o *Operator) Start() {
	o.env.T.Helper()
	binary, err := operatorBinary()
	o.env.Must(err)
	log, err := os.OpenFile(o.logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	o.env.Must(err)
	defer log.Close()

	// Not the test's context, which ends before finish can see whether the operator still runs.
	cmd := exec.CommandContext(context.Background(), binary, o.flags...)
	cmd.Env, cmd.Stdout, cmd.Stderr = o.vars, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	o.env.Must(cmd.Start())
	exited := make(chan struct{})
	o.process, o.exited = cmd.Process, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait()
	}()
}

// Kill ends the operator as `kill -9` does.
func (o *Operator) Kill() {
	o.env.T.Helper()
	o.end(syscall.SIGKILL)
}

// Stop asks the operator to end, as the kubelet does, and waits until it has.
func (o *Operator) Stop() {
	o.env.T.Helper()
	o.end(syscall.SIGTERM)
}

// Restart kills the operator and starts another.
func (o *Operator) Restart() {
	o.env.T.Helper()
	o.Kill()
	o.Start()
}

// Log returns all that the operator has logged, across restarts.
func (o *Operator) Log() string {
	o.env.T.Helper()
	log, err := os.ReadFile(o.logFile)
	o.env.Must(err)
	return string(log)
}

func (o *Operator) end(signal os.Signal) {
	o.env.T.Helper()
	if o.process == nil {
		return
	}
	if err := o.process.Signal(signal); err != nil {
		o.env.T.Errorf("the operator had ended by itself: %v", err)
	}
	select {
	case <-o.exited:
		o.process = nil
	case <-time.After(o.env.Timeout):
		o.env.T.Fatalf("the operator ignored the signal %q", signal)
	}
}

func (o *Operator) finish() {
	o.Kill()
	log := o.Log()
	if faults := harness.OperatorFaults(log); len(faults) > 0 {
		o.env.T.Errorf("the operator logged: %s", faults[0])
	}
	if o.env.T.Failed() {
		o.env.T.Logf("the operator's log ends:\n%s", harness.Tail(log, 100))
	}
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
