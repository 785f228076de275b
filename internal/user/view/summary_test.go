package view

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// object reads an object named x from the inside of a YAML mapping.
func object(t *testing.T, kind Kind, fields string) client.Object {
	t.Helper()
	object := kind.New()
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), object); err != nil {
		t.Fatal(err)
	}
	object.SetName("x")
	return object
}

func holding(conditions ...string) string {
	for i, condition := range conditions {
		conditions[i] = "{type: " + condition + ", status: 'True'}"
	}
	return "conditions: [" + strings.Join(conditions, ", ") + "]"
}

func TestASummaryHasAStateAHealthAndWhatIsHeld(t *testing.T) {
	const gpus = "rayClusterStatus: {desiredGPU: 2}"
	for _, c := range []struct {
		kind         Kind
		fields, want string
	}{
		{Pool, "", "New busy 0"},
		{Pool, "status: {conditions: [{type: Ready, status: 'True', reason: Stocked}]}", "Ready healthy 0"},
		{Pool, "status: {conditions: [{type: Ready, status: 'True', reason: Idle}]}", "Idle healthy 0"},
		{Pool, "status: {" + holding("Stalled") + "}", "Stalled stuck 0"},
		{Job, "status: {conditions: [{type: Ready, status: 'False', reason: WaitingForSweep}]}", "Queued busy 0"},
		{Cluster, "", "New busy 0"},
		{Cluster, "status: {desiredGPU: 2, " + holding("Ready") + "}", "Ready healthy 2"},
		{Cluster, "status: {" + holding("Ready", "Stalled") + "}", "Ready stuck 0"},
		{Cluster, "status: {state: ready, " + holding("RayClusterProvisioned") + "}", "Ready healthy 0"},
		{
			Cluster,
			"status: {state: ready, conditions: [{type: Ready, status: 'False'}, {type: Stalled}, {type: " +
				"RayClusterProvisioned, status: 'True'}]}", "NotReady busy 0",
		},
		{Cluster, "status: {desiredGPU: 2, " + holding("RayClusterSuspended") + "}", "Suspended paused 0"},
		{
			Job, "status: {jobDeploymentStatus: Initializing, " + gpus + ", " + holding("Stalled") + "}",
			"Starting stuck 2",
		},
		{Job, "status: {jobDeploymentStatus: Running}", "Pending busy 0"},
		{
			Job, "spec: {clusterSelector: {a: b}}, status: {jobDeploymentStatus: Running, jobStatus: RUNNING, " + gpus +
				"}", "Running healthy 0",
		},
		{Job, "status: {jobDeploymentStatus: Complete, jobStatus: STOPPED, " + gpus + "}", "Stopped done 0"},
		{Job, "status: {jobDeploymentStatus: Failed, " + holding("Stalled") + "}", "Failed failed 0"},
		{
			Job, "metadata: {labels: {kueue.x-k8s.io/queue-name: q}}, status: {jobDeploymentStatus: Suspended}",
			"Queued busy 0",
		},
		{Job, "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}", "Deleting busy 0"},
		{Service, "status: {activeServiceStatus: {rayClusterName: a, " + gpus +
			"}, pendingServiceStatus: {rayClusterName: b, " + gpus + "}, " +
			holding("Ready", "UpgradeInProgress") + "}", "Upgrading busy 4"},
		{
			Service, "spec: {upgradeStrategy: {paused: true}}, status: {" + holding("UpgradeInProgress") + "}",
			"UpgradePaused paused 0",
		},
		{CronJob, "status: {" + holding("Ready") + "}", "Scheduled healthy 0"},
	} {
		s := Summarize(object(t, c.kind, c.fields))
		if got := fmt.Sprint(s.State, " ", s.Health, " ", s.Resources.GPU.String()); got != c.want {
			t.Errorf("%s {%s} is %q, want %q", c.kind, c.fields, got, c.want)
		}
	}
}
