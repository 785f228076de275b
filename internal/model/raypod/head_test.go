package raypod

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func podFrom(t *testing.T, text string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict([]byte(text), pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

func TestTheMainContainerIsFoundWhereverAWebhookPutIt(t *testing.T) {
	const ray, submitter = `env: [{name: RAY_CLOUD_INSTANCE_ID}]`, `env: [{name: RAY_JOB_SUBMISSION_ID}]`
	for name, text := range map[string]string{
		"by annotation, beside copied variables": `{metadata: {annotations: {remora.ray.io/main-container: main}},
			spec: {containers: [{name: proxy, ` + ray + `}, {name: main, ` + ray + `}]}}`,
		"a head that KubeRay made": `{metadata: {labels: {ray.io/node-type: head}},
			spec: {containers: [{name: proxy}, {name: sidecar, ` + submitter + `}, {name: main, ` + ray + `}]}}`,
		"a submitter": `spec: {containers: [{name: proxy}, {name: main, ` + submitter + `}]}`,
		"renamed by a webhook": `{metadata: {annotations: {remora.ray.io/main-container: old}},
			spec: {containers: [{name: proxy}, {name: main, ` + submitter + `}]}}`,
		"unmarked": `spec: {containers: [{name: main}, {name: proxy}]}`,
	} {
		pod := podFrom(t, text)
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "proxy", RestartCount: 1}, {Name: "main"}}
		if got := MainContainer(pod).Name; got != "main" || RayRestarts(pod) != 0 {
			t.Errorf("%s: got %q with %d restarts", name, got, RayRestarts(pod))
		}
	}
}

func TestOnlyAClustersOwnHeadCountsAndASoundOneComesFirst(t *testing.T) {
	head := func(name string, owner types.UID, created int64) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Name: name, CreationTimestamp: metav1.Unix(created, 0),
			Labels:          map[string]string{rayv1.LabelNodeType: rayv1.NodeTypeHead},
			OwnerReferences: []metav1.OwnerReference{{UID: owner, Controller: new(true)}},
		}}
	}
	deleted, dead := head("deleted", "own", 1), head("dead", "own", 2)
	deleted.DeletionTimestamp, dead.Status.Phase = new(metav1.Unix(9, 0)), corev1.PodFailed
	pods := []*corev1.Pod{head("stranger", "other", 0), deleted, dead, head("young", "own", 4), head("old", "own", 3)}

	if got := Head(pods[:1], "own"); got != nil {
		t.Errorf("got %s, which is another cluster's", got.Name)
	}
	for n := 2; n <= len(pods); n++ {
		if got := Head(pods[:n], "own"); got != pods[n-1] {
			t.Errorf("of %d heads: got %s, want %s", n, got.Name, pods[n-1].Name)
		}
	}
}

func TestAPodOnADeadNodeIsAbandonedAMinutePastItsGracePeriod(t *testing.T) {
	graceEnds := time.Unix(1000, 0)
	pod := &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodRunning}}
	if Abandoned(pod, graceEnds.Add(time.Hour)) {
		t.Error("a pod that is not deleted was abandoned")
	}
	pod.DeletionTimestamp = new(metav1.NewTime(graceEnds))
	if Abandoned(pod, graceEnds.Add(59*time.Second)) || !Abandoned(pod, graceEnds.Add(time.Minute)) {
		t.Errorf("abandoned %v after its grace period", AbandonedAt(pod).Sub(graceEnds))
	}
}

func TestASchedulerThatSaysNothingIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		`spec: {schedulerName: volcano}`: "WaitingForScheduler: the scheduler volcano has not " +
			"answered yet; if this lasts, check that it is running",
		`spec: {schedulerName: default-scheduler}`:       "",
		`spec: {schedulerName: volcano, nodeName: node}`: "",
	} {
		pod := podFrom(t, text)
		blocker, _ := PodBlocker(pod)
		if blocker.String() != want ||
			want != "" && blocker.StallsAt != pod.CreationTimestamp.Add(schedulingGracePeriod) {
			t.Errorf("%s: got %q, stalled at %v; want %q", text, blocker, blocker.StallsAt, want)
		}
	}
}
