package main

import (
	"fmt"
	"strings"
	"time"
)

// crowd measures the calls to one head with 6 jobs and with 60, while it is healthy and while it
// answers everything with 15 MiB of garbage. That is well-formed JSON, which costs the most to refuse.
func crowd(e *benchEnv) {
	const window = 15 * time.Second
	garbage := []byte(`{"message": "` + strings.Repeat("x", 15<<20) + `"}`)
	o, ray := e.startOperator(), startFakeRay()
	go e.runKubelets()
	e.create(rayPath(home, "rayclusters"), cluster("shared", 0))
	reportCalls := func(name string) {
		time.Sleep(3 * time.Second)
		before := ray.calls.Load()
		time.Sleep(window)
		report(name, float64(ray.calls.Load()-before)/window.Seconds())
	}
	for _, jobs := range []int{6, 60} {
		for i := e.jobs.size(); i < jobs; i++ {
			name := fmt.Sprint("j", i)
			e.create(rayPath(home, "rayjobs"), rayObject("RayJob", name, object{
				"entrypoint": "true", "jobId": name, "submissionMode": "HTTPMode",
				"clusterSelector": object{"ray.io/cluster": "shared"},
			}))
		}
		await("all jobs to run", func() bool { return e.jobs.count(isRunning) == jobs })
		reportCalls(fmt.Sprintf("calls_per_s_with_%d_jobs", jobs))
		ray.garbage.Store(&garbage)
		reportCalls(fmt.Sprintf("calls_per_s_with_%d_jobs_and_garbage", jobs))
		ray.garbage.Store(nil)
	}
	report("operator_peak_mb", o.peakMegabytes())
	time.Sleep(5 * time.Second)
	report("end_noticed_median_s", e.medianTimeToNotice(ray))
}
