package console

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remora-ray/remora/internal/user/view"
)

func TestTheOverviewDoesNotComplainOfPoolsThatCannotBeListed(t *testing.T) {
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no right"))
	for _, err := range []error{forbidden, &meta.NoKindMatchError{}} {
		for kind, want := range map[view.Kind]int{view.Pool: 0, view.Job: 1} {
			if got := problemsOf(map[view.Kind]Snapshot{kind: {Err: err}}, "team"); len(got) != want {
				t.Errorf("%s with %v: got %+v, want %d problems", kind, err, got, want)
			}
		}
	}
}
