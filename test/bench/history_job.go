package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/remora-ray/remora/internal/model/history"
)

// timedJob's busy tasks do a fixed amount of work, so whatever else takes the cores slows them down.
const timedJob = `import sys, time
import ray

@ray.remote
def busy(i):
    print("busy task", i, sum(n * n for n in range(3_400_000)))

@ray.remote
def empty(i):
    pass

def seconds(function, tasks):
    start = time.monotonic()
    ray.get([function.remote(i) for i in range(tasks)])
    return time.monotonic() - start

warm_up, busy_tasks, empty_tasks = map(int, sys.argv[1:])
ray.init()
while ray.cluster_resources()["CPU"] < 2:
    time.sleep(0.1)
seconds(empty, warm_up)
seconds(busy, warm_up)
print(f"timed: {seconds(busy, busy_tasks):.3f} {seconds(empty, empty_tasks):.3f}")
`

const warmUpTasks, emptyTasks = 40, 5_000

var (
	busyTasks = sized(400, 40)
	timesLine = regexp.MustCompile(`timed: ([\d.]+) ([\d.]+)`)
)

// historyJob runs one job on real Ray, in turn recorded and not, under the chart that hack/bench has installed.
func historyJob(e *benchEnv) {
	spec := object{
		"entrypoint":     fmt.Sprintf("python %s %d %d %d", scriptPath, warmUpTasks, busyTasks, emptyTasks),
		"rayClusterSpec": e.clusterWithScript(timedJob),
	}
	server, usual, worst := findProcess("/server"), map[bool][]float64{}, map[bool][]float64{}
	for i := range 2 * sized(4, 1) {
		// In the order yes, no, no, yes, so that a machine that speeds up or slows down favours neither.
		name, recorded, cpu := fmt.Sprint("j", i), i%4 == 0 || i%4 == 3, server.cpuSeconds()
		job := rayObject("RayJob", name, spec)
		job["metadata"].(object)["annotations"] = object{history.AnnotationRecord: strconv.FormatBool(recorded)}
		e.complete(job)
		busy, empty := e.timesOf(name)
		usual[recorded], worst[recorded] = append(usual[recorded], busy), append(worst[recorded], empty)
		fmt.Printf("#   run %d, recorded %t: busy tasks %.2f s, empty tasks %.2f s, the server's CPU %.2f s\n",
			i+1, recorded, busy, empty, server.cpuSeconds()-cpu)
		eventually(func() error { return checkRecord(name, recorded) })
		e.deleteJob(name)
	}
	reportSlowdown("busy_tasks", usual)
	reportSlowdown("empty_tasks", worst)
}

func reportSlowdown(workload string, byRecorded map[bool][]float64) {
	with, without := median(byRecorded[true]), median(byRecorded[false])
	report(workload+"_recorded_median_s", with)
	report(workload+"_unrecorded_median_s", without)
	report(workload+"_slowdown_percent", 100*(with/without-1))
}

// timesOf reads the submitter's log, as history has nothing of half the runs.
func (e *benchEnv) timesOf(job string) (busy, empty float64) {
	var times []string
	eventually(func() error {
		var submitters struct{ Items []summary }
		e.call(http.MethodGet, corePath(home, "pods")+"?labelSelector=job-name="+job, nil, &submitters)
		for _, pod := range submitters.Items {
			output := e.open(http.MethodGet, corePath(home, "pods/"+pod.Metadata.Name+"/log"), nil)
			times = timesLine.FindStringSubmatch(string(must(io.ReadAll(output))))
			if check(output.Close()); times != nil {
				return nil
			}
		}
		return fmt.Errorf("the submitter of %s has not printed the job's times", job)
	})
	return must(strconv.ParseFloat(times[1], 64)), must(strconv.ParseFloat(times[2], 64))
}

// checkRecord wants every task and every printed line of a recorded run, and nothing of another.
func checkRecord(name string, recorded bool) error {
	reader := newReader()
	run := findRun(reader, name)
	files, summed := must(reader.Files(context.Background(), run)), must(reader.Tasks(context.Background(), run))[0]
	if !recorded {
		if len(files) > 0 || summed.Total.Sum() > 0 {
			return fmt.Errorf("history has %d files and %d tasks of %s", len(files), summed.Total.Sum(), name)
		}
		return nil
	}
	lines, timed := 0, false
	for _, file := range files {
		if file.Driver || strings.HasPrefix(path.Base(file.Path), "worker-") {
			text := must(readLog(reader, run, file.Path))
			if file.Driver {
				timed = timesLine.MatchString(text)
			} else {
				lines += strings.Count(text, "busy task ")
			}
		}
	}
	counts := countsByFunction(summed)
	busy, empty := history.Counts{Finished: warmUpTasks + busyTasks}, history.Counts{Finished: warmUpTasks + emptyTasks}
	if !timed || lines != busy.Finished || counts["busy"] != busy || counts["empty"] != empty {
		return fmt.Errorf("history lacks some of %s: it has the tasks %+v, %d of their lines, and the times: %t",
			name, counts, lines, timed)
	}
	return nil
}
