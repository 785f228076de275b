package integration

import (
	"net"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/test/harness"
)

func TestTheAPIServerAcceptsWhatTheStandInsReport(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	for _, name := range []string{"good", "bad"} {
		env.Apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: ` + name + `},
			spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}}}`)
	}
	name := env.CreateJobPod("bad").Name
	env.MarkUnschedulable(name, "0/1 nodes are available")
	env.MarkWaiting(name, "ImagePullBackOff", "no such image")
	if harness.PodReady(env.RunPod(name)) {
		t.Error("a pod that only runs is ready")
	}
	pod := env.ReadyPods("job-name=bad", 1)[0]
	if !harness.PodReady(&pod) || !net.ParseIP(pod.Status.PodIP).IsLoopback() {
		t.Errorf("want a ready pod on loopback, got %+v", pod.Status)
	}
	if phase := env.EndPod(name, 137, "OOMKilled").Status.Phase; phase != corev1.PodFailed {
		t.Errorf("phase after exit code 137 = %s", phase)
	}
	env.FailJob("bad", batchv1.JobReasonBackoffLimitExceeded)
	env.CompleteJob("good")

	env.Delete(harness.Get[batchv1.Job](env.Namespace, "bad"),
		client.PropagationPolicy(metav1.DeletePropagationForeground))
	harness.AwaitGone[corev1.Pod](env.Namespace, name)
}
