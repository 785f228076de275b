package integration

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/remora-ray/remora/test/harness"
)

// Env is one test's share of the control plane. Tests that each have one can run in parallel.
type Env struct {
	*harness.Namespace
}

// NewEnv gives the test a namespace, which is described if the test fails.
func NewEnv(t *testing.T) *Env {
	t.Helper()
	namespace := harness.NewNamespace(t, plane.admin, time.Minute, 100*time.Millisecond)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("namespace %s:\n%s", namespace.Name, namespace.Describe(context.Background()))
		}
	})
	return &Env{namespace}
}

// Kubectl runs kubectl in the namespace, as an administrator, and returns what it prints.
func (e *Env) Kubectl(args ...string) (string, error) {
	common := []string{
		"--kubeconfig", plane.adminKubeconfig(), "--cache-dir", filepath.Join(plane.scratch, "cache"),
		"--namespace", e.Name,
	}
	return harness.Run(e.T.Context(), filepath.Join(plane.tools, "kubectl"), append(common, args...)...)
}
