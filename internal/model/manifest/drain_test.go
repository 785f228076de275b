package manifest

import (
	"slices"
	"testing"

	"github.com/remora-ray/remora/test/fixture"
)

func TestTheDrainComesBeforeTheTemplatesOwnHookAndGracePeriod(t *testing.T) {
	cluster := fixture.ClusterWith(t, "", "",
		"lifecycle: {postStart: {sleep: {seconds: 1}}, preStop: {exec: {command: [ray, stop]}}}")
	pod := workerOf(cluster, Options{})
	if pod.Spec.TerminationGracePeriodSeconds != nil ||
		len(pod.Spec.Containers[0].Lifecycle.PreStop.Exec.Command) != 2 {
		t.Errorf("without a timeout the pod is %+v", pod.Spec)
	}

	group := &cluster.Spec.WorkerGroupSpecs[0]
	group.DrainTimeoutSeconds = new(int32(600))
	for grace, want := range map[*int64]int64{nil: 630, new(int64(5)): 605} {
		group.Template.Spec.TerminationGracePeriodSeconds = grace
		pod := workerOf(cluster, Options{})
		hooks := pod.Spec.Containers[0].Lifecycle
		words := hooks.PreStop.Exec.Command
		got := *pod.Spec.TerminationGracePeriodSeconds
		if got != want || hooks.PostStart == nil ||
			!slices.Equal(words[len(words)-3:], []string{"600", "ray", "stop"}) {
			t.Errorf("got %d s of grace and the hooks %+v, want %d s", got, hooks, want)
		}
	}
}
