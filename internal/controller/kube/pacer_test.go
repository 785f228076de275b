package kube

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

type pauseRecorder struct {
	queue
	pause time.Duration
}

func (r *pauseRecorder) AddAfter(_ reconcile.Request, pause time.Duration) { r.pause = pause }

func TestAWorkersNewsWaitsLongerInALargerClusterAndAHeadsNotAtAll(t *testing.T) {
	key := client.ObjectKeyFromObject(owner)
	var pacer Pacer
	wake := pacer.Handler(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: key}}
	})
	for _, test := range []struct {
		nodeType string
		pods     int
		want     time.Duration
	}{
		{rayv1.NodeTypeWorker, 0, 50 * time.Millisecond},
		{rayv1.NodeTypeWorker, 20_000, 3050 * time.Millisecond},
		{rayv1.NodeTypeHead, 20_000, 0},
	} {
		pacer.SetPodCount(key, test.pods)
		got := &pauseRecorder{pause: -1}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{rayv1.LabelNodeType: test.nodeType}}}
		if wake.Delete(t.Context(), event.DeleteEvent{Object: pod}, got); got.pause != test.want {
			t.Errorf("a %s among %d pods waits %v, want %v", test.nodeType, test.pods, got.pause, test.want)
		}
	}
}

func TestAnEchoWaitsAsLongAsAWorkersNews(t *testing.T) {
	var pacer Pacer
	pacer.SetPodCount(client.ObjectKeyFromObject(owner), 20_000)
	for repeats, want := range map[bool]time.Duration{true: 3050 * time.Millisecond, false: -1} {
		got := &pauseRecorder{pause: -1}
		pacer.DebounceUpdates(func(event.UpdateEvent) bool { return repeats }).Update(t.Context(), event.UpdateEvent{ObjectOld: owner, ObjectNew: owner}, got)
		if got.pause != want {
			t.Errorf("an update that repeats (%t) waits %v, want %v", repeats, got.pause, want)
		}
	}
}
