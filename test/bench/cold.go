package main

import (
	"context"
	"fmt"
	"time"
)

// coldStages are in the order in which a job on a cluster of its own usually passes them.
var coldStages = []string{
	"cluster_created", "head_running", "head_ready", "workers_ready", "submitted", "ended_in_ray", "complete",
}

// realJob times a small job on real Ray three times. Each stage counts from the RayJob's creation.
func realJob(e *benchEnv) {
	e.startOperator()
	spec := object{"entrypoint": "python " + scriptPath, "rayClusterSpec": e.clusterWithScript(oneTask)}
	times := map[string][]float64{}
	for i := range 3 {
		name, start := fmt.Sprint("j", i), time.Now()
		reached := e.timeStages(rayObject("RayJob", name, spec))
		fmt.Printf("#   run %d:", i+1)
		for _, stage := range coldStages {
			if reached[stage].IsZero() {
				check(fmt.Errorf("RayJob %s ended without the stage %s", name, stage))
			}
			times[stage] = append(times[stage], reached[stage].Sub(start).Seconds())
			fmt.Printf(" %s %.1f s", stage, times[stage][i])
		}
		fmt.Println()
		e.deleteJob(name)
	}
	for _, stage := range coldStages {
		report("job_"+stage+"_median_s", median(times[stage]))
	}
}

// timeStages runs the only job, and returns when it reached each stage.
func (e *benchEnv) timeStages(job object) map[string]time.Time {
	reached := map[string]time.Time{}
	note := func(stage string, v *view, match func(*summary) bool) {
		if reached[stage].IsZero() && v.count(match) > 0 {
			reached[stage] = time.Now()
		}
	}
	e.complete(job, func() {
		note("cluster_created", e.clusters, func(*summary) bool { return true })
		note("head_running", e.pods, func(pod *summary) bool { return isHead(pod) && pod.Status.Phase == "Running" })
		note("head_ready", e.pods, func(pod *summary) bool { return isHead(pod) && isReadyPod(pod) })
		note("workers_ready", e.pods, func(pod *summary) bool { return !isHead(pod) && isReadyPod(pod) })
	})
	reached["complete"] = time.Now()

	// A status has these two in whole seconds only.
	status := e.jobs.find(isComplete).Status
	dashboard := e.dashboard(status.RayClusterName)
	defer dashboard.Close()
	inRay := must(dashboard.Job(context.Background(), status.JobID))
	reached["submitted"], reached["ended_in_ray"] = inRay.StartTime, inRay.EndTime
	return reached
}
