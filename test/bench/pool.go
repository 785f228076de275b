package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/remora-ray/remora/internal/shared/ray"
)

const (
	firstLine, lastLine = "the job has begun", "the job has its result"
	trivialJob          = `print("` + firstLine + `", flush=True)` + "\n" + oneTask + `print("` + lastLine + `")` + "\n"

	poolName = "warm"
	// settleTime lets the last of a ready cluster's processes start.
	settleTime = 3 * time.Second
)

var poolRuns = sized(3, 1)

// warmPool compares a trivial job on a warm pool with what Ray alone needs, under the chart that hack/bench
// has installed.
func warmPool(e *benchEnv) {
	spec := e.clusterWithScript(trivialJob)
	// The node must have room for a job's cluster beside the one that replaces it.
	pod := spec["headGroupSpec"].(object)["template"].(object)["spec"].(object)
	pod["containers"].([]object)[0]["resources"].(object)["requests"] = object{"cpu": "100m", "memory": "256Mi"}

	var alone, applied, first, last []float64
	for i := range poolRuns {
		alone = append(alone, e.timeRayAlone(fmt.Sprint("c", i), spec))
	}
	pool := rayObject("RayClusterPool", poolName, object{"warm": 1, "template": object{"spec": spec}})
	pool["apiVersion"] = "remora.ray.io/v1alpha1"
	e.create("/apis/remora.ray.io/v1alpha1/namespaces/"+home+"/rayclusterpools", pool)
	for i := range poolRuns {
		name := fmt.Sprint("j", i)
		e.onWarmPool(name, func() { applied = append(applied, e.timeApply(name)) })
		e.onWarmPool(name+"-folder", func() {
			times := timeSubmit(name + "-folder")
			first, last = append(first, times[firstLine]), append(last, times[lastLine])
		})
		fmt.Printf("#   run %d: Ray alone %.2f s, to Complete %.2f s, first line %.2f s, last line %.2f s\n",
			i+1, alone[i], applied[i], first[i], last[i])
	}
	report("ray_alone_median_s", median(alone))
	report("pool_complete_median_s", median(applied))
	report("pool_over_ray_s", median(applied)-median(alone))
	report("submit_first_line_median_s", median(first))
	report("submit_last_line_median_s", median(last))
}

// timeRayAlone returns the seconds from a call of the Jobs API to the job's end, on a fresh cluster.
func (e *benchEnv) timeRayAlone(name string, spec object) float64 {
	e.create(rayPath(home, "rayclusters"), rayObject("RayCluster", name, spec))
	e.awaitOneReadyCluster()
	dashboard, ctx := e.dashboard(name), context.Background()
	defer dashboard.Close()

	var job ray.Job
	start := time.Now()
	check(dashboard.Submit(ctx, ray.Submission{ID: name, Entrypoint: "python " + scriptPath}))
	for ; !job.Status.Terminal() && time.Since(start) < time.Minute; job = must(dashboard.Job(ctx, name)) {
		time.Sleep(50 * time.Millisecond) // Tighter polls would take the head's CPU from the job.
	}
	seconds := time.Since(start).Seconds()
	if job.Status != ray.JobSucceeded {
		check(fmt.Errorf("the job is %s: %s", job.Status, job.Message))
	}
	e.call(http.MethodDelete, rayPath(home, "rayclusters/"+name), nil, nil)
	await("the cluster to go", func() bool { return e.clusters.size()+e.pods.size() == 0 })
	return seconds
}

func (e *benchEnv) awaitOneReadyCluster() {
	await("one ready cluster", func() bool {
		return e.clusters.size() == 1 && e.clusters.count(isReady) == 1 && e.pods.size() == 2
	})
	time.Sleep(settleTime)
}

// onWarmPool runs a job once the pool's cluster is all that is there, and then deletes it.
func (e *benchEnv) onWarmPool(name string, run func()) {
	e.awaitOneReadyCluster()
	run()
	cluster := e.jobs.find(func(*summary) bool { return true }).Status.RayClusterName
	e.call(http.MethodDelete, rayPath(home, "rayjobs/"+name), nil, nil)
	await("the job to go", func() bool { return e.jobs.size()+e.pods.count(belongsTo(cluster)) == 0 })
}

func (e *benchEnv) timeApply(name string) float64 {
	start := time.Now()
	e.complete(rayObject("RayJob", name, object{
		"entrypoint": "python " + scriptPath, "clusterSelector": object{"remora.ray.io/pool": poolName},
	}))
	return time.Since(start).Seconds()
}

// timeSubmit returns the seconds until the plugin prints each line of a job that it submits from a folder.
func timeSubmit(name string) map[string]float64 {
	folder := must(os.MkdirTemp("", "bench"))
	defer os.RemoveAll(folder)
	// The name makes it a package that the server does not have yet.
	check(os.WriteFile(filepath.Join(folder, "job.py"), []byte(trivialJob+"# "+name+"\n"), 0o600))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "kubectl", "ray", "job", "submit", "--namespace", home, "--name", name,
		"--pool", poolName, "--working-dir", folder, "--", "python", "job.py")
	var messages bytes.Buffer
	cmd.Stderr = &messages
	lines, times, start := bufio.NewScanner(must(cmd.StdoutPipe())), map[string]float64{}, time.Now()
	check(cmd.Start())
	for lines.Scan() {
		times[lines.Text()] = time.Since(start).Seconds()
	}
	if cmd.Wait() != nil || times[firstLine] == 0 || times[lastLine] == 0 {
		check(fmt.Errorf("job submit ended with %v, and printed %v:\n%s", cmd.ProcessState, times, &messages))
	}
	return times
}
