//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

var startsACluster = regexp.MustCompile(`job submit --name \w+|create cluster \w+`)

// follow is runPages beside the examples, for pages that leave no cluster running.
func (e pluginEnv) follow(pages []string, texts ...string) {
	e.T.Helper()
	e.Must(os.Symlink(harness.Path("examples"), filepath.Join(e.home, "examples")))
	e.runPages(pages, "kubectl ray ", ".", texts...)
	e.AwaitPods(rayv1.LabelIsRayNode, 0)
}

// runPages runs the pages' blocks that hold a text, in order and in a folder, and expects these texts from them.
func (e pluginEnv) runPages(pages []string, holding, folder string, texts ...string) {
	e.T.Helper()
	var blocks []string
	for _, page := range pages {
		found, err := harness.ShellBlocks(page, holding)
		e.Must(err)
		blocks = append(blocks, found...)
	}
	path := strings.Join([]string{harness.Path("bin"), dev.tools, os.Getenv("PATH")}, string(os.PathListSeparator))
	var printed strings.Builder
	for _, block := range blocks {
		if !rayHasTokens && folder == "." { // A project's jobs run on its pool.
			block = startsACluster.ReplaceAllString(block, "$0 --ray-version "+RayVersion)
		}
		block = "cd " + folder + "\n" + block
		printed.WriteString(e.launch(path, "bash", "-euo", "pipefail", "-c", block).expect(0).stdout.String())
	}
	for _, text := range texts {
		if !strings.Contains(printed.String(), text) {
			e.T.Errorf("the commands of %s did not print %q", pages, text)
		}
	}
}

func TestCoreTheReadmesQuickStartWorks(t *testing.T) {
	newPluginEnv(t).follow([]string{"README.md"}, "The sum of the first 10 squares is 385", "rayjob/hello  Succeeded")
}

func TestThePluginsManualWorks(t *testing.T) {
	pages := []string{"docs/researcher/jobs.md", "docs/researcher/troubleshooting.md", "docs/researcher/clusters.md"}
	newPluginEnv(t).follow(pages, "Operator: remora/operator:dev",
		"The sum of the first 10 squares is 385", "rayjob/long stopped",
		`"ray_version": "2.54.0"`, "replicas from 0 to 1", "pool: a100", "rayjob/squares  Succeeded",
		"raycluster/dev resumed")
}
