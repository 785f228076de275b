package submitter_test

import (
	"strings"
	"testing"

	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
)

func TestOnlyTheOwnersJobIsFollowed(t *testing.T) {
	t.Parallel()
	const key = "remora.ray.io/rayjob-uid"
	for _, owner := range []string{"mine", "another", ""} {
		d := raytest.Start(t, raytest.Options{})
		d.AppendLog("j", "hello\n")
		d.SetJob("j", ray.Job{Status: ray.JobSucceeded, Metadata: vars{key: owner}})
		p := start(t, d.Address(), vars{"REMORA_ENTRYPOINT": "true", "REMORA_METADATA_JSON": `{"` + key + `": "mine"}`})
		if owner == "mine" {
			p.wantSuccess(attached + tailing + "hello\n" + succeeded)
			continue
		}
		p.wantError(1, "another job with the ID 'j'")
		if strings.Contains(p.stdout.String(), "hello") {
			t.Errorf("the log of the job of %q was printed", owner)
		}
	}
}
