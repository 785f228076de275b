package harness

import (
	"os"
	"path/filepath"
	"strings"
)

// InstallGatewayAPI installs the standard CRDs of the Gateway API, from its Go module.
func (n *Namespace) InstallGatewayAPI() {
	n.T.Helper()
	module, err := Run(n.T.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api")
	n.Must(err)
	files, err := filepath.Glob(filepath.Join(strings.TrimSpace(module), "config", "crd", "standard", "*.yaml"))
	n.Must(err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		n.Must(err)
		if strings.Contains(string(text), "\nkind: CustomResourceDefinition\n") {
			n.Apply(string(text))
		}
	}
}
