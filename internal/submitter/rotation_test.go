package submitter_test

import (
	"strings"
	"testing"

	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
)

func TestALogThatANodeWouldRotateSaysSoAtItsEnd(t *testing.T) {
	t.Parallel()
	const warning = "WARN -- The log has 130000 lines. Its start may be missing here: a node keeps 10 MiB by default.\n"
	for lines, want := range map[int]string{1000: "", 130_000: warning} {
		log := strings.Repeat(strings.Repeat("x", 50)+"\n", lines)
		d := raytest.Start(t, raytest.Options{})
		d.AppendLog("j", log)
		d.SetJob("j", ray.Job{Status: ray.JobSucceeded})
		start(t, d.Address(), nil, "true").wantSuccess(attached + tailing + log + want + succeeded)
	}
}
