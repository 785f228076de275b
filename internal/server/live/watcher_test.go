package live

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/console"
	"github.com/remora-ray/remora/internal/user/view"
)

// watch returns a function that lets time pass, and compares what a page has, and whether it was woken.
func (w *world) watch(user string, kind view.Kind, of view.Ref) func(after time.Duration, want string, woken bool) {
	var wakes atomic.Int32
	latest := w.Watch(w.as(user), console.Selection{Kind: kind, Of: of}, func() { wakes.Add(1) })
	return func(after time.Duration, want string, woken bool) {
		w.t.Helper()
		pass(after)
		now, names := latest(), []string{}
		for _, object := range now.Objects {
			names = append(names, object.GetName())
		}
		got := fmt.Sprint(slices.Sorted(slices.Values(names)))
		if now.Err != nil {
			got += " " + now.Err.Error()
		}
		if count := wakes.Swap(0); got != want || !now.Loaded || count > 0 != woken {
			w.t.Errorf("got %q after %d wakes, want %q and woken=%t", got, count, want, woken)
		}
	}
}

func podOf(namespace, cluster, name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metaOf(namespace, name)}
	pod.Labels = map[string]string{rayv1.LabelCluster: cluster}
	return pod
}

func TestAPageWakesOnlyForItsOwnObjectsAndWhileItMayReadThem(t *testing.T) {
	inWorld(t, func(w *world) {
		const refused = "[] you may not list pods in the namespace vision, which showing this takes"
		w.grant("ann list rayclusters vision")
		pods := w.watch("ann", console.Pods, view.Ref{Kind: view.Cluster, Namespace: "vision", Name: "c"})
		pods(0, refused, true)
		w.change(nil, podOf("vision", "c", "head"))
		pods(time.Minute, refused, false)

		w.grant("ann list pods vision")
		pods(30*time.Second, "[head]", true)
		w.change(nil, podOf("vision", "other", "neighbour"))
		w.change(nil, podOf("ranking", "c", "namesake"))
		pods(time.Minute, "[head]", false)
		w.change(podOf("vision", "other", "neighbour"), podOf("vision", "c", "neighbour"))
		pods(0, "[head neighbour]", true)
		w.change(podOf("vision", "c", "head"), nil)
		pods(0, "[neighbour]", true)

		w.withdraw("ann list pods vision")
		pods(30*time.Second, refused, true)
	})
}

func TestAnObjectIsRefusedBeforeAnythingIsSaidOfIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.change(nil, job("vision", "train", ""))
		w.grant("ann get rayjobs *")
		refused := func(namespace string) string {
			return "[] you may not get rayjobs.ray.io in the namespace " + namespace + ", which showing this takes"
		}
		for _, test := range []struct{ user, namespace, name, want string }{
			{"ann", "vision", "train", "[train]"},
			{"ann", "vision", "absent", "[]"},
			{
				"ann", "far", "train",
				"[] This server does not watch the namespace far, so this console shows nothing in it.",
			},
			{"bob", "vision", "train", refused("vision")},
			{"bob", "vision", "absent", refused("vision")},
			{"bob", "far", "train", refused("far")},
		} {
			w.watch(test.user, view.Job, view.Ref{Kind: view.Job, Namespace: test.namespace, Name: test.name})(
				0, test.want, true)
		}
	}, "vision")
}

func TestALogEndsWithTheRightToReadIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.grant("ann get rayjobs vision")
		w.grant("ann get pods vision")
		ctx, stop, err := w.WhileReadingLogs(w.as("ann"), "vision", "train")
		if err != nil {
			t.Fatal(err)
		}
		defer stop()
		pass(time.Minute)
		before := ctx.Err()
		w.withdraw("ann get pods vision")
		pass(30 * time.Second)
		const want = "you may not get pods/log in the namespace vision, which reading a log takes"
		if before != nil || fmt.Sprint(context.Cause(ctx)) != want {
			t.Errorf("got %v, and then %v", before, context.Cause(ctx))
		}
	})
}
