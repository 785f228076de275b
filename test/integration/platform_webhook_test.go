package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// startWithWebhooks registers the chart's webhooks for the namespace, pointed at a local operator.
func startWithWebhooks(env *Env) {
	env.T.Helper()
	rendered, err := harness.Template(env.T.Context(), "remora", env.Name,
		"--set=webhooks.enabled=true,singleNamespaceInstall=true", "--show-only=templates/webhooks.yaml")
	env.Must(err)
	var configuration admissionregistrationv1.ValidatingWebhookConfiguration
	documents := strings.Split(rendered, "\n---\n")
	env.Must(yaml.UnmarshalStrict([]byte(documents[len(documents)-1]), &configuration))
	for _, webhook := range configuration.Webhooks {
		// envtest adds its own slash.
		*webhook.ClientConfig.Service.Path = strings.TrimPrefix(*webhook.ClientConfig.Service.Path, "/")
	}
	local := envtest.WebhookInstallOptions{
		LocalServingHost:   "127.0.0.1",
		ValidatingWebhooks: []*admissionregistrationv1.ValidatingWebhookConfiguration{&configuration},
	}
	env.Must(local.Install(AdminConfig()))
	env.T.Cleanup(func() { env.Must(local.Cleanup()) })
	env.StartOperator("ENABLE_WEBHOOKS=true", "--webhook-host=127.0.0.1",
		fmt.Sprint("--webhook-port=", local.LocalServingPort), "--webhook-cert-dir="+local.LocalServingCertDir)
}

func TestWebhooksRefuseANewFaultAndLetAnOldOneBeCleanedUp(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	const unlabelled = `{name: ray, image: ray}]}}, labels: {"not a key": x}}}`
	invalid := func(kind, name string) string {
		valid := manifestsWithContainer("CONTAINER")[kind]
		return strings.NewReplacer("CONTAINER]}}}}", unlabelled, "name: small", "name: "+name).Replace(valid)
	}
	env.Apply(invalid(rayv1.KindRayCluster, "old, finalizers: [example.com/hold]"))
	startWithWebhooks(env)

	for kind := range manifestsWithContainer("") {
		env.Eventually("an invalid "+kind+" to be refused", func() error {
			err := env.TryApply(invalid(kind, "new"), client.DryRunAll)
			if err == nil || !strings.Contains(err.Error(), "headGroupSpec.labels") {
				return errors.Join(errors.New("the field is not named"), err)
			}
			return nil
		})
	}
	env.Apply(manifestsWithContainer("{name: ray, image: ray}")[rayv1.KindRayCluster])
	env.expectAdmission("a valid pool", poolWith(""), "")
	env.expectAdmission("an invalid pool", poolWith(`metadata: {labels: {"not a key": x}}, `),
		`RayClusterPool.remora.ray.io "small" is invalid: spec.template.metadata.labels`)

	env.Delete(harness.Edit(env.Namespace, "old", func(cluster *rayv1.RayCluster) { cluster.Spec.Suspend = new(true) }))
	harness.Edit(env.Namespace, "old", func(cluster *rayv1.RayCluster) { cluster.Finalizers = nil })
	harness.AwaitGone[rayv1.RayCluster](env.Namespace, "old")
}
