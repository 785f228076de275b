package ray

import (
	"encoding/json"
	"testing"
)

func TestOnlyADeployThatRayHasGivenUpHasFailedForGood(t *testing.T) {
	const (
		lost    = `{"status": "DEPLOY_FAILED", "status_trigger": "HEALTH_CHECK_FAILED"}`
		lostOld = `{"status": "UNHEALTHY", "status_trigger": "HEALTH_CHECK_FAILED"}`
		raises  = `{"status": "DEPLOY_FAILED", "status_trigger": "REPLICA_STARTUP_FAILED"}`
		loading = `{"status": "UPDATING", "status_trigger": "CONFIG_UPDATE_STARTED"}`
	)
	for name, tc := range map[string]struct {
		deployments string
		want        bool
	}{
		"a failed build":              {``, true},
		"a failed build of an update": {`"a": {"status": "HEALTHY"}`, true},
		"a constructor that raises":   {`"a": ` + raises, true},
		"a lost replica":              {`"a": ` + lost + `, "b": ` + loading, false},
		"a lost replica on Ray 2.39":  {`"a": ` + lostOld, false},
		"both":                        {`"a": ` + lost + `, "b": ` + raises + `, "c": ` + lost, true},
	} {
		var reply applicationReply
		if err := json.Unmarshal([]byte(`{"status": "DEPLOY_FAILED", "deployments": {`+tc.deployments+`}}`), &reply); err != nil {
			t.Fatal(err)
		}
		if got := reply.summary().FailedForGood(); got != tc.want {
			t.Errorf("%s: failed for good: %t", name, got)
		}
	}
}
