//go:build e2e

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestAMovedProxyPortTakesANewClusterAndIsTheCauseUntilItIsDeclared(t *testing.T) {
	env := NewEnv(t)
	env.createGreeter(func(spec *rayv1.RayServiceSpec) {
		headOnly(spec)
		spec.RayClusterDeletionDelaySeconds = new(int32(0))
	})
	env.awaitGreeterSteady()
	url := env.serveURL()

	env.editGreeter(func(spec *rayv1.RayServiceSpec) { spec.ServeConfigV2 += "http_options: {port: 9000}\n" })
	cause := env.awaitGreeter("stall", func(status *rayv1.RayServiceStatuses) bool {
		return meta.IsStatusConditionTrue(status.Conditions, rayv1.ConditionStalled)
	}).Cause
	if t.Log(cause); !strings.Contains(cause, "port 9000") || !strings.Contains(cause, "port 8000") {
		t.Error("the cause does not name both ports")
	}
	env.awaitGreeting(url, "Hello")

	env.editGreeter(func(spec *rayv1.RayServiceSpec) {
		spec.RayClusterSpec.HeadGroupSpec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{
			{Name: "serve", ContainerPort: 9000}, {Name: "dashboard", ContainerPort: 8265},
			{Name: "gcs-server", ContainerPort: 6379},
		}
	})
	env.awaitGreeterSteady()
	env.awaitGreeting(strings.Replace(url, ":8000", ":9000", 1), "Hello")
}
