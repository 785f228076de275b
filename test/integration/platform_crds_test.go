package integration

import (
	"strings"
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

const ticketCRD = "tickets.remora.ray.io"

// It changes a CRD, so it cannot run beside other tests.
func TestTheOperatorRefusesOldCRDsAndCanUpgradeThem(t *testing.T) {
	env := NewEnv(t)
	_, err := env.Kubectl("patch", "crd", "raycronjobs.ray.io", "--type=json",
		`--patch=[{"op": "remove", "path": `+
			`"/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/active"}]`)
	env.Must(err)
	awaitMissingFields(env, "RayCronJob.status.active")

	output, status := env.Remora("--watch-namespace="+env.Name, "--metrics-addr=0", "--health-probe-bind-address=0")
	if status != 1 || !strings.Contains(output, "too old") || !strings.Contains(output, "RayCronJob.status.active") {
		t.Errorf("the operator ended with %d, and said: %s", status, output)
	}
	if output, status := env.Remora("crds", "--apply"); status != 0 {
		t.Fatal(output)
	}
	awaitMissingFields(env, "")
}

// Helm adds no CRD at an upgrade. This deletes one, so it cannot run beside other tests.
func TestTheOperatorWorksWithoutTheTicketCRDAndCanAddIt(t *testing.T) {
	env := NewEnv(t)
	_, err := env.Kubectl("delete", "crd", ticketCRD)
	env.Must(err)

	env.StartOperator()
	env.Apply(manifestsWithContainer("{name: ray, image: ray}")[rayv1.KindRayCluster])
	env.AwaitPods(rayv1.LabelCluster+"=small", 1)

	if output, status := env.Remora("crds", "--apply"); status != 0 {
		t.Fatal(output)
	}
	env.Eventually("tickets to be served", func() error {
		_, err := env.Kubectl("get", ticketCRD)
		return err
	})
}
