package plan

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/remora-ray/remora/internal/model/raystatus"
)

func FuzzASecretIsMaskedWhateverRaySaysAroundIt(f *testing.F) {
	f.Add("bad env {'TOKEN': '", "'}", uint16(0))
	f.Add("https://me:", "@host/?\x1b[36m", uint16(1))
	f.Add("\x1b[", "é frame\n", uint16(20_000))
	f.Fuzz(func(t *testing.T, before, after string, repeats uint16) {
		const secret = "hf_Zq81xLmN"
		config := serveConfig{
			Current: json.RawMessage(`{"applications": [{"runtime_env": {"env_vars": {"HF": "` + secret + `"}}}]}`),
		}
		message := before + secret + strings.Repeat(after[:min(len(after), 16)], 1+int(repeats))
		if got := config.redactor()(message); strings.Contains(got, secret) || len(got) > raystatus.MaxMessage {
			t.Errorf("got %d bytes: %.200q", len(got), got)
		}
	})
}
