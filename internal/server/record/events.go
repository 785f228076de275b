package record

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

const (
	// An event may come before its object, so it is tried once more. Most are about other people's pods.
	eventRetryDelay  = 3 * time.Second
	maxEventsWaiting = 2000
)

// StripEvent keeps what history and the console show of an event.
func StripEvent(object any) (any, error) {
	event, isEvent := object.(*corev1.Event)
	if !isEvent {
		return object, nil
	}
	about := event.InvolvedObject
	stripped := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: event.Namespace, Name: event.Name, UID: event.UID, ResourceVersion: event.ResourceVersion,
			CreationTimestamp: event.CreationTimestamp,
		},
		InvolvedObject: corev1.ObjectReference{Kind: about.Kind, Name: about.Name, UID: about.UID},
		Type:           event.Type, Count: event.Count, Series: event.Series,
		LastTimestamp: event.LastTimestamp, EventTime: event.EventTime,
		Reason: raystatus.Clip(event.Reason, maxMessage), Message: raystatus.Clip(event.Message, maxMessage),
	}
	if end := event.Annotations[metav1.InitialEventsAnnotationKey]; end != "" { // The informer waits for it.
		stripped.Annotations = map[string]string{metav1.InitialEventsAnnotationKey: end}
	}
	return stripped, nil
}

// watchEvents takes the events of Ray's kinds from the cache, and follows those of pods itself. An informer
// would keep them, for all pods, in memory.
func (r *Recorder) watchEvents(ctx context.Context) error {
	namespaces, waiting := r.Namespaces, &atomic.Int32{}
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	see := func(event *corev1.Event) {
		if r.onEvent(event) || waiting.Load() >= maxEventsWaiting {
			return
		}
		waiting.Add(1)
		time.AfterFunc(eventRetryDelay, func() {
			r.onEvent(event)
			waiting.Add(-1)
		})
	}
	for _, namespace := range namespaces {
		go r.followEvents(ctx, namespace, "involvedObject.kind=Pod", see)
	}
	informer, err := r.Cache.GetInformer(ctx, &corev1.Event{})
	if err == nil {
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    func(event any) { see(event.(*corev1.Event)) },
			UpdateFunc: func(_, event any) { see(event.(*corev1.Event)) },
		})
	}
	return err
}

// followEvents begins, without a version, by being sent those that exist.
func (r *Recorder) followEvents(ctx context.Context, namespace, selector string, see func(*corev1.Event)) {
	options := metav1.ListOptions{FieldSelector: selector, AllowWatchBookmarks: true}
	for pause := time.Duration(0); sleep.For(ctx, pause) == nil; {
		events, err := r.Core.Events(namespace).Watch(ctx, options)
		if pause = min(2*pause+retryInterval, time.Minute); err != nil {
			slog.Warn("Cannot watch events", "error", err)
			options.ResourceVersion = ""
			continue
		}
		for change := range events.ResultChan() {
			event, isEvent := change.Object.(*corev1.Event)
			if !isEvent { // The version has expired.
				options.ResourceVersion = ""
				break
			}
			if options.ResourceVersion, pause = event.ResourceVersion, retryInterval; change.Type == watch.Added ||
				change.Type == watch.Modified {
				see(event)
			}
		}
		events.Stop()
	}
}

// onEvent reports whether the event is about something that is recorded.
func (r *Recorder) onEvent(event *corev1.Event) bool {
	about, kept := event.InvolvedObject, eventOf(event)
	c := r.clusters.get(about.UID)
	n := r.pods.get(types.NamespacedName{Namespace: event.Namespace, Name: about.Name})
	if n != nil && n.uid == about.UID {
		c = n.cluster
	}
	if c != nil && c.namespace == event.Namespace {
		kept.Message = c.knownSecrets().Message(kept.Message)
		c.note(store.EventStream, kept)
		return true
	}
	return r.changeRun(event.Namespace, about.UID, func(run *run) { run.addEvent(kept) })
}

func eventOf(event *corev1.Event) history.Event {
	kept := history.Event{
		UID:     event.UID,
		Time:    cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time).UTC(),
		Object:  raystatus.Clip(event.InvolvedObject.Kind+"/"+event.InvolvedObject.Name, maxMessage),
		Warning: event.Type == corev1.EventTypeWarning, Count: event.Count,
		Reason: raystatus.Clip(event.Reason, maxMessage), Message: raystatus.Clip(event.Message, maxMessage),
	}
	if series := event.Series; series != nil {
		kept.Time, kept.Count = series.LastObservedTime.UTC(), series.Count
	}
	return kept
}
