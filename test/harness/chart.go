package harness

import (
	"context"
	"path/filepath"
)

// The tests know the operator's chart as this release, which is also how hack/deploy installs it.
const (
	ReleaseName      = "remora"
	ReleaseNamespace = "remora-system"
)

// Template renders one of the charts, as the release ReleaseName, with more flags of `helm template`.
func Template(ctx context.Context, chart, namespace string, flags ...string) (string, error) {
	tools, err := Install(ctx, "helm")
	if err != nil {
		return "", err
	}
	args := []string{"template", ReleaseName, "charts/" + chart, "--namespace", namespace}
	return Run(ctx, filepath.Join(tools, "helm"), append(args, flags...)...)
}
