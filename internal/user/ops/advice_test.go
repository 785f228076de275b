package ops

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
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
