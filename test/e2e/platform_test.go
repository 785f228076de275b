//go:build e2e

package e2e

import (
	"errors"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestTheChartUpgradesItsCRDsAndServesWebhooks(t *testing.T) {
	env := NewEnv(t)
	const pointer = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/active"
	_, err := env.Kubectl("patch", "crd", "raycronjobs.ray.io", "--type=json",
		`--patch=[{"op": "remove", "path": "`+pointer+`"}]`)
	env.Must(err)

	// The new operator would not start with that CRD.
	env.Operator.SetValues("crds.upgrade=true", "webhooks.enabled=true", "webhooks.failurePolicy=Fail")
	env.Eventually("the webhook to refuse what no rule of the CRD can", func() error {
		err := env.TryApply(strings.Replace(unschedulableCluster, "headGroupSpec:\n",
			"headGroupSpec:\n    resources: {CPU: many}\n", 1), client.DryRunAll)
		if err == nil || !strings.Contains(err.Error(), "spec.headGroupSpec.resources[CPU]") {
			return errors.Join(errors.New("it was not"), err)
		}
		return nil
	})
	env.Apply(unschedulableCluster)
	env.AwaitPods(rayv1.LabelCluster+"=idle", 1)
}

func TestTheSecureExampleRunsUnderTheRestrictedLevel(t *testing.T) {
	env := NewEnv(t)
	_, err := env.Kubectl("label", "namespace", env.Name, "pod-security.kubernetes.io/enforce=restricted")
	env.Must(err)
	env.Operator.SetValues("singleNamespaceInstall=true", "watchNamespace={"+env.Name+"}")
	env.ApplyFile("examples/job-secure.yaml")

	requireOutcome(env, "secure", rayv1.JobDeploymentStatusComplete, rayv1.JobStatusSucceeded)
	requireSubmitterLog(env, "secure", "TLS is 1 and auth is token on the worker")
	if image := env.Pods("job-name=secure")[0].Spec.Containers[0].Image; image != submitterImage {
		t.Errorf("the submitter ran in %s", image)
	}
}
