package view

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora-ray/remora/internal/model/dependent"
)

func TestATakenNameHasAdvice(t *testing.T) {
	taken := func(owners ...metav1.OwnerReference) string {
		return (&dependent.CollisionError{Holder: &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "a", OwnerReferences: owners}}}).Error()
	}
	for _, test := range []struct{ cause, want string }{
		{"ServiceNameCollision: " + taken(), "what holds the name"},
		{"PodGroupNameCollision", "what holds the name"},
		{taken(), "what holds the name"},
		{taken(metav1.OwnerReference{Kind: "RayService", Name: "b", Controller: new(true)}), "what holds the name"},
		{"PodNameCollision: another pod has the head's name", "that pod"},
		{"AppFailed: " + taken(), "mend the script"},
	} {
		if got := Advice(test.cause); !strings.Contains(got, test.want) {
			t.Errorf("%s: %q", test.cause, got)
		}
	}
}

func TestAdviceIsNotMisledByAJobsOwnWords(t *testing.T) {
	for cause, want := range map[string]string{
		"AppFailed: out of memory: Ray killed a task on the head (memory limit: 2Gi)": "--head-memory, raise",
		"AppFailed: out of memory: Ray killed a task on a worker of gpu (memory":      "--worker-memory, raise",
		"AppFailed: Job supervisor actor died: its node is dead":                      "lost the script's process",
		"ResultUnknown: the script outlived its head":                                 "before you run it again",
		"AppFailed: ValueError: exceeded quota":                                       "mend the script",
		"AppFailed: Job entrypoint command failed with exit code 137, last":           "memory",
		"Unschedulable: 1 Insufficient cpu, 2 Insufficient amd.com/gpu":               "accelerators",
		"PreRunningDeadlineExceeded: the job was held up by: ErrImagePull: ":          "spelling",
	} {
		if got := Advice(cause); !strings.Contains(got, want) {
			t.Errorf("%s: %q", cause, got)
		}
	}
	if got := Explain(&meta.NoKindMatchError{}); !strings.Contains(got, "install Remora") {
		t.Errorf("missing CRDs: %q", got)
	}
}
