//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

func TestAnIncrementalUpgradeAndItsRollbackFailNoRequest(t *testing.T) {
	env := NewEnv(t)
	url := env.startTraefik()
	env.ApplyFile("examples/service-incremental.yaml")
	env.editGreeter(func(spec *rayv1.RayServiceSpec) { spec.RayClusterDeletionDelaySeconds = new(int32(3)) })
	first := env.awaitGreeterSteady()
	env.awaitGreeting(url, "Hello")

	t.Run("an upgrade in which the operator is killed", func(t *testing.T) {
		env := env.For(t)
		env.underLoad(url, []string{"Hello", "v2"}, func() {
			env.editGreeter(func(spec *rayv1.RayServiceSpec) { release(spec, "v2", 2) })
			env.awaitPendingTraffic(25)
			env.Operator.Kill()
			// As after a takeover, the successor must learn the old cluster's config from Ray.
			env.Delete(harness.Get[corev1.Secret](env.Namespace, first+"-serve-config"))
			env.Operator.Start()
			env.awaitGreeterSteady()
		})
	})

	t.Run("a rollback", func(t *testing.T) {
		env := env.For(t)
		second := env.awaitGreeterSteady()
		env.underLoad(url, []string{"v2", "v3"}, func() {
			env.editGreeter(func(spec *rayv1.RayServiceSpec) { release(spec, "v3", 2) })
			env.awaitPendingTraffic(75)
			env.editGreeter(func(spec *rayv1.RayServiceSpec) { release(spec, "v2", 2) })
			env.awaitGreeter("roll back", func(status *rayv1.RayServiceStatuses) bool {
				return meta.IsStatusConditionTrue(status.Conditions, rayv1.ConditionRollbackInProgress)
			})
			if active := env.awaitGreeterSteady(); active != second {
				t.Errorf("%s is active, want %s", active, second)
			}
		})
	})
}

func (e *Env) awaitPendingTraffic(percent int32) {
	e.T.Helper()
	e.awaitGreeter(fmt.Sprintf("move %d%% of its traffic", percent), func(status *rayv1.RayServiceStatuses) bool {
		return ptr.Deref(status.PendingServiceStatus.TrafficRoutedPercent, 0) >= percent
	})
}

// startTraefik runs a gateway of class traefik for this namespace, and returns its URL.
func (e *Env) startTraefik() string {
	e.T.Helper()
	e.Provide(TraefikImage)
	e.InstallGatewayAPI()
	e.T.Cleanup(func() {
		named := metav1.ObjectMeta{Name: "traefik"}
		e.Must(dev.admin.Delete(context.Background(), &gatewayv1.GatewayClass{ObjectMeta: named}))
		e.Must(dev.admin.Delete(context.Background(), &rbacv1.ClusterRoleBinding{ObjectMeta: named}))
		e.Must(dev.admin.Delete(context.Background(), &rbacv1.ClusterRole{ObjectMeta: named}))
	})
	e.Eventually("the Gateway API to be served", func() error {
		return e.TryApply(fmt.Sprintf(traefik, e.Name, TraefikImage))
	})
	return "http://" + e.AwaitReadyPods("app=traefik", 1)[0].Status.PodIP
}

const traefik = `
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: traefik}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: traefik}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: traefik}
rules:
  - {apiGroups: [""], resources: [namespaces, services, secrets, configmaps], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: ["*"], verbs: [get, list, watch, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: traefik}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: traefik}
subjects: [{kind: ServiceAccount, name: traefik, namespace: %[1]s}]
---
apiVersion: v1
kind: Pod
metadata: {name: traefik, labels: {app: traefik}}
spec:
  serviceAccountName: traefik
  securityContext:
    sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "0"}]
  containers:
    - name: traefik
      image: %[2]s
      command: [traefik]
      args: ["--entrypoints.web.address=:80", "--providers.kubernetesgateway.namespaces=%[1]s",
        "--global.checknewversion=false"]
      readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 1}
`
