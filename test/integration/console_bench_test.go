package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/browser"
	"github.com/remora-ray/remora/test/harness"
)

func newBenchEnv(b *testing.B) *Env {
	return &Env{harness.NewNamespace(b, plane.admin, 5*time.Minute, 100*time.Millisecond)}
}

// reportScrolling scrolls from end to end in 300 frames, each of which replaces rows.
func (c consoleTab) reportScrolling(b *testing.B, selector string) {
	times := browser.Eval[[]float64](c.Tab, `async selector => {
		const list = document.querySelector(selector), times = [];
		for (let i = 0, last = await new Promise(requestAnimationFrame); i < 300; i++) {
			list.scrollTop = list.scrollHeight * i / 300;
			const now = await new Promise(requestAnimationFrame);
			times.push(now - last);
			last = now;
		}
		return times.sort((a, b) => a - b);
	}`, selector)
	b.ReportMetric(times[len(times)/2], "ms/frame-p50")
	b.ReportMetric(times[len(times)*99/100], "ms/frame-p99")
}

// reportSearch times a search from its input to the frame after the one that draws its result.
func (c consoleTab) reportSearch(b *testing.B, text string) {
	b.ReportMetric(browser.Eval[float64](c.Tab, `async value => {
		const start = performance.now();
		Object.assign(document.querySelector("[type=search]"), {value}).dispatchEvent(new Event("input"));
		await new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(drawn)));
		return performance.now() - start;
	}`, text), "ms/search")
}

func BenchmarkConsoleWith2000Objects(b *testing.B) {
	env := newBenchEnv(b)
	for i := range 2000 {
		env.Apply(strings.Replace(jobManifest(), "name: train", fmt.Sprintf("name: train-%d", i), 1))
	}
	page := env.openConsole()
	for b.Loop() {
		page.Reload()
		page.See(".objects footer", "2,000 of 2,000 objects")
	}
	page.reportScrolling(b, ".rows")
	page.reportSearch(b, "train-19")
	page.See(".objects footer", "111 of 2,000 objects")
	edited := time.Now()
	harness.EditStatus(env.Namespace, "train-19", func(job *rayv1.RayJob) { job.Status.Cause = "something new" })
	page.See(".line", "something new")
	b.ReportMetric(float64(time.Since(edited).Milliseconds()), "ms/update")
}

func BenchmarkConsoleWith100000LogLines(b *testing.B) {
	env := newBenchEnv(b)
	env.StartOperator()
	env.Apply(jobManifest("submissionMode: HTTPMode", "jobId: id"))
	_, dashboard := startJobsHead(env)
	awaitJob(env, "Running", "RUNNING")
	dashboard.AppendLog("id", trainingLog(100_000))
	page := env.openConsole()
	page.visit("job", "train")
	page.See(".log")
	for b.Loop() {
		page.Reload()
		page.See(".log", "step 100000 ")
	}
	page.reportScrolling(b, ".log")
	page.reportSearch(b, "step 9999")
	page.See(".size", "11 of 100,000 lines")
}
