// Package operator wires the controllers to one manager and its caches.
package operator

import (
	"context"
	"errors"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	runtimeconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	webhookserver "sigs.k8s.io/controller-runtime/pkg/webhook"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/metrics"
	"github.com/remora-ray/remora/internal/operator/config"
	"github.com/remora-ray/remora/internal/shared/version"
)

// Run runs the operator until ctx ends.
func Run(ctx context.Context, s *config.Settings) error {
	tuneMemory(s)
	logger := s.Logging.Logger()
	log.SetLogger(logger)
	klog.SetLogger(logger)
	logger.Info("Starting", "version", version.Current, "namespaces", s.Namespaces)
	for _, warning := range s.Warnings {
		logger.Info("Warning: " + warning)
	}

	ctx, shutDown := context.WithCancelCause(ctx)
	defer shutDown(nil)
	lease := &lease{duration: s.LeaseDuration, shutDown: shutDown}
	pods := &kube.PodIndex{}
	mgr, err := newManager(ctx, s, pods, lease)
	if err != nil {
		return err
	}
	if err := addControllers(ctx, mgr, s, pods, lease); err != nil {
		return err
	}
	err = errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), addReadiness(ctx, mgr, s), addWebhooks(mgr, s),
		metrics.Setup(mgr, metrics.Options{Version: version.Current, PerObject: s.KubeRayMetrics}))
	if err != nil {
		return err
	}
	err = mgr.Start(ctx)
	if errors.Is(context.Cause(ctx), errLeaseTaken) {
		return errLeaseTaken
	}
	return err
}

func newManager(ctx context.Context, s *config.Settings, pods *kube.PodIndex, lease *lease) (manager.Manager, error) {
	connection, err := connect(s)
	if err == nil {
		err = validateCluster(ctx, connection.api, s)
	}
	if err == nil {
		s.Pools, err = servesPools(ctx, connection.api)
	}
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(rayv1.AddToScheme, v1alpha1.AddToScheme, corev1.AddToScheme,
		batchv1.AddToScheme, discoveryv1.AddToScheme, networkingv1.AddToScheme, policyv1.AddToScheme,
		rbacv1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}
	options := manager.Options{
		Scheme:                 scheme,
		Cache:                  cacheOptions(s),
		Metrics:                metricsserver.Options{BindAddress: s.MetricsAddress},
		HealthProbeBindAddress: s.ProbeAddress,
		WebhookServer:          webhookserver.NewServer(s.Webhooks.Server),
		PprofBindAddress:       s.ProfileAddress,
		Controller:             runtimeconfig.Controller{MaxConcurrentReconciles: s.Concurrency},
	}
	options.Cache.NewInformer = pods.NewInformer
	if !s.LeaderElection {
		return manager.New(connection.api, options)
	}
	return lease.newManager(connection, s, options)
}
