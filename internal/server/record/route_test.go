package record

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAPodIsCalledOnlyAtAnAddressThatIsItsAlone(t *testing.T) {
	for name, c := range map[string]struct {
		otherIsYounger, hostNetwork, samePort bool
		want                                  bool
	}{
		"a younger pod has its address":      {true, false, false, false},
		"it has the address of an older pod": {false, false, true, true},
		"a pod on its host has another port": {true, true, false, true},
		"a pod on its host has its port":     {false, true, true, false},
	} {
		own, other := runningPod(), runningPod()
		own.Spec.HostNetwork, own.CreationTimestamp = c.hostNetwork, metav1.NewTime(noon)
		if c.otherIsYounger {
			other.CreationTimestamp = metav1.NewTime(noon.Add(time.Minute))
		}
		if got := ownsPort(own, []*corev1.Pod{other}, func(*corev1.Pod) bool { return c.samePort }); got != c.want {
			t.Errorf("%s: it may be called: %t", name, got)
		}
	}
}
