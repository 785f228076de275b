package kube

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/remora-ray/remora/internal/model/dependent"
)

func TestAnOrphanIsNotGivenToAnOwnerThatIsGone(t *testing.T) {
	for name, adopted := range map[string]bool{owner.Name: true, "deleted": false} {
		f, desired := newFixture(t, interceptor.Funcs{}), newService()
		_ = f.server.Create(t.Context(), newService())
		desired.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: "v1", Kind: "ConfigMap", Name: name, Controller: new(true)},
		}
		err := f.kube.Do(t.Context(), owner, dependent.Adopt(f.service(), desired))
		if IsStale(err) == adopted || (len(f.service().OwnerReferences) == 1) != adopted {
			t.Errorf("owner %s: %v, and the owners are %v", name, err, f.service().OwnerReferences)
		}
	}
}
