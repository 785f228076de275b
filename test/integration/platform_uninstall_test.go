package integration

import (
	"context"
	"errors"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/test/harness"
)

func TestDeletingInstallYAMLKeepsTheCRDs(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	text, err := harness.Run(t.Context(), harness.Path("hack/release"), "install-yaml")
	env.Must(err)
	objects, err := harness.Decode(text)
	env.Must(err)

	var crds []client.Object // Those that kubectl comes to before the guard.
	guarded := false
	for _, object := range objects {
		switch {
		case object.GetName() == "remora-keep-crds":
			guarded = true
			env.Must(plane.admin.Create(t.Context(), object))
			t.Cleanup(func() { env.Must(plane.admin.Delete(context.Background(), object)) })
		case object.GetName() == ticketCRD: // No ticket is worth keeping.
		case object.GetKind() == "CustomResourceDefinition" && !guarded:
			crds = append(crds, object)
		}
	}
	if len(crds) != 5 {
		t.Fatalf("%d CRDs come before the guard", len(crds))
	}
	for _, crd := range crds {
		env.Eventually("the refusal to delete "+crd.GetName(), func() error {
			err := plane.admin.Delete(t.Context(), crd, client.DryRunAll)
			if err == nil || !strings.Contains(err.Error(), "this CRD is kept") {
				return errors.Join(errors.New("it is not refused"), err)
			}
			return nil
		})
	}
}
