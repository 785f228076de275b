package ops

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Events returns the events about some objects of one namespace, oldest first.
func (c *Client) Events(ctx context.Context, objects ...client.Object) ([]corev1.Event, error) {
	if len(objects) == 0 {
		return nil, nil
	}
	options := []client.ListOption{client.InNamespace(objects[0].GetNamespace())}
	if len(objects) == 1 {
		options = append(options, client.MatchingFields{"involvedObject.uid": string(objects[0].GetUID())})
	}
	listed, err := ListAs[*corev1.Event](ctx, c, &corev1.EventList{}, options...)
	about := map[types.UID]bool{}
	for _, object := range objects {
		about[object.GetUID()] = true
	}
	var events []corev1.Event
	for _, event := range listed {
		if about[event.InvolvedObject.UID] {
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
