package redact_test

import (
	"testing"

	"github.com/remora-ray/remora/internal/redact"
)

func TestABundleKeepsAnExceptionsTypeButNotItsText(t *testing.T) {
	for text, want := range map[string]string{
		"AppFailed: OSError: no: hunter2 (exit code 1)":    "AppFailed: OSError: *** (exit code 1)",
		"Attempt 2 failed: OSError: hunter2 (exit code 1)": "Attempt 2 failed: OSError: *** (exit code 1)",
		"OSError: hunter2 (exit code 1)\nthe log":          "OSError: *** (exit code 1) ***",
	} {
		status := map[string]any{"message": text}
		if redact.Objects([]map[string]any{{"status": status}}); status["message"] != want {
			t.Errorf("got %q, want %q", status["message"], want)
		}
	}
}
