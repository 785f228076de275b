package record

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestAPodIsCalledOnlyAtAnAddressThatIsItsAlone(t *testing.T) {
	pod := func(role string, age time.Duration, hostNetwork bool) *corev1.Pod {
		p := runningPod()
		p.UID, p.CreationTimestamp = types.UID(role+age.String()), metav1.NewTime(noon.Add(-age))
		p.Labels, p.Spec.HostNetwork = map[string]string{rayv1.LabelNodeType: role}, hostNetwork
		return p
	}
	finished := pod("head", 1, false)
	finished.Status.Phase = corev1.PodFailed
	for name, c := range map[string]struct {
		own, other       *corev1.Pod
		agent, dashboard bool
	}{
		"a younger pod has its address":    {pod("head", time.Hour, false), pod("worker", time.Minute, false), false, false},
		"it has the address of an old pod": {pod("head", time.Minute, false), pod("head", time.Hour, false), true, true},
		"the younger pod has ended":        {pod("head", time.Hour, false), finished, true, true},
		"a worker shares its host":         {pod("head", time.Minute, true), pod("worker", time.Hour, true), false, true},
		"a head shares its host":           {pod("head", time.Minute, true), pod("head", time.Hour, true), false, false},
	} {
		sharers := []*corev1.Pod{c.own, c.other}
		if agent, dashboard := ownsAgent(c.own, sharers), ownsDashboard(c.own, sharers); agent != c.agent || dashboard != c.dashboard {
			t.Errorf("%s: its agent may be called: %t; its dashboard: %t", name, agent, dashboard)
		}
	}
}
