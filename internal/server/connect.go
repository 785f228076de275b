package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/record"
	"github.com/remora-ray/remora/internal/shared/apiproxy"
	"github.com/remora-ray/remora/internal/shared/quarantine"
	"github.com/remora-ray/remora/internal/shared/version"
)

const (
	dialTimeout = 2 * time.Second
	// apiRequestsPerSecond bounds what callers can have the server ask in its own name.
	apiRequestsPerSecond = 200
)

// connection is the server's own access to Kubernetes and to Ray's pods.
type connection struct {
	config *rest.Config
	kube   client.Client
	rights *access.Rights
	// Its Cache has the one set of informers, for the recorder, the console and the ledger.
	record.Options
}

func connect(s *settings) (*connection, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("find the API server: %w", err)
	}
	config.UserAgent = "remora-server/" + version.Current
	config.QPS, config.Burst = apiRequestsPerSecond, apiRequestsPerSecond
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(
		rayv1.AddToScheme, v1alpha1.AddToScheme, corev1.AddToScheme, authorizationv1.AddToScheme,
		admissionv1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}
	quarantined := rest.CopyConfig(config)
	quarantined.Wrap(quarantine.Transport)

	options := record.Options{Namespaces: s.watched, Dial: (&net.Dialer{Timeout: dialTimeout}).DialContext}
	kube, kubeErr := client.New(config, client.Options{Scheme: scheme})
	var cacheErr, coreErr, proxyErr error
	options.Cache, cacheErr = cache.New(quarantined, record.CacheOptions(scheme, s.watched))
	options.Core, coreErr = corev1client.NewForConfig(config)
	if s.throughAPIServer {
		uncompressed := rest.CopyConfig(config)
		uncompressed.DisableCompression = true // It would upset ranges.
		options.Proxy, proxyErr = apiproxy.New(uncompressed)
	}
	return &connection{config, kube, access.NewRights(kube), options}, errors.Join(kubeErr, cacheErr, coreErr, proxyErr)
}

func (k *connection) startCache(ctx context.Context) error {
	if err := record.IndexPods(ctx, k.Cache); err != nil {
		return err
	}
	go func() { _ = k.Cache.Start(ctx) }() // It fails only if it is started twice.
	return nil
}
