package record

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/redact"
)

const hubToken = "hub-0123456789-abcdef"

// hubCore has hubToken in every Secret.
type hubCore struct{ corev1client.CoreV1Interface }

func (hubCore) Secrets(string) corev1client.SecretInterface { return hubSecrets{} }

type hubSecrets struct{ corev1client.SecretInterface }

func (hubSecrets) Get(context.Context, string, metav1.GetOptions) (*corev1.Secret, error) {
	return &corev1.Secret{Data: map[string][]byte{"HUB": []byte(hubToken)}}, nil
}

func TestEventsThatWaitedForTheRecordLoseTheJobsSecrets(t *testing.T) {
	b := newBench(t, t.TempDir(), folder{})
	c := b.reader.cluster
	c.recorder.Core = hubCore{}
	job := &rayv1.RayJob{Status: rayv1.RayJobStatus{RayClusterName: "pool-a"}}
	job.Annotations = map[string]string{rayv1.AnnotationEnvSecrets: "hub"}
	c.seeJob(job)
	c.heldPushes = [][]byte{[]byte(`[{"sessionName": "session_1", "taskLifecycleEvent": {
		"taskId": "AQEBAQEBAQEBAQEBAQEBAQEBAQEBAAAA", "jobId": "AQAAAA==",
		"stateTransitions": [{"state": "FAILED", "timestamp": "2026-01-01T00:00:00Z"}],
		"rayErrorInfo": {"errorType": "TASK_EXECUTION_EXCEPTION", "errorMessage": "refused ` + hubToken + `"}}}]`)}
	c.storeHeldPushes(t.Context(), c.writer)
	c.writer.Close()
	view, err := b.store.View(t.Context(), someTenant, "cluster")
	if err != nil {
		t.Fatal(err)
	}
	defer view.Close()
	var stored strings.Builder
	for _, stream := range view.Streams("") {
		if _, err := view.Lines(t.Context(), stream, 0, func(line []byte) { stored.Write(line) }); err != nil {
			t.Fatal(err)
		}
	}
	if text := stored.String(); strings.Contains(text, hubToken) || !strings.Contains(text, "refused "+redact.Mask) {
		t.Errorf("the record has %s", text)
	}
}
