package main

import (
	"fmt"
	"time"
)

func (e *benchEnv) startJobs(n int) *fakeRay {
	ray := startFakeRay()
	go e.runKubelets()
	parallel(n, e.createJob)
	await("all jobs to run", func() bool { return e.jobs.count(isRunning) == n })
	return ray
}

func (e *benchEnv) createJob(i int) {
	e.create(rayPath(e.namespaceOf(i), "rayjobs"), fakeJob(fmt.Sprint("j", i), 0))
}

// timeToNotice ends job i in Ray, after all before it, and returns the seconds until its RayJob says so.
func (e *benchEnv) timeToNotice(ray *fakeRay, i int) float64 {
	start := time.Now()
	ray.finished.Store(fmt.Sprint("j", i), start.UnixMilli())
	await("the job's end", func() bool { return e.jobs.count(isComplete) == i+1 })
	return time.Since(start).Seconds()
}

// deaf measures how late a job's end is noticed while the dashboards of 20 of the 40 jobs hang.
func deaf(e *benchEnv) {
	e.startOperator()
	ray := e.startJobs(40)
	for i := 20; i < 40; i++ {
		ray.hung.Store(fmt.Sprint("j", i), true)
	}
	time.Sleep(5 * time.Second)
	report("end_noticed_median_s", e.medianTimeToNotice(ray))
}

// medianTimeToNotice ends the first five jobs, one by one.
func (e *benchEnv) medianTimeToNotice(ray *fakeRay) float64 {
	var delays []float64
	for i := range 5 {
		delays = append(delays, e.timeToNotice(ray, i))
		time.Sleep(370 * time.Millisecond) // Out of step with any period of polling.
	}
	return median(delays)
}

// idle measures what jobs cost to start, and then in 30 s during which nothing happens. One that ran
// before them ends just as they have arrived. Then it restarts the operator.
func idle(e *benchEnv, jobs int) {
	o := e.startOperator()
	ray := e.startJobs(1)
	earlier, reportControlPlane, start := e.traffic(), meterControlPlane(), time.Now()
	parallel(jobs, func(i int) { e.createJob(i + 1) })
	report("end_noticed_in_the_rush_s", e.timeToNotice(ray, 0))
	await("all jobs to run", func() bool { return e.jobs.count(isRunning) == jobs })
	report("jobs_running_s", time.Since(start).Seconds())
	reportControlPlane()
	time.Sleep(5 * time.Second)

	before, cpu, calls := e.traffic(), o.cpuSeconds(), float64(ray.calls.Load())
	report("operator_writes_per_job_start", (before.writes-earlier.writes)/float64(jobs))
	before.explain()
	report("operator_cpu_s", cpu)
	report("ray_calls", calls)
	time.Sleep(30 * time.Second)
	idleCPU, idleCalls := o.cpuSeconds()-cpu, float64(ray.calls.Load())-calls
	// The first jobs are polled until the last has started, which is work that grows with both.
	report("estimated_cpu_without_ray_calls_s", cpu-calls*idleCPU/idleCalls)
	report("idle_cpu_s", idleCPU)
	report("idle_api_requests", e.traffic().requests-before.requests)
	report("operator_peak_mb", o.peakMegabytes())
	restart(e, o)
}

// secrets measures the operator's memory beside 2,000 Secrets of 100 kB that are none of its business.
func secrets(e *benchEnv) {
	o := e.startOperator()
	parallel(2_000, func(i int) {
		e.create(corePath(home, "secrets"),
			object{"metadata": named(fmt.Sprint("s", i)), "data": object{"blob": make([]byte, 100_000)}})
	})
	e.startJobs(1)
	time.Sleep(5 * time.Second)
	report("operator_peak_mb_beside_secrets", o.peakMegabytes())
}
