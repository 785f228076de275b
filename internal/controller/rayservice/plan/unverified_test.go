package plan

import (
	"encoding/json"
	"testing"
)

func TestAnApplicationInheritsTheLoggingConfigAsInRay(t *testing.T) {
	const (
		debug    = `"logging_config": {"log_level": "DEBUG"}`
		info     = `"logging_config": {"log_level": "INFO"}`
		readBack = `{"applications": [{` + debug + `}]}`
	)
	for config, changed := range map[string]bool{
		`{` + debug + `, "applications": [{}]}`:                       false,
		`{` + debug + `, "applications": [{"logging_config": null}]}`: false,
		`{` + info + `, "applications": [{` + debug + `}]}`:           false,
		`{` + info + `, "applications": [{}]}`:                        true,
		`{` + info + `, "applications": [null]}`:                      true,
		`{"applications": [{}]}`:                                      true,
	} {
		if got := changedApplications(json.RawMessage(config), json.RawMessage(readBack)); len(got) > 0 != changed {
			t.Errorf("%s changes %v", config, got)
		}
	}
}
