package integration

import (
	"fmt"
	"testing"

	"github.com/remora-ray/remora/test/browser"
)

// A browser reports all the scrolling of one frame in one event, so the reader's can hide behind the log's own.
func TestConsoleLetsAReaderLeaveALogInTheFrameInWhichItGrows(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(jobManifest("submissionMode: HTTPMode", "jobId: id"))
	_, dashboard := startJobsHead(env)
	awaitJob(env, "Running", "RUNNING")
	dashboard.AppendLog("id", trainingLog(100))
	page := env.openConsole()
	page.visit("job", "train")
	page.See(".log [data-line='100']")

	for i, leave := range []string{
		`document.querySelector(".log").scrollTop -= 200`,
		`document.querySelector("[aria-label=Log] [aria-pressed]").click()`,
	} {
		browser.Eval[bool](page.Tab, `() => {
			const rows = document.querySelector(".log .virtual"), height = rows.style.height;
			const growth = new MutationObserver(() => {
				if (rows.style.height === height) return;
				growth.disconnect();
				queueMicrotask(() => `+leave+`); // After the log has jumped to its end.
			});
			growth.observe(rows, {attributes: true});
			return true;
		}`)
		dashboard.AppendLog("id", trainingLog(100))
		lines := 100 * (i + 2)
		page.See("[aria-label=Log] header", fmt.Sprint(lines, " lines"))
		page.Click("button[aria-pressed=false]", "Follow")
		page.See("button[aria-pressed=true]", "Follow")
		page.See(fmt.Sprintf(".log [data-line='%d']", lines))
	}
}
