package integration

import (
	"context"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/remora-ray/remora/test/harness"
)

// program is one of the project's binaries, which a test starts and ends.
type program struct {
	env         *Env
	name        string
	binary      func() (string, error)
	flags, vars []string
	log         harness.Transcript
	process     *os.Process
	exited      chan struct{}
}

// Start starts the program again after Kill or Stop.
func (p *program) Start() {
	p.env.T.Helper()
	binary, err := p.binary()
	p.env.Must(err)

	// Not the test's context, which ends before finish can see whether the program still runs.
	cmd := exec.CommandContext(context.Background(), binary, p.flags...)
	cmd.Env, cmd.Stdout, cmd.Stderr = p.vars, &p.log, &p.log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	p.env.Must(cmd.Start())
	exited := make(chan struct{})
	p.process, p.exited = cmd.Process, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait()
	}()
}

// Kill ends the program as `kill -9` does.
func (p *program) Kill() {
	p.env.T.Helper()
	p.end(syscall.SIGKILL)
}

// Stop asks the program to end, as the kubelet does, and waits until it has.
func (p *program) Stop() {
	p.env.T.Helper()
	p.end(syscall.SIGTERM)
}

// Restart kills the program and starts another.
func (p *program) Restart() {
	p.env.T.Helper()
	p.Kill()
	p.Start()
}

// Log returns all that the program has logged, across restarts.
func (p *program) Log() string { return p.log.String() }

func (p *program) end(signal os.Signal) {
	p.env.T.Helper()
	if p.process == nil {
		return
	}
	if err := p.process.Signal(signal); err != nil {
		p.env.T.Errorf("%s had ended by itself: %v", p.name, err)
	}
	select {
	case <-p.exited:
		p.process = nil
	case <-time.After(p.env.Timeout):
		p.env.T.Fatalf("%s ignored the signal %q", p.name, signal)
	}
}

func (p *program) finish() {
	p.Kill()
	log := p.Log()
	if faults := harness.OperatorFaults(log); len(faults) > 0 {
		p.env.T.Errorf("%s logged: %s", p.name, faults[0])
	}
	if p.env.T.Failed() {
		p.env.T.Logf("%s's log ends:\n%s", p.name, harness.Tail(log, 100))
	}
}
