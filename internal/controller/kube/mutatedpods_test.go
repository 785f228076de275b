package kube

import (
	"context"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/remora-ray/remora/internal/model/change"
)

func TestAPodThatLosesItsLabelsInAdmissionIsDeletedAndNotMadeAgain(t *testing.T) {
	var created int
	dropping, deletesFail := true, true
	f := newFixture(t, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, pod client.Object, options ...client.CreateOption) error {
			if created += 1 - len(options); dropping {
				pod.SetLabels(nil)
			}
			return c.Create(ctx, pod, options...)
		},
		Delete: func(ctx context.Context, c client.WithWatch, pod client.Object, _ ...client.DeleteOption) error {
			if deletesFail {
				return errLostReply
			}
			return c.Delete(ctx, pod)
		},
	})
	batch := slices.Repeat([]change.Write{newPod()}, 4)
	for range 3 {
		_, err := f.kube.DoBatch(t.Context(), owner, batch)
		if deletesFail = false; !change.Lasting(err) || !strings.Contains(err.Error(), "label ray.io/node-type") {
			t.Fatal(err)
		}
	}
	if left := len(f.pods().Items); created != 1 || left != 0 {
		t.Errorf("%d pods made, and %d left", created, left)
	}
	dropping = false
	if done, err := f.kube.DoBatch(t.Context(), owner, batch[:1]); done != 1 {
		t.Errorf("once admission is mended: %v", err)
	}
}
