package raypod

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func TestAPodsBlockerIsInTheClustersOwnWords(t *testing.T) {
	for _, test := range []struct{ status, want string }{
		{`{phase: Running, conditions: [{type: Ready, status: "True"}]}`, ""},
		{`{containerStatuses: [{name: ray, state: {waiting: {reason: ContainerCreating}}}]}`, ""},
		{`{initContainerStatuses: [{name: wait, state: {terminated: {exitCode: 0}}}]}`, ""},
		{
			`{phase: Failed, reason: Evicted, message: "The node was low on\n memory."}`,
			"Evicted: The node was low on memory.",
		},
		{
			`{conditions: [{type: PodScheduled, status: "False", message: Insufficient nvidia.com/gpu}]}`,
			"Unschedulable: Insufficient nvidia.com/gpu",
		},

		{
			`{initContainerStatuses: [{name: wait, state: {waiting: {reason: ErrImagePull, message: no such image}}}]}`,
			"ErrImagePull: container wait: no such image",
		},

		{
			`{containerStatuses: [{name: ray, state: {running: {}}, lastState: {terminated: {reason: OOMKilled, ` +
				`exitCode: 137}}}]}`,
			"OOMKilled: container ray was killed for exceeding its memory",
		},

		{
			`{containerStatuses: [{name: ray, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: ` +
				`{exitCode: 2, message: a secret}}}]}`,
			"CrashLoopBackOff: container ray exited with code 2",
		},

		{
			`{containerStatuses: [{name: ray, state: {terminated: {reason: StartError, exitCode: 128, message: no ` +
				`bash}}}]}`,
			"StartError: container ray: no bash",
		},
	} {
		status, want := test.status, test.want
		pod := &corev1.Pod{}
		if err := yaml.UnmarshalStrict([]byte(status), &pod.Status); err != nil {
			t.Fatal(err)
		}
		if blocker, found := PodBlocker(pod); blocker.String() != want || found != (want != "") {
			t.Errorf("%s: got %q, want %q", status, blocker, want)
		}
	}
}

func TestTheKubeletsLatestWarningExplainsAPodThatIsSettingUp(t *testing.T) {
	warning := func(reason string, second int64) corev1.Event {
		return corev1.Event{Type: corev1.EventTypeWarning, Reason: reason, LastTimestamp: metav1.Unix(second, 0)}
	}
	pod := &corev1.Pod{Status: corev1.PodStatus{StartTime: new(metav1.Unix(0, 0))}}
	blocker, _ := EventBlocker(pod,
		[]corev1.Event{warning("FailedAttachVolume", 1), warning("FailedMount", 2), warning("FailedScheduling", 3)})
	if blocker.Reason != "FailedMount" {
		t.Errorf("got %v", blocker)
	}
}
