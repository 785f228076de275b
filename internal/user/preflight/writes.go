package preflight

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/kuberay"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// maxNames bounds the text that names several pods.
const maxNames = 120

// writeNote is what the report says of a write. Writes to pods that have the same note share a line.
type writeNote struct {
	effect Effect
	// format gets the objects' description as its first argument, and their number as its second.
	format, why string
	// child describes the object, unless that is a pod.
	child string
}

// noteWrites adds the notes on the writes that an object's planner has asked for.
func (f *Finding) noteWrites(writes []appliedWrite) {
	var notes []writeNote
	pods := map[writeNote][]string{}
	for _, write := range writes {
		note := describeWrite(write)
		if _, isPod := write.Object.(*corev1.Pod); !isPod {
			note.child = change.Describe(write.Object)
		}
		if pods[note] == nil && note.format != "" {
			notes = append(notes, note)
		}
		pods[note] = append(pods[note], write.Object.GetName())
	}
	for _, note := range notes {
		names, objects := pods[note], note.child
		if objects == "" && len(names) == 1 {
			objects = "pod " + names[0]
		} else if objects == "" {
			objects = fmt.Sprintf("%d pods (%s)", len(names), raystatus.Clip(strings.Join(names, ", "), maxNames))
		}
		text := fmt.Sprintf(note.format, objects, len(names))
		f.note(note.effect, "%s", strings.TrimSuffix(text+": "+note.why, ": "))
	}
}

// describeWrite returns a note without a format for a write that only keeps the operator's records.
func describeWrite(write appliedWrite) writeNote {
	effect, format := Write, "the spec of %[1]s is brought in line"
	switch _, isPod := write.Object.(*corev1.Pod); {
	case write.Deletes() && slices.ContainsFunc(write.deleted, inUse):
		effect, format = Restart, "it deletes %[1]s"
	case write.Deletes():
		format = "it deletes %[1]s"
	case write.Verb == change.VerbCreate && isPod:
		format = "it starts new pods (%[2]d)"
	case write.Verb == change.VerbCreate:
		format = "%[1]s is created"
	case !hasOwner(write.Before) && isPod:
		format = "it takes back its pods that have no owner (%[2]d)"
	case !hasOwner(write.Before) && hasOwner(write.Object):
		format = "%[1]s has no owner, and is taken back"
	case !changesOnlyMetadata(write.Write):
		if write.Why != "" {
			effect, format = Restart, "it stops work in %[1]s"
		}
	case !equality.Semantic.DeepEqual(write.Before.GetOwnerReferences(), write.Object.GetOwnerReferences()):
		format = "it changes the owners of %[1]s"
	case isPod:
		format = "its pods get labels or annotations (%[2]d)"
	case isRay(write.Object):
		format = ""
	default:
		format = "%[1]s gets labels or annotations"
	}
	return writeNote{effect: effect, format: format, why: write.Why}
}

// inUse reports whether a user would miss an object: for its work, its address or its result.
func inUse(object change.Object) bool {
	if pod, ok := object.(*corev1.Pod); ok {
		return !raypod.Dead(pod) && !kuberay.AwaitsCertificate(pod)
	}
	_, isService := object.(*corev1.Service)
	return isService || isRay(object)
}

func changesOnlyMetadata(update change.Write) bool {
	reverted := change.Copy(update.Object)
	reverted.SetLabels(update.Before.GetLabels())
	reverted.SetAnnotations(update.Before.GetAnnotations())
	reverted.SetOwnerReferences(update.Before.GetOwnerReferences())
	return equality.Semantic.DeepEqual(reverted, update.Before)
}
