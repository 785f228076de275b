package plugin

import (
	"context"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/ops"
)

// suspendedClusters is an API server on which every cluster exists, is suspended and has no pods.
type suspendedClusters struct{ client.WithWatch }

func (suspendedClusters) Get(
	_ context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption,
) error {
	cluster := object.(*rayv1.RayCluster)
	cluster.Namespace, cluster.Name, cluster.Spec.Suspend = key.Namespace, key.Name, new(true)
	meta.SetStatusCondition(&cluster.Status.Conditions,
		metav1.Condition{Type: rayv1.ConditionClusterSuspended, Status: metav1.ConditionTrue})
	return nil
}

func (suspendedClusters) List(context.Context, client.ObjectList, ...client.ListOption) error {
	return nil
}

func TestASuggestedCommandReachesTheSameNamespace(t *testing.T) {
	t.Setenv("KUBECONFIG", os.DevNull)
	for command, want := range map[string]string{
		"status dev -n team":       "`kubectl ray resume raycluster/dev -n team`",
		"exec dev -n team -- true": "`kubectl ray status raycluster/dev -n team`",
	} {
		var printed strings.Builder
		a := newApp(nil, &printed, &printed)
		a.client = func() (*ops.Client, error) { return &ops.Client{Kube: suspendedClusters{}}, nil }
		if a.run(t.Context(), strings.Fields(command)); !strings.Contains(printed.String(), want) {
			t.Errorf("%s: %s is missing from:\n%s", command, want, &printed)
		}
	}
}
