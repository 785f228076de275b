package ops

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/diagnose"
)

// Pods returns a cluster's Ray pods: the head, and then the workers by name.
func (c *Client) Pods(ctx context.Context, namespace, cluster string) ([]corev1.Pod, error) {
	var pods corev1.PodList
	if err := c.Kube.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels{rayv1.LabelCluster: cluster, rayv1.LabelIsRayNode: "yes"}); err != nil {
		return nil, err
	}
	slices.SortFunc(pods.Items, func(a, b corev1.Pod) int {
		return cmp.Or(cmp.Compare(a.Labels[rayv1.LabelNodeType], b.Labels[rayv1.LabelNodeType]), cmp.Compare(a.Name, b.Name))
	})
	return pods.Items, nil
}

// PodState returns a pod's state in a word, and what is wrong in the scheduler's or kubelet's words.
func PodState(pod *corev1.Pod) (state, trouble string) {
	switch cause, troubled := diagnose.Pod(pod); {
	case pod.DeletionTimestamp != nil:
		return "Terminating", ""
	case troubled:
		return cause.Reason, cause.Message
	case diagnose.Ready(pod):
		return "Ready", ""
	case pod.Spec.NodeName == "":
		return "Pending", ""
	default:
		return "Starting", ""
	}
}

// Events returns the events about some objects of one namespace, oldest first.
func (c *Client) Events(ctx context.Context, objects ...client.Object) ([]corev1.Event, error) {
	if len(objects) == 0 {
		return nil, nil
	}
	options := []client.ListOption{client.InNamespace(objects[0].GetNamespace())}
	if len(objects) == 1 {
		options = append(options, client.MatchingFields{"involvedObject.uid": string(objects[0].GetUID())})
	}
	listed, err := c.List(ctx, &corev1.EventList{}, options...)
	about := map[types.UID]bool{}
	for _, object := range objects {
		about[object.GetUID()] = true
	}
	var events []corev1.Event
	for _, object := range listed {
		if event, ok := object.(*corev1.Event); ok && about[event.InvolvedObject.UID] {
			events = append(events, *event)
		}
	}
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return EventTime(&a).Compare(EventTime(&b)) })
	return events, err
}

// EventTime returns when an event last happened, whichever of the two APIs recorded it.
func EventTime(event *corev1.Event) time.Time {
	if event.Series != nil {
		return event.Series.LastObservedTime.Time
	}
	return cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)
}
