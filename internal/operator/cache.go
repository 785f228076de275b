package operator

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/operator/config"
)

// cacheOptions keeps other people's objects out of memory: the API server filters each kind by a
// label that our children carry.
func cacheOptions(s *config.Settings) cache.Options {
	created := having(rayv1.LabelCreatedBy + "=" + rayv1.CreatedBy)
	pods := having(rayv1.LabelNodeType + " in (" + rayv1.NodeTypeHead + "," + rayv1.NodeTypeWorker + ")")
	pods.Transform = raypod.Strip
	all := cache.ByObject{Label: labels.Everything()}

	options := cache.Options{
		SyncPeriod:                  new(time.Duration(0)), // Nothing is reconciled unless something has changed.
		ReaderFailOnMissingInformer: true,
		DefaultTransform:            cache.TransformStripManagedFields(),
		// For the kinds that cannot be listed below, as they are watched only from their first use.
		DefaultLabelSelector: having(rayv1.LabelManaged).Label,
		ByObject: map[client.Object]cache.ByObject{
			&rayv1.RayCluster{}:             all,
			&rayv1.RayJob{}:                 all,
			&rayv1.RayService{}:             all,
			&rayv1.RayCronJob{}:             all,
			&corev1.LimitRange{}:            all,
			&corev1.Pod{}:                   pods,
			&corev1.Service{}:               having(rayv1.LabelManaged),
			&corev1.Secret{}:                having(rayv1.LabelCluster),
			&corev1.PersistentVolumeClaim{}: having(rayv1.LabelCluster),
			&discoveryv1.EndpointSlice{}:    having(rayv1.LabelServe),
			&corev1.ServiceAccount{}:        created,
			&rbacv1.Role{}:                  created,
			&rbacv1.RoleBinding{}:           created,
			&networkingv1.Ingress{}:         created,
			&networkingv1.NetworkPolicy{}:   all, // Other people's decide whether one of ours would open a pod.
			&batchv1.Job{}:                  created,
		},
	}
	if s.Manifest.Routes {
		options.ByObject[kube.Untyped(manifest.RouteKind)] = created
	}
	cacheGangs(&options, s.Scheduler)
	if len(s.Namespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range s.Namespaces {
			options.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return options
}

func having(selector string) cache.ByObject {
	parsed, err := labels.Parse(selector)
	if err != nil {
		panic(err) // The selectors are constants.
	}
	return cache.ByObject{Label: parsed}
}
