// Package change describes writes and events as plain values, so that a planner can ask for them
// without holding a client. Package kube carries them out.
package change

import (
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Object is any Kubernetes object.
type Object interface {
	metav1.Object
	runtime.Object
}

// Verb is a kind of write. Events use it as their action.
type Verb string

// The kinds of write.
const (
	VerbCreate Verb = "Create"
	VerbUpdate Verb = "Update"
	VerbDelete Verb = "Delete"
)

// Write is one request to the API server.
type Write struct {
	Verb   Verb
	Object Object
	// Before is what an update starts from. Only the difference is sent, so fields that the cache
	// strips or that these types do not know are left alone.
	Before Object
	// Unlocked lets an update through although the object has changed since it was read.
	Unlocked bool
	// IfUnchanged makes a delete fail if the object has changed since it was read.
	IfUnchanged bool
	// Successors are to take a deleted object's place. The deletion goes ahead only if a dry run
	// shows that the API server would accept them.
	Successors []Object
	// Why is the reason for a deletion, in a user's words. Preflight reports it.
	Why string
}

// Create asks for a new object.
func Create(object Object) Write {
	return Write{Verb: VerbCreate, Object: object}
}

// Update asks to turn before into after, unless someone has changed the object meanwhile.
func Update(before, after Object) Write {
	return Write{Verb: VerbUpdate, Object: after, Before: before}
}

// UpdateUnlocked is Update without its check of the version, for fields that nobody else writes.
func UpdateUnlocked(before, after Object) Write {
	return Write{Verb: VerbUpdate, Object: after, Before: before, Unlocked: true}
}

// Delete asks to remove this very object, and not a later one of its name.
func Delete(object Object, successors ...Object) Write {
	return Write{Verb: VerbDelete, Object: object, Successors: successors}
}

// DeleteUnchanged is Delete for a decision that depends on the object's own content. It fails with a
// conflict if someone has changed the object since it was read.
func DeleteUnchanged(object Object) Write {
	return Write{Verb: VerbDelete, Object: object, IfUnchanged: true}
}

// Because returns the write with its reason.
func (w Write) Because(why string) Write {
	w.Why = why
	return w
}

// Deletes reports whether the write is a deletion.
func (w Write) Deletes() bool { return w.Verb == VerbDelete }

func (w Write) String() string {
	return string(w.Verb) + " " + Describe(w.Object)
}

// Kind returns an object's kind, also where its type metadata is blank.
func Kind(object Object) string {
	if kind := object.GetObjectKind().GroupVersionKind().Kind; kind != "" {
		return kind
	}
	return reflect.TypeOf(object).Elem().Name()
}

// Describe names an object for a message.
func Describe(object Object) string {
	if object.GetName() == "" {
		return fmt.Sprintf("%s %s*", Kind(object), object.GetGenerateName())
	}
	return Kind(object) + " " + object.GetName()
}

// Copy returns a deep copy of an object.
func Copy(object Object) Object {
	return object.DeepCopyObject().(Object)
}
