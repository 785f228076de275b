package packaging

import (
	"crypto/sha256"
	"fmt"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/remora-ray/remora/test/harness"
)

func TestTheKrewManifestNamesEachArchiveOfThePlugin(t *testing.T) {
	folder := t.TempDir()
	var want []string
	platforms := [][3]string{{"darwin", "arm64", ""}, {"linux", "amd64", ""}, {"windows", "amd64", ".exe"}}
	for _, platform := range platforms {
		name := fmt.Sprintf("kubectl-ray-v1.2.3-rc.1-%s-%s.tar.gz", platform[0], platform[1])
		must(t, os.WriteFile(folder+"/"+name, []byte(name), 0o644))
		want = append(want, fmt.Sprintf("%s %s kubectl-ray%s https://files.example/%s %x", platform[0], platform[1],
			platform[2], name, sha256.Sum256([]byte(name))))
	}
	text, err := harness.Run(t.Context(), "env", "VERSION=1.2.3-rc.1", "DOWNLOADS=https://files.example/",
		"hack/release", "krew", folder)
	must(t, err)
	var plugin struct {
		Spec struct {
			Version   string
			Platforms []struct {
				Selector         struct{ MatchLabels map[string]string }
				URI, SHA256, Bin string
			}
		}
	}
	must(t, yaml.Unmarshal([]byte(text), &plugin))
	var got []string
	for _, p := range plugin.Spec.Platforms {
		got = append(got, fmt.Sprintf("%s %s %s %s %s", p.Selector.MatchLabels["os"], p.Selector.MatchLabels["arch"],
			p.Bin, p.URI, p.SHA256))
	}
	if diff := cmp.Diff(want, got); diff != "" || plugin.Spec.Version != "v1.2.3-rc.1" {
		t.Errorf("version %s\n%s", plugin.Spec.Version, diff)
	}
}
