package sweep

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestMetricsAreTheFlatValuesAsPythonWritesThem(t *testing.T) {
	got, err := parseMetrics([]byte(`{"acc": 0.90, "steps": 12345678901234567890, "loss": NaN, "low": -Infinity,
		"note": "a \"NaN\"", "best": true, "curve": [1, NaN], "more": {"a": 1}, "none": null}`))
	want := map[string]any{
		"acc": json.Number("0.90"), "steps": json.Number("12345678901234567890"), "loss": "NaN", "low": "-Infinity",
		"note": `a "NaN"`, "best": true,
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	for _, text := range []string{"", "[1]", `{"a": 1}` + "\n" + `{"a": 2}`, `{"a": 1`} {
		_, err := parseMetrics([]byte(text))
		wantError(t, text, err, "not one JSON object")
	}
}
