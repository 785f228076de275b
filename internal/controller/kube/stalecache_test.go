package kube

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/remora-ray/remora/internal/model/change"
)

func TestEachKindOfWritePostponesReconcilesUntilTheCacheShowsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, interceptor.Funcs{})
		for _, next := range []func() change.Write{
			newPod,
			func() change.Write {
				before := &f.pods().Items[0]
				after := before.DeepCopy()
				after.Labels["edited"] = "yes"
				return change.UpdateUnlocked(before, after)
			},
			func() change.Write { return change.Delete(&f.pods().Items[0]) },
		} {
			write := next()
			if err := f.kube.Do(t.Context(), owner, write); err != nil {
				t.Fatal(err)
			}
			f.requireCaughtUp(false, write.String())
			time.Sleep(time.Hour)
			f.requireCaughtUp(false, "an hour after "+write.String())
			f.catchUp()
			f.requireCaughtUp(true, "with a cache that shows "+write.String())
		}
	})
}

func TestACreateWhoseReplyIsLostIsLookedUp(t *testing.T) {
	for _, landed := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t, interceptor.Funcs{
				Create: func(
					ctx context.Context, c client.WithWatch, object client.Object, _ ...client.CreateOption,
				) error {
					if landed {
						return errors.Join(c.Create(ctx, object), errLostReply)
					}
					return errLostReply
				},
			})
			if err := f.kube.Do(t.Context(), owner, newPod()); !errors.Is(err, errLostReply) {
				t.Fatal(err)
			}
			f.requireCaughtUp(false, "at once")
			time.Sleep(lookupDelay)
			f.requireCaughtUp(!landed, "after asking the server")
			f.catchUp()
			f.requireCaughtUp(true, "with a fresh cache")
		})
	}
}

func TestANameThatIsTakenIsGeneratedAgain(t *testing.T) {
	f := newFixture(t, interceptor.Funcs{})
	for range 2 {
		rand.Seed(1)
		if err := f.kube.Do(t.Context(), owner, newPod()); err != nil {
			t.Fatal(err)
		}
		f.catchUp()
	}
	if pods := len(f.pods().Items); pods != 2 {
		t.Errorf("got %d pods, want 2", pods)
	}
}

func TestACreateThatLandedAndWasRepeatedByTheClientPostponesReconciles(t *testing.T) {
	f := newFixture(t, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.CreateOption) error {
			_ = c.Create(ctx, change.Copy(object))
			return c.Create(ctx, object)
		},
	})
	if err := f.kube.Do(t.Context(), owner, newPod()); !apierrors.IsAlreadyExists(err) {
		t.Fatal(err)
	}
	f.requireCaughtUp(false, "at once")
	f.catchUp()
	f.requireCaughtUp(true, "with a fresh cache")
}

func TestACreateThatLandsLateMakesNoSecondObject(t *testing.T) {
	for _, landsBeforeTheRepeat := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			var late client.Object
			f := newFixture(t, interceptor.Funcs{
				Create: func(
					ctx context.Context, c client.WithWatch, object client.Object, _ ...client.CreateOption,
				) error {
					if late == nil {
						late = object
						return errLostReply
					}
					return c.Create(ctx, object)
				},
			})
			_ = f.kube.Do(t.Context(), owner, newPod())
			time.Sleep(lookupDelay)
			f.requireCaughtUp(true, "after asking the server")
			if landsBeforeTheRepeat {
				_ = f.server.Create(t.Context(), late.DeepCopyObject().(client.Object))
			}
			_ = f.kube.Do(t.Context(), owner, newPod())
			_ = f.server.Create(t.Context(), late)
			f.requireCaughtUp(false, "before the cache shows the pod")
			if pods := f.pods().Items; len(pods) != 1 {
				t.Errorf("there are %d pods", len(pods))
			}
		})
	}
}

func TestAPodThatTheCacheWillNeverShowHoldsNothingUp(t *testing.T) {
	for name, hide := range map[string]func(*fixture, *corev1.Pod) error{
		"deleted": func(f *fixture, pod *corev1.Pod) error { return f.server.Delete(f.Context(), pod) },
		"relabelled": func(f *fixture, pod *corev1.Pod) error {
			pod.Labels["ray.io/node-type"] = "other"
			return f.server.Update(f.Context(), pod)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t, interceptor.Funcs{})
			if err := errors.Join(f.kube.Do(t.Context(), owner, newPod()), hide(f, &f.pods().Items[0])); err != nil {
				t.Fatal(err)
			}
			time.Sleep(lookupDelay)
			f.requireCaughtUp(true, name)
		})
	}
}
