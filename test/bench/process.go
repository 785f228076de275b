package main

import (
	"bytes"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// A process is its folder in /proc, which shows only those of the cluster's node.
type process string

func findProcess(program string) process {
	for _, folder := range must(filepath.Glob("/proc/[0-9]*")) {
		command, _ := os.ReadFile(filepath.Join(folder, "cmdline")) // It may just have ended.
		if bytes.HasPrefix(command, []byte(program+"\x00")) {
			return process(folder)
		}
	}
	log.Fatalf("%s does not run", program)
	return ""
}

func (p process) read(file string) string {
	return string(must(os.ReadFile(filepath.Join(string(p), file))))
}

func (p process) cpuSeconds() float64 {
	const userTime, systemTime, ticksPerSecond = 13, 14, 100
	stat := strings.Fields(p.read("stat"))
	return float64(must(strconv.Atoi(stat[userTime]))+must(strconv.Atoi(stat[systemTime]))) / ticksPerSecond
}

// meterControlPlane returns a function that reports the CPU that Kubernetes has used since this call.
func meterControlPlane() (reportUse func()) {
	server, manager := findProcess("kube-apiserver"), findProcess("kube-controller-manager")
	serverBefore, managerBefore := server.cpuSeconds(), manager.cpuSeconds()
	return func() {
		report("api_server_cpu_s", server.cpuSeconds()-serverBefore)
		report("controller_manager_cpu_s", manager.cpuSeconds()-managerBefore)
	}
}
