package main

import (
	"fmt"
	"slices"
	"syscall"
	"time"
)

// restart kills an operator whose objects are in a steady state. Its successor should find nothing to do.
func restart(e *benchEnv, o *operator) {
	o.end(syscall.SIGKILL)
	before, start := e.traffic(), time.Now()
	o = e.launch("--enable-leader-election=false")
	report("restart_ready_s", time.Since(start).Seconds())
	// It has looked at everything once its CPU goes quiet. Jobs keep it from going silent.
	const quiet, maxChecks = 0.1, 15
	for i, cpu := 0, -quiet; i < maxChecks && o.cpuSeconds()-cpu >= quiet; i++ {
		cpu = o.cpuSeconds()
		time.Sleep(time.Second)
	}
	time.Sleep(2 * time.Second)
	report("restart_writes", e.traffic().writes-before.writes)
	report("restart_peak_mb", o.peakMegabytes())
}

// failover ends the leader of two operators that hold 2,000 pods, and measures how long a cluster
// that arrives just then waits for its head. Five times the leader is asked to end, as in a
// rollout. Then it is killed.
func failover(e *benchEnv) {
	const elected = "--leader-election-namespace=default"
	leader := e.launch(elected)
	e.createClusters(50, 40)
	go e.runKubelets()
	await("all clusters to be ready", func() bool { return e.clusters.count(isReady) == 50 })

	pause := func(name string, signal syscall.Signal) float64 {
		standby, start := e.launch(elected), time.Now()
		leader.end(signal)
		e.timeToHead(name)
		leader = standby
		return time.Since(start).Seconds()
	}
	var pauses []float64
	for i := range 5 {
		pauses = append(pauses, pause(fmt.Sprint("rollout", i), syscall.SIGTERM))
	}
	report("rollout_pause_median_s", median(pauses))
	report("rollout_pause_max_s", slices.Max(pauses))
	report("crash_pause_s", pause("crash", syscall.SIGKILL))
}
