package submitter

import (
	"strings"
	"testing"
)

func TestALogThatANodeWouldRotateSaysSoAtItsEnd(t *testing.T) {
	for lines, want := range map[int]bool{1000: false, 130_000: true} {
		var printed strings.Builder
		out := &output{to: &printed}
		_, _ = out.replay().Write([]byte(strings.Repeat(strings.Repeat("x", 50)+"\n", lines)))
		out.warnOfRotation()
		if got := strings.Contains(printed.String(), "\nWARN -- The log has 130000 lines. Its start may be missing"); got != want {
			t.Errorf("after %d lines it warns: %v", lines, got)
		}
	}
}
