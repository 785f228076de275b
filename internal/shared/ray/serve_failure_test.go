package ray

import (
	"encoding/json"
	"testing"
)

func TestOnlyABuildOrAStartThatFailsIsAFailure(t *testing.T) {
	const (
		lost     = `{"status": "DEPLOY_FAILED", "status_trigger": "HEALTH_CHECK_FAILED"}`
		lostOld  = `{"status": "UNHEALTHY", "status_trigger": "HEALTH_CHECK_FAILED"}`
		raises   = `{"status": "DEPLOY_FAILED", "status_trigger": "REPLICA_STARTUP_FAILED"}`
		retries  = `{"status": "UNHEALTHY", "status_trigger": "REPLICA_STARTUP_FAILED"}`
		loading  = `{"status": "UPDATING", "status_trigger": "CONFIG_UPDATE_STARTED"}`
		lastHope = `{"status": "DEPLOY_FAILED", "status_trigger": "REPLICA_STARTUP_FAILED",
			"replicas": [{"state": "STOPPING"}, {"state": "STARTING"}]}`
	)
	for name, tc := range map[string]struct {
		status, deployments string
		failed, forGood     bool
	}{
		"a failed build":                    {AppDeployFailed, ``, true, true},
		"a failed build of an update":       {AppDeployFailed, `"a": {"status": "HEALTHY"}`, true, true},
		"a constructor that raises":         {AppDeployFailed, `"a": ` + raises, true, true},
		"the same, with one still starting": {AppDeployFailed, `"a": ` + lastHope, true, false},
		"the same on Ray 2.39":              {AppDeployFailed, `"a": ` + retries, true, false},
		"the same when growing from none":   {AppUnhealthy, `"a": ` + retries, true, false},
		"the failure of the config before":  {AppDeploying, `"a": ` + raises, false, false},
		"a slow constructor":                {AppDeploying, `"a": ` + loading, false, false},
		"a lost replica":                    {AppDeployFailed, `"a": ` + lost + `, "b": ` + loading, false, false},
		"a lost replica on Ray 2.39":        {AppDeployFailed, `"a": ` + lostOld, false, false},
		"a replica lost after the deploy":   {AppUnhealthy, `"a": ` + lostOld, false, false},
		"a lost replica and a failed start": {AppDeployFailed, `"a": ` + lost + `, "b": ` + raises, true, true},
	} {
		var reply applicationReply
		text := `{"status": "` + tc.status + `", "deployments": {` + tc.deployments + `}}`
		if err := json.Unmarshal([]byte(text), &reply); err != nil {
			t.Fatal(err)
		}
		if got := reply.summary(); got.Failed() != tc.failed || got.FailedForGood() != tc.forGood {
			t.Errorf("%s: failed: %t, for good: %t", name, got.Failed(), got.FailedForGood())
		}
	}
}

func TestOnlyAReplicaInItsConstructorMayRecoverAFailedDeployment(t *testing.T) {
	deployment := func(status, replica string) string {
		return `{"status": "` + status + `", "status_trigger": "REPLICA_STARTUP_FAILED", "replicas": [` + replica + `]}`
	}
	const loading = `{"state": "STARTING", "pid": 7}`
	loads := `"a": ` + deployment(AppDeployFailed, loading)
	for deployments, want := range map[string]bool{
		``:                                     false,
		loads:                                  true,
		loads + `, "b": {"status": "HEALTHY"}`: true,
		loads + `, "b": ` + deployment(AppDeployFailed, ``):                         false,
		`"a": ` + deployment(AppUnhealthy, loading):                                 false,
		`"a": ` + deployment(AppDeployFailed, `{"state": "STARTING", "pid": null}`): false,
		`"a": ` + deployment(AppDeployFailed, `{"state": "STOPPING", "pid": 7}`):    false,
	} {
		var reply applicationReply
		if err := json.Unmarshal([]byte(`{"deployments": {`+deployments+`}}`), &reply); err != nil {
			t.Fatal(err)
		}
		if reply.summary().MayRecover() != want {
			t.Errorf("%s: want %t", deployments, want)
		}
	}
}
