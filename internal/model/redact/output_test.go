package redact_test

import (
	"strings"
	"testing"

	"github.com/remora-ray/remora/internal/model/redact"
)

func TestABundleKeepsAnExceptionsTypeButNotItsText(t *testing.T) {
	for text, want := range map[string]string{
		"AppFailed: OSError: no: hunter2 (exit code 1)": "AppFailed: OSError: *** (exit code 1)",
		"OSError: hunter2 (exit code 1)\nthe log":       "OSError: *** (exit code 1) ***",
	} {
		status := map[string]any{"message": text}
		if redact.Objects([]map[string]any{{"status": status}}); status["message"] != want {
			t.Errorf("got %q, want %q", status["message"], want)
		}
	}
}

func TestOutputMasksCredentialsByTheirNameOrShape(t *testing.T) {
	random := strings.Repeat("aB3x", 9)
	for text, want := range map[string]string{
		"AWS_SECRET_ACCESS_KEY=abc/def+ghi next":       "AWS_SECRET_ACCESS_KEY=*** next",
		"{'api_key': 'abcdefgh', 'model': 'llama-3'}":  "{'api_key': '***', 'model': 'llama-3'}",
		`{"token":"abcdefgh","password": "two words"}`: `{"token":"***","password": "***"}`,
		"SECRET_KEY = 'abcdefgh'":                      "SECRET_KEY = '***'",
		"X-Api-Key: abcdefgh":                          "X-Api-Key: ***",
		"Authorization: Basic YWJjOmRlZg==":            "Authorization: Basic ***",
		"bad hf_" + random + ", sk-proj-" + random:     "bad ***, ***",
		"ghp_" + random + " github_pat_" + random:      "*** ***",
		"AKIA" + strings.Repeat("A7", 8):               "***",
	} {
		if got := redact.Output(text, nil); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for _, text := range []string{
		"KeyError: 'learning_rate'", "InvalidPasswordError: rejected", "unexpected token: newline",
		"max_tokens=1000000 sort_key=length",
		"hf_hub_download_with_retries failed in task-0123456789abcdef0123456789",
	} {
		if got := redact.Output(text, nil); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}
