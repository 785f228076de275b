package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"
)

var (
	peakMemory = regexp.MustCompile(`VmHWM:\s*(\d+)`)
	// started numbers the operators, which all get ports of their own.
	started int
)

// operator is one process. It is given only flags that KubeRay defined.
type operator struct {
	process
	cmd    *exec.Cmd
	probes string
}

// startOperator starts the only operator, and gives it the time to start its controllers.
func (e *benchEnv) startOperator() *operator {
	o := e.launch("--enable-leader-election=false")
	time.Sleep(3 * time.Second)
	return o
}

// launch returns once the operator says that it is ready.
func (e *benchEnv) launch(flags ...string) *operator {
	started++
	o := &operator{probes: fmt.Sprint("127.0.0.1:", 9000+started)}
	flags = append(flags, "--health-probe-bind-address="+o.probes,
		fmt.Sprint("--metrics-addr=127.0.0.1:", 9500+started))
	output := must(os.OpenFile(filepath.Join(e.dir, "log", "operator.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	defer output.Close()
	o.cmd = exec.CommandContext(context.Background(), e.command[0], slices.Concat(e.command[1:], flags)...)
	o.cmd.Env, o.cmd.Stdout, o.cmd.Stderr = append(os.Environ(), "KUBECONFIG="+e.operatorKubeconfig()), output, output
	o.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(o.cmd.Start())
	o.process = process(fmt.Sprint("/proc/", o.cmd.Process.Pid))
	await("the operator to be ready", o.ready)
	return o
}

func (o *operator) ready() bool {
	o.peakMegabytes() // It ends the run if the process has ended.
	request := must(http.NewRequestWithContext(context.Background(), http.MethodGet, "http://"+o.probes+"/readyz", nil))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func (o *operator) end(signal os.Signal) {
	check(o.cmd.Process.Signal(signal))
	_ = o.cmd.Wait() // The signal makes it an error.
}

// peakMegabytes is the most that was ever resident, the program's own pages included.
func (o *operator) peakMegabytes() float64 {
	match := peakMemory.FindStringSubmatch(o.read("status"))
	if match == nil {
		check(fmt.Errorf("%s has ended; see its log", o.cmd.Path))
	}
	return must(strconv.ParseFloat(match[1], 64)) / 1024
}
