package harness

import (
	"os"
	"path/filepath"
)

// The versions of the batch schedulers' PodGroups.
const (
	VolcanoAPI = "scheduling.volcano.sh/v1beta1"
	PluginsAPI = "scheduling.x-k8s.io/v1alpha1"
)

// InstallPodGroups installs the real CRD of VolcanoAPI or PluginsAPI, and waits until it is served.
func (n *Namespace) InstallPodGroups(api string) {
	n.T.Helper()
	programs, err := Install(n.T.Context(), "gang-crds")
	n.Must(err)
	crd, err := os.ReadFile(filepath.Join(programs, "..", "tools", "gang-crds", filepath.Dir(api)+"_podgroups.yaml"))
	n.Must(err)
	n.Apply(string(crd))
	n.AwaitKind(api, "PodGroup")
}
