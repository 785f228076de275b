package operator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/operator/config"
	"github.com/remora-ray/remora/internal/shared/quarantine"
	"github.com/remora-ray/remora/internal/shared/version"
)

// connection is the way to the API server, and the namespace that the operator counts as its own.
type connection struct {
	api       *rest.Config
	namespace string
}

// connect finds the API server, and completes s with what it finds there: the operator's namespace,
// the batch scheduler's version, and whether there are Routes.
func connect(s *config.Settings) (connection, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.Kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	api, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return connection{}, errors.New("found no Kubernetes cluster: set KUBECONFIG or --kubeconfig")
	} else if err != nil {
		return connection{}, fmt.Errorf("read the kubeconfig: %w", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return connection{}, fmt.Errorf("find the operator's namespace: %w", err)
	}

	s.Manifest.OperatorNamespace = namespace

	api.UserAgent = raypod.FieldManager + "/" + version.Current
	api.Wrap(quarantine.Transport)
	api.QPS = -1 // Requests in flight are bounded, and the API server's own fairness does the rest.
	if s.QPS > 0 {
		burst := cmp.Or(s.Burst, max(1, int(2*s.QPS)))
		api.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(float32(s.QPS), burst)
	}

	if err := findScheduler(api, s); err != nil {
		return connection{}, err
	}
	if !s.IngressOnOpenShift {
		s.Manifest.Routes, err = serves(api, manifest.RouteKind.GroupVersion().String())
	}
	return connection{api, namespace}, err
}

// serves reports whether the API server has an API, with at least these kinds. It asks for that API
// alone, so that a broken aggregated API cannot stop the start.
func serves(api *rest.Config, groupVersion string, kinds ...string) (bool, error) {
	server, err := discovery.NewDiscoveryClientForConfig(api)
	if err != nil {
		return false, err
	}
	served, err := server.ServerResourcesForGroupVersion(groupVersion)
	switch {
	case apierrors.IsNotFound(err):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("ask the API server for %s: %w", groupVersion, err)
	}
	for _, kind := range kinds {
		if !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind }) {
			return false, nil
		}
	}
	return true, nil
}
