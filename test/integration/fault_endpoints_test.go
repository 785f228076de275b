package integration

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

func (n *fakeNode) publishEndpoints(ctx context.Context, pods []corev1.Pod) {
	var services corev1.ServiceList
	_ = n.cache.List(ctx, &services, client.HasLabels{rayv1.LabelServe})
	for _, service := range services.Items {
		slice := &discoveryv1.EndpointSlice{AddressType: discoveryv1.AddressTypeIPv4, ObjectMeta: metav1.ObjectMeta{
			Namespace: service.Namespace, Name: string(service.UID),
			Labels: map[string]string{
				discoveryv1.LabelServiceName: service.Name, rayv1.LabelServe: service.Labels[rayv1.LabelServe],
			},
			OwnerReferences: []metav1.OwnerReference{
				*metav1.NewControllerRef(&service, corev1.SchemeGroupVersion.WithKind("Service")),
			},
		}}
		exists := n.cache.Get(ctx, client.ObjectKeyFromObject(slice), slice) == nil
		wanted := endpointsOf(&service, pods)
		stale := !sameTargets(slice.Endpoints, wanted)
		if slice.Endpoints = wanted; !exists {
			_ = n.env.Client.Create(ctx, slice)
		} else if stale {
			_ = n.env.Client.Update(ctx, slice)
		}
	}
}

func endpointsOf(service *corev1.Service, pods []corev1.Pod) (endpoints []discoveryv1.Endpoint) {
	for _, pod := range pods {
		if harness.PodReady(&pod) && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)) {
			endpoints = append(endpoints, discoveryv1.Endpoint{
				Addresses: []string{"192.0.2.1"}, // The API server refuses loopback, and nothing dials it.
				TargetRef: &corev1.ObjectReference{Kind: "Pod", Name: pod.Name, UID: pod.UID},
			})
		}
	}
	return endpoints
}

func sameTargets(a, b []discoveryv1.Endpoint) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(x discoveryv1.Endpoint) bool {
		return !slices.ContainsFunc(b, func(y discoveryv1.Endpoint) bool { return x.TargetRef.UID == y.TargetRef.UID })
	})
}
