package operator

import (
	"cmp"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/remora-ray/remora/internal/manifest"
	"github.com/remora-ray/remora/internal/quarantine"
)

// connection is the way to the API server, and the namespace that the operator counts as its own.
type connection struct {
	config    *rest.Config
	namespace string
}

// connect finds the API server, and notes in s whether it has Routes.
func connect(s *Settings) (connection, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.Kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return connection{}, errors.New("found no Kubernetes cluster: set KUBECONFIG or --kubeconfig")
	} else if err != nil {
		return connection{}, fmt.Errorf("read the kubeconfig: %w", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return connection{}, fmt.Errorf("find the operator's namespace: %w", err)
	}

	config.UserAgent = "remora/" + Version
	config.Wrap(quarantine.Transport)
	config.QPS = -1 // Requests in flight are bounded, and the API server's own fairness does the rest.
	if s.QPS > 0 {
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(float32(s.QPS), cmp.Or(s.Burst, max(1, int(2*s.QPS))))
	}

	if err := findScheduler(config, s); err != nil {
		return connection{}, err
	}
	if !s.IngressOnOpenShift {
		s.Manifest.Routes, err = serves(config, manifest.RouteKind.GroupVersion().String())
	}
	return connection{config, namespace}, err
}

// serves asks for one API alone, so that a broken aggregated API cannot stop the start.
func serves(config *rest.Config, groupVersion string) (bool, error) {
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err == nil {
		_, err = server.ServerResourcesForGroupVersion(groupVersion)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("ask the API server for %s: %w", groupVersion, err)
	}
	return err == nil, nil
}
