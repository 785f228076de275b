package console

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/user/ops"
)

type eventRow struct {
	Warning bool      `json:"warning"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Count   int32     `json:"count"`
	Time    time.Time `json:"time"`
}

// eventsOf leaves out the events of an earlier object of the same name.
func eventsOf(object client.Object, events Snapshot) listing[eventRow] {
	var all []eventRow
	for _, listed := range events.Objects {
		if event, ok := listed.(*corev1.Event); ok && event.InvolvedObject.UID == object.GetUID() {
			all = append(all, eventRow{
				Warning: event.Type == corev1.EventTypeWarning,
				Reason:  event.Reason,
				Message: event.Message,
				Count:   max(1, event.Count, cmp.Or(event.Series, &corev1.EventSeries{}).Count),
				Time:    ops.EventTime(event),
			})
		}
	}
	slices.SortFunc(all, func(a, b eventRow) int {
		return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.Message, b.Message))
	})
	return listingOf(all, events)
}
