package archive

import (
	"strings"
	"testing"

	"github.com/remora-ray/remora/internal/model/history"
)

func TestOutputsThatMayHaveGoneElsewhereAreNoSilentSuccess(t *testing.T) {
	const none, tasks = "No files were found in results", "If tasks or actors wrote to results"
	for name, c := range map[string]struct {
		pods, copies, files int
		shared, running     bool
		missing, caveat     string
	}{
		"no files":                    {pods: 1, copies: 1, missing: none},
		"no files yet":                {pods: 2, copies: 1, running: true},
		"a head alone":                {pods: 1, copies: 1, files: 1},
		"a worker without the folder": {pods: 2, copies: 1, files: 1, caveat: tasks},
		"a shared head":               {pods: 1, copies: 1, files: 1, shared: true, caveat: tasks},
		"tasks that use the variable": {pods: 3, copies: 2, files: 1},
	} {
		k := &kept{attempt: &attempt{}, pods: map[string]history.Pod{}, copies: map[string]history.OutputCopy{}}
		k.Shared = c.shared
		for i, folder := range []string{"head", "a", "b"}[:c.pods] {
			if k.pods[folder] = (history.Pod{}); i < c.copies {
				k.copies[folder] = history.OutputCopy{State: history.CopyFinal}
			}
		}
		list := history.Outputs{Running: c.running, Files: make([]history.Output, c.files)}
		k.noteUnseen(&list, "results")
		missing, _, _ := strings.Cut(strings.Join(list.Missing, ""), ".")
		if caveat, _, _ := strings.Cut(list.Caveat, ","); missing != c.missing || caveat != c.caveat {
			t.Errorf("%s: %+v", name, list)
		}
	}
}
