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
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/remora-ray/remora/internal/model/change"
)

func TestARefusedBatchCostsOneRequestAndAlwaysReadsTheSame(t *testing.T) {
	var requests atomic.Int32
	f := newFixture(t, interceptor.Funcs{
		Create: func(_ context.Context, _ client.WithWatch, object client.Object, _ ...client.CreateOption) error {
			requests.Add(1)
			return apierrors.NewForbidden(corev1.Resource("pods"), object.GetName(), errors.New("exceeded quota"))
		},
	})
	done, err := f.kube.DoBatch(t.Context(), owner, slices.Repeat([]change.Write{newPod()}, 100))
	want := `create Pod pod-*: pods "pod-" is forbidden: exceeded quota`
	if done != 0 || requests.Load() != 1 || fmt.Sprint(err) != want {
		t.Errorf("%d done in %d requests, %v", done, requests.Load(), err)
	}
	f.requireCaughtUp(true, "after a refusal")
}

func TestABatchWidensFromOneUpToItsBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int32
		f := newFixture(t, interceptor.Funcs{
			Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error {
				started.Add(1)
				time.Sleep(time.Second)
				return nil
			},
		})
		go func() { _, _ = f.kube.DoBatch(t.Context(), owner, slices.Repeat([]change.Write{newPod()}, 34)) }()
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

func TestAtShutdownACreateInFlightEndsAndNoOtherBegins(t *testing.T) {
	ctx, shutDown := context.WithCancel(t.Context())
	f := newFixture(t, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.CreateOption) error {
			if shutDown(); ctx.Err() != nil {
				t.Error("the create was abandoned")
			}
			return c.Create(ctx, object)
		},
	})
	if err := f.kube.Do(ctx, owner, newPod(), newPod()); !errors.Is(err, context.Canceled) || len(f.pods().Items) != 1 {
		t.Errorf("%d pods, %v", len(f.pods().Items), err)
	}
}
