package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
)

var peakMemory = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// A program is a process that a scenario has started. It ends with the scenario.
type program struct {
	process
	cmd *exec.Cmd
}

// start runs a command under the operator's account.
func (e *benchEnv) start(logFile string, command []string) program {
	output := must(os.OpenFile(filepath.Join(e.dir, "log", logFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	defer output.Close()
	cmd := exec.CommandContext(context.Background(), command[0], command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+e.operatorKubeconfig()), output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(cmd.Start())
	return program{process(fmt.Sprint("/proc/", cmd.Process.Pid)), cmd}
}

func (p program) end(signal os.Signal) {
	check(p.cmd.Process.Signal(signal))
	_ = p.cmd.Wait() // The signal makes it an error.
}

// peakMegabytes is the most that was ever resident, the program's own pages included.
func (p program) peakMegabytes() float64 {
	match := peakMemory.FindStringSubmatch(p.read("status"))
	if match == nil {
		check(fmt.Errorf("%s has ended; see its log", p.cmd.Path))
	}
	return must(strconv.ParseFloat(match[1], 64)) / 1024
}
