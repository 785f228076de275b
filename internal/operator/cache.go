package operator

import (
	"maps"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/gang"
	"github.com/remora-ray/remora/internal/manifest"
)

// cacheOptions keeps other people's objects out of memory: the API server filters each kind by a
// label that our children carry.
func cacheOptions(s *Settings) cache.Options {
	created := having(rayv1.LabelCreatedBy + "=" + rayv1.CreatedBy)
	pods := having(rayv1.LabelNodeType + " in (" + rayv1.NodeTypeHead + "," + rayv1.NodeTypeWorker + ")")
	pods.Transform = stripPod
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
			&corev1.Pod{}:                   pods,
			&corev1.Service{}:               having(rayv1.LabelManaged),
			&corev1.Secret{}:                having(rayv1.LabelCluster),
			&corev1.PersistentVolumeClaim{}: having(rayv1.LabelCluster),
			&discoveryv1.EndpointSlice{}:    having(rayv1.LabelServe),
			&corev1.ServiceAccount{}:        created,
			&rbacv1.Role{}:                  created,
			&rbacv1.RoleBinding{}:           created,
			&networkingv1.Ingress{}:         created,
			&networkingv1.NetworkPolicy{}:   created,
			&batchv1.Job{}:                  created,
		},
	}
	if s.Manifest.Routes {
		route := &unstructured.Unstructured{}
		route.SetGroupVersionKind(manifest.RouteKind)
		options.ByObject[route] = created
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

// longestAnnotation is more than any value that is read of a pod.
const longestAnnotation = 256

// stripPod keeps what the controllers read of a pod, which is a small part of it.
func stripPod(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	pod.ManagedFields = nil
	maps.DeleteFunc(pod.Annotations, func(key, value string) bool {
		domain, _, _ := strings.Cut(key, "/")
		return len(value) > longestAnnotation ||
			!strings.HasSuffix(domain, "ray.io") && key != metav1.InitialEventsAnnotationKey && key != gang.AnnotationVolcanoGroup
	})
	pod.Spec = corev1.PodSpec{
		NodeName: pod.Spec.NodeName, RestartPolicy: pod.Spec.RestartPolicy, SchedulingGroup: pod.Spec.SchedulingGroup,
		ServiceAccountName: pod.Spec.ServiceAccountName, Containers: stripContainers(pod),
	}
	pod.Status = corev1.PodStatus{
		Phase: pod.Status.Phase, Reason: pod.Status.Reason, Message: pod.Status.Message, StartTime: pod.Status.StartTime,
		PodIP: pod.Status.PodIP, PodIPs: pod.Status.PodIPs,
		Conditions: slices.Clone(slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type != corev1.PodReady && c.Type != corev1.PodScheduled && c.Type != corev1.DisruptionTarget
		})),
		InitContainerStatuses: stripStatuses(pod.Status.InitContainerStatuses),
		ContainerStatuses:     stripStatuses(pod.Status.ContainerStatuses),
	}
	return pod, nil
}

func stripContainers(pod *corev1.Pod) []corev1.Container {
	kept := make([]corev1.Container, len(pod.Spec.Containers))
	for i := range kept {
		container := &pod.Spec.Containers[i]
		kept[i] = corev1.Container{Name: container.Name}
		if i == 0 {
			kept[i].Ports = container.Ports
			for _, name := range []string{manifest.EnvAuthMode, manifest.EnvUseTLS} {
				if env := manifest.FindEnv(container.Env, name); env != nil {
					kept[i].Env = append(kept[i].Env, *env)
				}
			}
		}
	}
	return kept
}

func stripStatuses(statuses []corev1.ContainerStatus) []corev1.ContainerStatus {
	for i, s := range statuses {
		statuses[i] = corev1.ContainerStatus{
			Name: s.Name, State: s.State, LastTerminationState: s.LastTerminationState, Ready: s.Ready, RestartCount: s.RestartCount,
		}
	}
	return statuses
}
