package packaging

import (
	"os"
	"testing"

	lua "github.com/yuin/gopher-lua"
	"sigs.k8s.io/yaml"

	"github.com/remora-ray/remora/test/harness"
)

// gopher-lua is the interpreter that Argo CD uses.
func TestArgoCDsRuleGivesEachStateItsHealth(t *testing.T) {
	text, err := os.ReadFile(harness.Path("integrations/argocd-cm.yaml"))
	must(t, err)
	var patch struct{ Data map[string]string }
	must(t, yaml.Unmarshal(text, &patch))
	var rules map[string]map[string]string
	must(t, yaml.Unmarshal([]byte(patch.Data["resource.customizations"]), &rules))

	if rules["remora.ray.io/RayClusterPool"]["health.lua"] != rules["ray.io/*"]["health.lua"] {
		t.Error("a pool does not have the rule of the other kinds")
	}

	// Argo CD gives a rule none of Lua's string or math functions.
	const prelude = `string, math = nil, nil
		function object(kind, seen, suspend, ...)
			obj = {kind = kind, metadata = {generation = 2}, spec = {suspend = suspend}}
			if seen then
				obj.status = {observedGeneration = seen, conditions = {{type = "Stalled", status = "False"}}}
			end
			for i, name in ipairs({...}) do obj.status.conditions[i + 1] = {type = name, status = "True"} end
		end `
	for object, want := range map[string]string{
		`"RayCluster", nil, false`:                             "Progressing",
		`"RayCluster", 1, false, "Ready"`:                      "Progressing",
		`"RayCluster", 2, false, "Ready"`:                      "Healthy",
		`"RayCluster", 2, false, "Stalled"`:                    "Degraded",
		`"RayCluster", 2, true, "RayClusterSuspending"`:        "Progressing",
		`"RayCluster", 2, true, "RayClusterSuspended"`:         "Suspended",
		`"RayJob", 2, false`:                                   "Progressing",
		`"RayJob", 2, false, "Ready", "Complete"`:              "Healthy",
		`"RayJob", 2, false, "Stalled", "Failed"`:              "Degraded",
		`"RayJob", 2, true, "Suspended"`:                       "Suspended",
		`"RayService", 2, false, "Ready", "UpgradeInProgress"`: "Progressing",
		`"RayService", 2, false, "Ready", "RolledBack"`:        "Degraded",
		`"RayCronJob", 2, true, "Ready"`:                       "Suspended",
	} {
		state := lua.NewState()
		must(t, state.DoString(prelude+"object("+object+")"))
		must(t, state.DoString(rules["ray.io/*"]["health.lua"]))
		if got := state.GetField(state.Get(-1), "status").String(); got != want {
			t.Errorf("%s is %s, want %s", object, got, want)
		}
		state.Close()
	}
}
