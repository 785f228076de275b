package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/remora-ray/remora/internal/model/change"
)

var (
	owner        = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "owner"}}
	errLostReply = errors.New("connection reset")
)

// lab is an API server, and a cache that shows it only after catchUp.
type lab struct {
	client.Reader
	*testing.T
	server client.Client
	kube   *Client
}

func newLab(t *testing.T, faults interceptor.Funcs) *lab {
	server := fake.NewClientBuilder().WithObjects(owner.DeepCopy()).Build()
	l := &lab{T: t, server: server}
	l.kube = newClient(l, server, interceptor.NewClient(server, faults), nil)
	l.catchUp()
	return l
}

func (l *lab) catchUp() {
	l.Reader = fake.NewClientBuilder().WithObjects(owner.DeepCopy()).WithLists(l.pods()).Build()
}

func (l *lab) pods() *corev1.PodList {
	var pods corev1.PodList
	if err := l.server.List(l.Context(), &pods); err != nil {
		l.Fatal(err)
	}
	return &pods
}

func (l *lab) requireCaughtUp(want bool, when string) {
	l.Helper()
	if got, err := l.kube.guard.caughtUp(l.Context(), client.ObjectKeyFromObject(owner)); got != want || err != nil {
		l.Fatalf("%s: caught up is %t, %v", when, got, err)
	}
}

func newPod() change.Write {
	return change.Create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", GenerateName: "pod-", Labels: map[string]string{"ray.io/node-type": "head"}}})
}

func TestEachKindOfWriteHoldsPassesUntilTheCacheShowsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLab(t, interceptor.Funcs{})
		for _, next := range []func() change.Write{
			newPod,
			func() change.Write {
				before := &l.pods().Items[0]
				after := before.DeepCopy()
				after.Labels["edited"] = "yes"
				return change.Patch(before, after)
			},
			func() change.Write { return change.Delete(&l.pods().Items[0]) },
		} {
			write := next()
			if err := l.kube.Do(t.Context(), owner, write); err != nil {
				t.Fatal(err)
			}
			l.requireCaughtUp(false, write.String())
			time.Sleep(time.Hour)
			l.requireCaughtUp(false, "an hour after "+write.String())
			l.catchUp()
			l.requireCaughtUp(true, "with a cache that shows "+write.String())
		}
	})
}

func TestACreateWhoseReplyIsLostIsLookedUp(t *testing.T) {
	for _, landed := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			l := newLab(t, interceptor.Funcs{Create: func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.CreateOption) error {
				if landed {
					return errors.Join(c.Create(ctx, object), errLostReply)
				}
				return errLostReply
			}})
			if err := l.kube.Do(t.Context(), owner, newPod()); !errors.Is(err, errLostReply) {
				t.Fatal(err)
			}
			l.requireCaughtUp(false, "at once")
			time.Sleep(patience)
			l.requireCaughtUp(!landed, "after asking the server")
			l.catchUp()
			l.requireCaughtUp(true, "with a fresh cache")
		})
	}
}

func TestANameThatIsTakenIsDrawnAgain(t *testing.T) {
	l := newLab(t, interceptor.Funcs{})
	for range 2 {
		rand.Seed(1)
		if err := l.kube.Do(t.Context(), owner, newPod()); err != nil {
			t.Fatal(err)
		}
		l.catchUp()
	}
	if pods := len(l.pods().Items); pods != 2 {
		t.Errorf("got %d pods, want 2", pods)
	}
}

func TestACreateThatLandedAndWasRepeatedByTheClientHoldsPasses(t *testing.T) {
	l := newLab(t, interceptor.Funcs{Create: func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.CreateOption) error {
		_ = c.Create(ctx, change.Copy(object))
		return c.Create(ctx, object)
	}})
	if err := l.kube.Do(t.Context(), owner, newPod()); !apierrors.IsAlreadyExists(err) {
		t.Fatal(err)
	}
	l.requireCaughtUp(false, "at once")
	l.catchUp()
	l.requireCaughtUp(true, "with a fresh cache")
}

func TestACreateThatLandsLateMakesNoSecondObject(t *testing.T) {
	for _, landsBeforeTheRepeat := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			var late client.Object
			l := newLab(t, interceptor.Funcs{Create: func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.CreateOption) error {
				if late == nil {
					late = object
					return errLostReply
				}
				return c.Create(ctx, object)
			}})
			_ = l.kube.Do(t.Context(), owner, newPod())
			time.Sleep(patience)
			l.requireCaughtUp(true, "after asking the server")
			if landsBeforeTheRepeat {
				_ = l.server.Create(t.Context(), late.DeepCopyObject().(client.Object))
			}
			_ = l.kube.Do(t.Context(), owner, newPod())
			_ = l.server.Create(t.Context(), late)
			l.requireCaughtUp(false, "before the cache shows the pod")
			if pods := l.pods().Items; len(pods) != 1 {
				t.Errorf("there are %d pods", len(pods))
			}
		})
	}
}

func TestAPodThatTheCacheWillNeverShowHoldsNothingUp(t *testing.T) {
	for name, hide := range map[string]func(*lab, *corev1.Pod) error{
		"deleted": func(l *lab, pod *corev1.Pod) error { return l.server.Delete(l.Context(), pod) },
		"relabelled": func(l *lab, pod *corev1.Pod) error {
			pod.Labels["ray.io/node-type"] = "other"
			return l.server.Update(l.Context(), pod)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := newLab(t, interceptor.Funcs{})
			if err := errors.Join(l.kube.Do(t.Context(), owner, newPod()), hide(l, &l.pods().Items[0])); err != nil {
				t.Fatal(err)
			}
			time.Sleep(patience)
			l.requireCaughtUp(true, name)
		})
	}
}

func TestARefusedBatchCostsOneRequestAndAlwaysReadsTheSame(t *testing.T) {
	var requests atomic.Int32
	l := newLab(t, interceptor.Funcs{Create: func(_ context.Context, _ client.WithWatch, object client.Object, _ ...client.CreateOption) error {
		requests.Add(1)
		return apierrors.NewForbidden(corev1.Resource("pods"), object.GetName(), errors.New("exceeded quota"))
	}})
	done, err := l.kube.DoBatch(t.Context(), owner, slices.Repeat([]change.Write{newPod()}, 100))
	if want := `create Pod pod-*: pods "pod-" is forbidden: exceeded quota`; done != 0 || requests.Load() != 1 || fmt.Sprint(err) != want {
		t.Errorf("%d done in %d requests, %v", done, requests.Load(), err)
	}
	l.requireCaughtUp(true, "after a refusal")
}

func TestABatchWidensFromOneUpToItsBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int32
		l := newLab(t, interceptor.Funcs{Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error {
			started.Add(1)
			time.Sleep(time.Second)
			return nil
		}})
		go func() { _, _ = l.kube.DoBatch(t.Context(), owner, slices.Repeat([]change.Write{newPod()}, 34)) }()
		var widths []int32
		for range 8 {
			synctest.Wait()
			widths = append(widths, started.Swap(0))
			time.Sleep(time.Second)
		}
		if want := []int32{1, 2, 4, 8, 8, 8, 3, 0}; !slices.Equal(widths, want) {
			t.Errorf("started %v in each second, want %v", widths, want)
		}
	})
}

func TestAFailingPassBacksOffButNotPastItsWakeUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, request := newLab(t, interceptor.Funcs{}), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(owner)}
		var wakeAt time.Time
		failure := errors.New("refused")
		reconciler := Reconciler(l.kube, func(context.Context, *corev1.ConfigMap) (time.Time, error) { return wakeAt, failure }, nil)
		delay := func() time.Duration {
			result, err := reconciler.Reconcile(t.Context(), request)
			if err != nil {
				return l.kube.retries.When(request)
			}
			return result.RequeueAfter
		}

		if first, second := delay(), delay(); first != firstRetry || second != 2*firstRetry {
			t.Errorf("waited %v and %v", first, second)
		}
		for range 20 {
			delay()
		}
		if got := delay(); got != lastRetry {
			t.Errorf("waits %v at most", got)
		}
		if wakeAt = time.Now().Add(time.Second); delay() != time.Second {
			t.Error("slept through a deadline")
		}
		if wakeAt, failure = (time.Time{}), nil; delay() != 0 {
			t.Error("an object at rest has a timer")
		}
	})
}

func TestAtShutdownACreateInFlightEndsAndNoOtherBegins(t *testing.T) {
	ctx, shutDown := context.WithCancel(t.Context())
	l := newLab(t, interceptor.Funcs{Create: func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.CreateOption) error {
		if shutDown(); ctx.Err() != nil {
			t.Error("the create was abandoned")
		}
		return c.Create(ctx, object)
	}})
	if err := l.kube.Do(ctx, owner, newPod(), newPod()); !errors.Is(err, context.Canceled) || len(l.pods().Items) != 1 {
		t.Errorf("%d pods, %v", len(l.pods().Items), err)
	}
}

func TestOnlyAPassThatFollowsAtOnceKeepsItsPriority(t *testing.T) {
	if next := wake(time.Now()); next.Priority != nil || next.RequeueAfter <= 0 {
		t.Errorf("at once: %+v", next)
	}
	if next := wake(time.Now().Add(time.Hour)); next.Priority == nil || *next.Priority != 0 {
		t.Errorf("at a deadline: %+v", next)
	}
}
