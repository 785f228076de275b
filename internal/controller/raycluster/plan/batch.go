package plan

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

const smallestSlice = 256

// slice bounds the pods that one pass creates or deletes for one purpose. The next pass looks at
// the cluster afresh, after other clusters have had their turn. As each pass reads every pod, a fixed
// bound would make a large cluster cost the square of its size.
func (p *planner) slice() int { return max(smallestSlice, p.pods.labelled/16) }

// subject is whose pods a batch concerns. It decides KubeRay's reasons for events and conditions.
type subject struct {
	noun string
	// group is empty for the whole cluster.
	group string
}

var (
	theHead      = subject{"HeadPod", rayv1.HeadGroupName}
	wholeCluster = subject{noun: "Pod"}
)

func workersOf(group string) subject { return subject{"WorkerPod", group} }

// batch is a set of like writes to pods, which are sent in parallel and get one event.
type batch struct {
	subject
	why    string
	writes []change.Write
}

func (b batch) verb() change.Verb { return b.writes[0].Verb }

func (b batch) creates() bool { return b.verb() == change.VerbCreate }

// removes reports whether a batch deletes pods, or prepares to replace one.
func (b batch) removes() bool {
	return b.verb() == change.VerbDelete || len(b.writes[0].Successors) > 0
}

func (b batch) full() bool { return len(b.writes) >= smallestSlice }

func (b batch) event(done int) change.Event {
	past, what := string(b.verb())+"d", fmt.Sprintf("%d pods", done)
	switch name := b.writes[0].Object.GetName(); {
	case len(b.writes) == 1 && name != "":
		what = "pod " + name
	case done == 1:
		what = "a pod"
	}
	if b.group != "" {
		what += " of " + b.group
	}
	if b.why != "" {
		what += ": " + b.why
	}
	return change.Normal(string(b.verb()), past+b.noun, "%s %s", past, what)
}

// failureReasons returns the reasons for the ReplicaFailure condition and for the event.
func (b batch) failureReasons() (condition, event string) {
	if b.subject == wholeCluster && b.removes() {
		return rayv1.ReasonFailedDeleteAllPods, "FailedToDeletePodCollection"
	}
	return "Failed" + string(b.verb()) + b.noun, "FailedTo" + string(b.verb()) + b.noun
}

func (p *planner) addBatch(of subject, why string, writes []change.Write) {
	if len(writes) > 0 {
		p.batches = append(p.batches, batch{of, why, writes})
	}
}

// deletePods deletes a slice of the pods that are not being deleted already.
func (p *planner) deletePods(of subject, why string, pods []*corev1.Pod) {
	var writes []change.Write
	for _, pod := range pods {
		if !terminating(pod) && len(writes) < p.slice() {
			writes = append(writes, change.Delete(pod).Because(why))
		}
	}
	p.addBatch(of, why, writes)
}

// outcome is what came of a plan's writes.
type outcome struct {
	// childFailure and podFailure are the first of their kind.
	childFailure, podFailure *raystatus.Blocker
	// cutShort names the multi-host replicas of batches that were refused halfway.
	cutShort []string
}
