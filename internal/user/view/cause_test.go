package view

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestACauseComesFromTheConditionThatReportsIt(t *testing.T) {
	const (
		notReady   = "{type: Ready, status: 'False', reason: Waiting, message: for it all}"
		stalled    = "{type: Stalled, status: 'True', reason: Broken, message: \"it all\\nand more\"}"
		notStalled = "{type: Stalled, status: 'False', reason: NothingBlocks}"
	)
	for _, c := range []struct {
		kind              Kind
		cause, conditions string
		want              Cause
	}{
		{Job, "for it", notReady + ", " + notStalled, Cause{"Waiting", "for it all"}},
		{Job, "", notReady, Cause{}},
		{Job, "it", "", Cause{Text: "it"}},
		{CronJob, "it", notReady + ", " + stalled, Cause{"Broken", "it all"}},
		{Service, "it", notReady + ", " + stalled, Cause{"Broken", "it all"}},
		{CronJob, `it all\nand more`, stalled, Cause{"Broken", "it all\nand more"}},
		{Service, `it all\nand more`, stalled, Cause{"Broken", "it all\nand more"}},
		{Service, "traffic moves", notReady + ", " + notStalled, Cause{Text: "traffic moves"}},
		{Cluster, "Waiting: for it all", notReady, Cause{"Waiting", "Waiting: for it all"}},
	} {
		status := `status: {cause: "` + c.cause + `", conditions: [` + c.conditions + "]}"
		if got := CauseOf(object(t, c.kind, status)); got != c.want {
			t.Errorf("%s {%s} has the cause %+v, want %+v", c.kind, status, got, c.want)
		}
	}
}

func TestADiagnosisLooksPastAVagueCause(t *testing.T) {
	job := object(t, Job, "status: {jobDeploymentStatus: Initializing, cause: waiting for the cluster to start}")
	pod := &corev1.Pod{Status: corev1.PodStatus{Reason: "Evicted", Message: "low on disk"}}
	pod.Name = "head"
	inspection := Inspection{Object: job, Clusters: []InspectedCluster{{&rayv1.RayCluster{}, []*corev1.Pod{pod}}}}
	got := inspection.Diagnose(time.Now())
	if got.Cause != "Evicted: low on disk (pod head)" || !strings.Contains(got.Advice, "ran short") {
		t.Errorf("got %+v", got)
	}
}

func TestAnOperatorThatGaveACauseHasSeenTheObject(t *testing.T) {
	for status, want := range map[string]string{"": NoOperator, "status: {cause: a write failed}": "a write failed"} {
		inspection := Inspection{Object: object(t, Job, status)}
		if got := inspection.Diagnose(time.Now()).Cause; got != want {
			t.Errorf("{%s} has the cause %q, want %q", status, got, want)
		}
	}
}

func TestProgressLeavesOutTheStartOfAWarmCluster(t *testing.T) {
	const (
		onPool   = "spec: {clusterSelector: {remora.ray.io/pool: small}}, "
		starting = "status: {jobDeploymentStatus: Initializing, rayClusterName: c, cause: no head"
	)
	for text, want := range map[string]string{
		onPool + starting + "}": "",
		onPool + starting + ", rayClusterStatus: {cause: no head}}": "Starting: no head",
		starting + "}":                           "Starting: no head",
		"status: {jobDeploymentStatus: Running}": "Waiting for Ray to start the job",
	} {
		if got := Progress(object(t, Job, text)); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
