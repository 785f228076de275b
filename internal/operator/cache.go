package operator

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/operator/config"
)

// cacheOptions lists the kinds that are cached from the start. kube.CacheSelector says which of their objects.
func cacheOptions(s *config.Settings) cache.Options {
	options := cache.Options{
		SyncPeriod:                  new(time.Duration(0)), // Nothing is reconciled unless something has changed.
		ReaderFailOnMissingInformer: true,
		DefaultTransform:            cache.TransformStripManagedFields(),
		DefaultLabelSelector:        kube.DefaultSelector,
		ByObject:                    map[client.Object]cache.ByObject{},
	}
	add := func(kind client.Object, transform toolscache.TransformFunc) {
		options.ByObject[kind] = cache.ByObject{Label: kube.CacheSelector(kind), Transform: transform}
	}
	for _, kind := range []client.Object{
		&rayv1.RayCluster{}, &rayv1.RayJob{}, &rayv1.RayService{}, &rayv1.RayCronJob{},
		&corev1.LimitRange{}, &corev1.Service{}, &corev1.Secret{}, &corev1.PersistentVolumeClaim{},
		&corev1.ServiceAccount{}, &rbacv1.Role{}, &rbacv1.RoleBinding{},
		&discoveryv1.EndpointSlice{}, &networkingv1.Ingress{}, &networkingv1.NetworkPolicy{}, &batchv1.Job{},
	} {
		add(kind, nil)
	}
	add(&corev1.Pod{}, raypod.Strip)
	if s.Pools {
		add(&v1alpha1.RayClusterPool{}, nil)
	}
	if s.Manifest.Routes {
		add(kube.Untyped(manifest.RouteKind), nil)
	}
	if s.Scheduler != nil {
		for _, kind := range s.Scheduler.Kinds() {
			add(kube.Untyped(kind), stripStatus)
		}
	}
	if len(s.Namespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range s.Namespaces {
			options.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return options
}

func stripStatus(object any) (any, error) {
	if group, ok := object.(*unstructured.Unstructured); ok {
		group.SetManagedFields(nil)
		delete(group.Object, "status")
	}
	return object, nil
}

// addSubmitterCache caches the pods of submitter Jobs. No one selector matches both them and Ray's
// pods, and a cache has one for each kind.
func addSubmitterCache(mgr manager.Manager, s *config.Settings) (cache.Cache, error) {
	pods := cache.ByObject{Label: kube.SubmitterPodSelector, Transform: raypod.Strip}
	options := cacheOptions(s)
	options.ByObject = map[client.Object]cache.ByObject{&corev1.Pod{}: pods}
	options.HTTPClient, options.Scheme, options.Mapper = mgr.GetHTTPClient(), mgr.GetScheme(), mgr.GetRESTMapper()
	submitters, err := cache.New(mgr.GetConfig(), options)
	if err != nil {
		return nil, err
	}
	return submitters, mgr.Add(extraCache{submitters})
}

// extraCache makes the manager start a cache along with its own, on standbys too.
type extraCache struct{ cache.Cache }

func (c extraCache) GetCache() cache.Cache { return c.Cache }
