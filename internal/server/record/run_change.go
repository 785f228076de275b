package record

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/model/history"
)

// maxLabelSize bounds a run's labels, which stay in memory for as long as it is kept.
const maxLabelSize = 8 << 10

// updateRun applies what has been seen of a run's own object.
func (r *Recorder) updateRun(kind string, object client.Object, state presence, see func(*run)) {
	isNew := !r.RunLives(object.GetUID())
	if isNew {
		r.runs.set(object.GetUID(), &run{seenAt: time.Now(), object: object, Run: history.Run{
			ID: object.GetUID(), Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(),
			Created: object.GetCreationTimestamp().UTC(), Result: history.Running,
		}})
	}
	r.changeRun(object.GetNamespace(), object.GetUID(), func(run *run) {
		run.object, run.Labels = object, firstLabels(object.GetLabels())
		see(run)
		switch {
		case state == deleted:
			run.Run = run.Closed(history.Deleted, time.Now().UTC())
		case state == vanished:
			run.Run = run.Closed(history.Unknown, time.Time{})
		case isNew:
			r.unsaved.Add(run)
		}
	})
}

func firstLabels(labels map[string]string) map[string]string {
	kept, size := map[string]string{}, 0
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		size += len(key) + len(labels[key])
		if size <= maxLabelSize {
			kept[key] = labels[key]
		}
	}
	return kept
}

// changeRun changes a run of that namespace, if there is one, and has it saved.
func (r *Recorder) changeRun(namespace string, id types.UID, change func(*run)) (found bool) {
	run := r.runs.get(id)
	if run == nil {
		return false
	}
	run.mu.Lock()
	defer run.mu.Unlock()
	if run.Namespace != namespace || run.Gone {
		return false
	}
	result, attempts := run.Result, len(run.Attempts)
	change(run)
	if run.Gone || run.Result != result || len(run.Attempts) != attempts {
		r.unsaved.Add(run)
	} else {
		r.unsaved.AddAfter(run, saveDelay)
	}
	return true
}
