package operator

import (
	"context"
	"errors"
	"fmt"
	"time"

	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/operator/config"
	"github.com/remora-ray/remora/internal/shared/crds"
	"github.com/remora-ray/remora/internal/shared/version"
)

const (
	// schemaPublishTimeout covers CRDs that were applied a moment ago, and are not published yet.
	schemaPublishTimeout = 3 * time.Second
	schemaReadTimeout    = 30 * time.Second

	crdRemedy = "run `remora crds --apply`, or upgrade the chart with crds.upgrade=true"
)

// validateCluster refuses a cluster on which the operator would misbehave.
func validateCluster(ctx context.Context, api *rest.Config, s *config.Settings) error {
	switch installed, err := serves(api, rayv1.GroupVersion.String()); {
	case err != nil:
		return err
	case !installed:
		return errors.New("the cluster has no ray.io/v1 CRDs: " + crdRemedy)
	}
	if s.Gates[config.GateSidecarRestart] {
		if err := requireKubernetes(api, utilversion.MajorMinor(1, 35)); err != nil {
			return fmt.Errorf("the feature gate %s: %w", config.GateSidecarRestart, err)
		}
	}
	return validateCRDs(ctx, api)
}

// servesPools lets all else work without that CRD, which Helm does not add when it upgrades a release.
func servesPools(ctx context.Context, api *rest.Config) (bool, error) {
	installed, err := serves(api, v1alpha1.GroupVersion.String(), v1alpha1.KindPool)
	if err == nil && !installed {
		log.FromContext(ctx).Info("Warning: pools are off until a restart, as their CRD is missing: " + crdRemedy)
	}
	return installed, err
}

func validateCRDs(ctx context.Context, api *rest.Config) error {
	var gaps crds.Gaps
	var err error
	_ = wait.PollUntilContextTimeout(ctx, time.Second, schemaPublishTimeout, true, func(context.Context) (bool, error) {
		read, cancel := context.WithTimeout(ctx, schemaReadTimeout)
		defer cancel()
		gaps, err = crds.Missing(read, api)
		return err == nil && !gaps.Fatal(), nil
	})
	switch {
	case err != nil:
		log.FromContext(ctx).Info("Warning: cannot tell whether the CRDs are up to date", "cause", err.Error())
	case gaps.Fatal():
		return fmt.Errorf("the CRDs are too old for remora %s, as they lack %s: %s", version.Current, gaps, crdRemedy)
	case len(gaps) > 0:
		const format = "Warning: the CRDs are older than this operator, so nobody can set %s: %s"
		log.FromContext(ctx).Info(fmt.Sprintf(format, gaps, crdRemedy))
	}
	return nil
}

func requireKubernetes(api *rest.Config, least *utilversion.Version) error {
	server, err := discovery.NewDiscoveryClientForConfig(api)
	if err != nil {
		return err
	}
	info, err := server.ServerVersion()
	if err != nil {
		return err
	}
	running, unparsable := utilversion.ParseGeneric(info.GitVersion)
	if unparsable == nil && running.LessThan(least) {
		return fmt.Errorf("needs Kubernetes %s, and this is %s", least, info.GitVersion)
	}
	return nil
}
