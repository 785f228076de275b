//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// Each scenario starts from the cluster that the one before has left.
func TestAServiceIsUpgradedAndRolledBackWithoutAFailedRequest(t *testing.T) {
	env := NewEnv(t)
	env.ApplyFile("examples/service-new-cluster.yaml")
	env.editGreeter(func(spec *rayv1.RayServiceSpec) { spec.RayClusterDeletionDelaySeconds = new(int32(3)) })
	env.awaitGreeter("have the head and the worker as endpoints", func(status *rayv1.RayServiceStatuses) bool {
		return status.NumServeEndpoints == 2
	})
	url := env.serveURL()
	env.awaitGreeting(url, "Hello")

	t.Run("a new cluster", func(t *testing.T) {
		env := env.For(t)
		env.underLoad(url, []string{"Hello", "v2"}, func() {
			env.editGreeter(func(spec *rayv1.RayServiceSpec) {
				headOnly(spec)
				release(spec, "v2", 1)
			})
			env.awaitGreeterSteady()
		})
	})

	t.Run("the operator is killed", func(t *testing.T) {
		env := env.For(t)
		env.underLoad(url, []string{"v2", "v3"}, func() {
			env.editGreeter(func(spec *rayv1.RayServiceSpec) { release(spec, "v3", 1) })
			env.awaitGreeter("deploy to the new cluster", func(status *rayv1.RayServiceStatuses) bool {
				return len(status.PendingServiceStatus.Applications) > 0
			})
			env.Operator.Restart()
			env.awaitGreeterSteady()
		})
	})

	good := env.editGreeter(func(*rayv1.RayServiceSpec) {}).Spec
	t.Run("a broken image", func(t *testing.T) {
		env := env.For(t)
		env.underLoad(url, []string{"v3"}, func() {
			env.expectRollback(good, "local/absent:1", func(spec *rayv1.RayServiceSpec) {
				spec.RayClusterSpec.HeadGroupSpec.Template.Spec.Containers[0].Image = "local/absent:1"
				spec.RayClusterSpec.HeadGroupSpec.Template.Spec.Containers[0].ImagePullPolicy = "Never"
				spec.UpgradeStrategy = &rayv1.RayServiceUpgradeStrategy{ProgressDeadlineSeconds: new(int32(12))}
			})
		})
	})

	t.Run("a config that cannot be imported", func(t *testing.T) {
		env := env.For(t)
		env.underLoad(url, []string{"v3"}, func() {
			env.expectRollback(good, "No module named 'greter'", func(spec *rayv1.RayServiceSpec) {
				spec.ServeConfigV2 = greeterConfig("greter:build", "v4", 1)
			})
		})
	})
}

func (e *Env) expectRollback(good rayv1.RayServiceSpec, cause string, breakIt func(*rayv1.RayServiceSpec)) {
	e.T.Helper()
	before := e.awaitGreeterSteady()
	e.editGreeter(func(spec *rayv1.RayServiceSpec) {
		good.DeepCopyInto(spec)
		breakIt(spec)
	})
	e.awaitGreeter("be rolled back", func(status *rayv1.RayServiceStatuses) bool {
		return meta.IsStatusConditionTrue(status.Conditions, rayv1.ConditionRolledBack)
	})
	e.awaitGreeter("run the old config", func(status *rayv1.RayServiceStatuses) bool {
		return status.ActiveServiceStatus.Applications[greeter].Status == "RUNNING"
	})
	if after := e.awaitGreeterSteady(); after != before {
		e.T.Errorf("%s has replaced %s", after, before)
	}
	listing, err := e.Kubectl("get", "rayservice")
	e.Must(err)
	if e.T.Log(listing); !strings.Contains(listing, "rolled back") || !strings.Contains(listing, cause) {
		e.T.Errorf("kubectl get does not show a rollback for %q", cause)
	}
}
