package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/klauspost/compress/zstd"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora-ray/remora/internal/model/history"
)

const pushingNodes = 4

// historyTasks records a run of 100,000 tasks and one of a million, and then opens each. Every step has a
// new server, so that nothing is cached and its peak memory is that step's.
func historyTasks(e *benchEnv) {
	ray, _ := e.simulateHistory()
	e.startRecordingOperator()
	// Kubernetes' garbage collector takes up to 30 s to learn of new CRDs, which would delay the first summary.
	e.runFakeJob("first", 1)
	e.deleteJob("first")
	sizes := sized([]int{100_000, 1_000_000}, []int{20_000, 40_000})
	for i, tasks := range sizes {
		e.recordTasks(ray, tasks, i == 0)
	}
	for _, tasks := range sizes {
		start := time.Now()
		s := e.startServer()
		report(figureOf(tasks, "server_start_s"), time.Since(start).Seconds())
		seconds, summed := timeToOpen(runOf(tasks))
		checkCounts(summed, taskLoad{tasks: tasks}.countsAtEnd())
		report(figureOf(tasks, "open_s"), seconds)
		report(figureOf(tasks, "open_peak_mb"), s.peakMegabytes())
		s.end(syscall.SIGTERM)
	}
}

func runOf(tasks int) string                 { return fmt.Sprint("tasks-", tasks) }
func figureOf(tasks int, name string) string { return fmt.Sprintf("tasks_%d_%s", tasks, name) }

func (e *benchEnv) recordTasks(ray *fakeRay, tasks int, openLive bool) {
	s, name := e.startServer(), runOf(tasks)
	pods := e.runFakeJob(name, pushingNodes)
	load := taskLoad{tasks, time.Now().Add(-time.Duration(tasks) * taskInterval)}
	measureIntake(s, load, pods)
	report(figureOf(tasks, "recording_peak_mb"), s.peakMegabytes())
	if openLive {
		seconds, summed := timeToOpen(name)
		want := load.countsAtEnd()
		for function, counts := range want {
			counts.Unfinished, counts.CutOff = counts.CutOff, 0
			want[function] = counts
		}
		checkCounts(summed, want)
		report(figureOf(tasks, "open_live_s"), seconds)
	}

	end, cpu := time.Now(), s.cpuSeconds()
	ray.finished.Store(name, end.UnixMilli())
	await("the job's end", func() bool { return e.jobs.count(isComplete) == 1 })
	e.deleteJob(name)
	record := filepath.Join(e.storeDir(), "v1", home, "*", "clusters", string(metav1.GetControllerOf(&pods[0]).UID))
	await("the summary", func() bool {
		s.peakMegabytes() // It ends the run if the process has ended.
		return hasFinalSummary(record)
	})
	report(figureOf(tasks, "summary_ready_s"), time.Since(end).Seconds())
	report(figureOf(tasks, "summing_cpu_s"), s.cpuSeconds()-cpu)
	report(figureOf(tasks, "recording_and_summing_peak_mb"), s.peakMegabytes())
	s.end(syscall.SIGTERM)
	var stored int64
	for _, file := range must(filepath.Glob(filepath.Join(record, "*"))) {
		stored += must(os.Stat(file)).Size()
	}
	report(figureOf(tasks, "stored_bytes_per_task"), float64(stored)/float64(tasks))
}

func measureIntake(s server, load taskLoad, pods []corev1.Pod) {
	const self = process("/proc/self")
	pushers, cpu, ownCPU, start := make([]*pusher, len(pods)), s.cpuSeconds(), self.cpuSeconds(), time.Now()
	parallel(len(pods), func(n int) {
		pushers[n] = newPusher(load, &pods[n], byte(n))
		pushers[n].pushShare(n, len(pods))
	})
	seconds := time.Since(start).Seconds()
	var events, bytes, resent int
	for _, p := range pushers {
		events, bytes, resent = events+p.events, bytes+p.bytes, resent+p.resent
	}
	fmt.Printf("#   %d events of %d bytes in %.1f s; making them took %.1f s of CPU; %d batches were sent again\n",
		events, bytes/events, seconds, self.cpuSeconds()-ownCPU, resent)
	report(figureOf(load.tasks, "events_per_s"), float64(events)/seconds)
	report(figureOf(load.tasks, "server_cpu_us_per_event"), (s.cpuSeconds()-cpu)*1e6/float64(events))
}

// hasFinalSummary looks in the store, since asking the server would make it sum up.
func hasFinalSummary(record string) bool {
	files := must(filepath.Glob(filepath.Join(record, "tasks.json.zst")))
	if len(files) == 0 {
		return false
	}
	file := must(os.Open(files[0]))
	defer file.Close()
	text := must(zstd.NewReader(file, zstd.WithDecoderConcurrency(1)))
	defer text.Close()
	var summary struct{ Version struct{ Open *int } }
	check(json.NewDecoder(text).Decode(&summary))
	return *summary.Version.Open == 0
}

// timeToOpen does what a new reader does to see a run's page.
func timeToOpen(name string) (seconds float64, _ history.Tasks) {
	start, reader := time.Now(), newReader()
	run := findRun(reader, name)
	listed := time.Since(start)
	must(reader.Detail(context.Background(), run))
	detailed := time.Since(start)
	attempts := must(reader.Tasks(context.Background(), run))
	opened := time.Since(start)
	fmt.Printf("#   ticket and list %d ms, detail %d ms, tasks %d ms\n",
		listed.Milliseconds(), (detailed - listed).Milliseconds(), (opened - detailed).Milliseconds())
	return opened.Seconds(), attempts[0]
}

func countsByFunction(summed history.Tasks) map[string]history.Counts {
	all := map[string]history.Counts{}
	for _, function := range summed.Functions {
		all[function.Name] = function.Counts
	}
	return all
}

func checkCounts(summed history.Tasks, want map[string]history.Counts) {
	var total history.Counts
	for _, counts := range want {
		total.Finished, total.Failed = total.Finished+counts.Finished, total.Failed+counts.Failed
		total.CutOff, total.Unfinished = total.CutOff+counts.CutOff, total.Unfinished+counts.Unfinished
	}
	if got := countsByFunction(summed); !maps.Equal(got, want) || summed.Total != total || len(summed.Notes) > 0 {
		check(fmt.Errorf("history counts %+v of %+v and notes %q, not %+v", summed.Total, got, summed.Notes, want))
	}
}
