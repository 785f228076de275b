package plan

import (
	"cmp"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// How soon to look again at something that no watch covers.
const (
	cacheRecheckInterval   = time.Second
	blockerRecheckInterval = 10 * time.Second
	warningRecheckInterval = time.Minute
)

// step is what one part of the planner has decided. The zero step decides nothing.
type step struct {
	children []ChildWrite
	batches  []Batch
	// confirm becomes Plan.Confirm.
	confirm bool
	// holdsPods forbids later steps to create pods.
	holdsPods bool
	wakeAt    time.Time

	// blocker is why the cluster cannot become ready, and rolloutBlocker why a rollout cannot go on.
	blocker, rolloutBlocker *raystatus.Blocker
	warnings                []string
	// startFailures are the new records of the groups whose failed pods are replaced now.
	startFailures []rayv1.StartFailures
	// incompleteReplicas names the multi-host replicas that are being completed.
	incompleteReplicas []string
	// headServiceTaken says that the Service of that name does not lead to this cluster's head.
	headServiceTaken bool
}

// add appends later steps. The first blocker and the earliest wake-up win.
func (s *step) add(later ...step) {
	for _, next := range later {
		s.children = append(s.children, next.children...)
		s.batches = append(s.batches, next.batches...)
		s.confirm, s.holdsPods = s.confirm || next.confirm, s.holdsPods || next.holdsPods
		s.wakeAt = change.Earliest(s.wakeAt, next.wakeAt)
		s.blocker, s.rolloutBlocker = cmp.Or(s.blocker, next.blocker), cmp.Or(s.rolloutBlocker, next.rolloutBlocker)
		s.warnings = append(s.warnings, next.warnings...)
		s.startFailures = append(s.startFailures, next.startFailures...)
		s.incompleteReplicas = append(s.incompleteReplicas, next.incompleteReplicas...)
		s.headServiceTaken = s.headServiceTaken || next.headServiceTaken
	}
}

// combine returns the steps as one.
func combine(steps ...step) (s step) {
	s.add(steps...)
	return s
}

// ChildWrite is a write that is not part of a batch.
type ChildWrite struct {
	change.Write
	// Essential says that no pod may be created if this write fails.
	Essential bool
}

// writeStep returns a step whose failure holds up nothing else.
func writeStep(write change.Write) step { return step{children: []ChildWrite{{Write: write}}} }

func warn(warnings ...string) step { return step{warnings: warnings} }

// warnAndRecheck is for a warning whose cause may end without waking the cluster.
func (in *inputs) warnAndRecheck(warning string) step {
	return step{warnings: []string{warning}, wakeAt: in.now.Add(warningRecheckInterval)}
}

// holdPodsFor returns a step after which no pod is created.
func (in *inputs) holdPodsFor(blocker *raystatus.Blocker) step {
	return step{holdsPods: true, blocker: blocker, wakeAt: in.now.Add(blockerRecheckInterval)}
}
