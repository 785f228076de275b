//go:build e2e

package e2e

import (
	"context"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
)

func TestCoreRealRayKeepsTheFakeDashboardsContract(t *testing.T) {
	env := NewEnv(t)
	env.Apply(`
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: contract}
spec:
  rayVersion: 2.54.0
  authOptions: {mode: token}
  headGroupSpec:
    rayStartParams: {num-cpus: "1", object-store-memory: "100000000"}
    template:
      spec:
        containers:
        - {name: ray, image: "` + RayImage + `"}
`)
	env.AwaitReadyPods("ray.io/node-type=head", 1)
	var token func(context.Context) (string, error)
	if rayHasTokens {
		secret := env.Token("contract")
		token = func(context.Context) (string, error) { return secret, nil }
	}
	transport, err := rest.TransportFor(AdminConfig())
	env.Must(err)
	proxyURL := func(service string) string {
		return AdminConfig().Host + "/api/v1/namespaces/" + env.Name + "/services/" + service + ":dashboard/proxy"
	}

	for route, options := range map[string]ray.Options{
		"direct":  {URL: env.ServiceAddress("contract-head-svc", 8265), Dial: Dial},
		"proxied": {URL: proxyURL("contract-head-svc"), Proxy: transport},
	} {
		// A busy test machine is not what this test is about.
		options.Token, options.Timeouts.Request = token, 30*time.Second
		t.Run(route, func(t *testing.T) {
			env.For(t).Eventually("the dashboard", func() error { return ray.New(options).Health(t.Context()) })
			raytest.CheckContract(t, options, route)
		})
	}

	_, err = ray.New(ray.Options{URL: proxyURL("absent"), Proxy: transport}).Job(t.Context(), "any")
	if ray.KindOf(err) != ray.Unreachable {
		t.Errorf("the API server's own 404 was read as %q: %v", ray.KindOf(err), err)
	}
}
