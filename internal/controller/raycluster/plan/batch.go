package plan

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

const minBatchLimit = 256

// batchLimit bounds the pods that one reconcile creates or deletes for one purpose. The next reconcile
// looks at the cluster afresh, after other clusters have had their turn. As each reconcile reads every
// pod, a fixed bound would make a large cluster cost the square of its size.
func (in *inputs) batchLimit() int { return max(minBatchLimit, len(in.snapshot.Pods)/16) }

// limited returns as many of the pods as one batch may have.
func (in *inputs) limited(pods []*corev1.Pod) []*corev1.Pod {
	return pods[:min(len(pods), in.batchLimit())]
}

// scope is whose pods a batch concerns. It decides KubeRay's reasons for events and conditions.
type scope struct {
	noun string
	// group is empty for the whole cluster.
	group string
}

var (
	headScope    = scope{"HeadPod", rayv1.HeadGroupName}
	clusterScope = scope{noun: "Pod"}
)

func groupScope(group string) scope { return scope{"WorkerPod", group} }

// Batch is a set of like writes to pods, which are sent in parallel and get one event. The first goes
// alone, and its failure stops the rest.
type Batch struct {
	Writes []change.Write
	scope  scope
	why    string
}

// writeBatch returns the zero step for no writes.
func writeBatch(of scope, why string, writes ...change.Write) step {
	if len(writes) == 0 {
		return step{}
	}
	return step{batches: []Batch{{Writes: writes, scope: of, why: why}}}
}

// deletePods returns a batch for the pods that are not terminating already.
func (in *inputs) deletePods(of scope, why string, pods ...*corev1.Pod) step {
	var writes []change.Write
	for _, pod := range in.limited(filter(pods, active)) {
		writes = append(writes, change.Delete(pod).Because(why))
	}
	return writeBatch(of, why, writes...)
}

func (b Batch) verb() change.Verb { return b.Writes[0].Verb }

// Creates reports whether the batch creates pods.
func (b Batch) Creates() bool { return b.verb() == change.VerbCreate }

// InGroupOf reports whether one of the others concerns the same group.
func (b Batch) InGroupOf(others []Batch) bool {
	return slices.ContainsFunc(others, func(other Batch) bool { return other.scope == b.scope })
}

// removes reports whether the batch deletes pods, or prepares to replace one.
func (b Batch) removes() bool { return b.Writes[0].Deletes() || len(b.Writes[0].Successors) > 0 }

// full reports whether the limit may have left work for the next reconcile.
func (b Batch) full() bool { return len(b.Writes) >= minBatchLimit }

// DoneEvent describes the batch, of which done writes have succeeded.
func (b Batch) DoneEvent(done int) change.Event {
	past, what := string(b.verb())+"d", fmt.Sprintf("%d pods", done)
	switch name := b.Writes[0].Object.GetName(); {
	case len(b.Writes) == 1 && name != "":
		what = "pod " + name
	case done == 1:
		what = "a pod"
	}
	if b.scope.group != "" {
		what += " of " + b.scope.group
	}
	if b.why != "" {
		what += ": " + b.why
	}
	return change.Normal(string(b.verb()), past+b.scope.noun, "%s %s", past, what)
}

// FailedEvent describes the failure of one of the batch's writes.
func (b Batch) FailedEvent(err error) change.Event {
	_, reason := b.failureReasons()
	return change.Warning(string(b.verb()), reason, "%v", err)
}

// failureReasons returns the reasons for the ReplicaFailure condition and for the event.
func (b Batch) failureReasons() (condition, event string) {
	if b.scope == clusterScope && b.removes() {
		return rayv1.ReasonFailedDeleteAllPods, "FailedToDeletePodCollection"
	}
	return "Failed" + string(b.verb()) + b.scope.noun, "FailedTo" + string(b.verb()) + b.scope.noun
}
