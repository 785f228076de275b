package tasks

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/store"
)

const (
	// maxTracked bounds the actors of a job, their restarts, and the nodes that are told apart.
	maxTracked = 100_000
	// supervisorName begins that of the actor by which Ray runs a submitted job.
	supervisorName = "_ray_internal_job_actor_"

	stateDead, stateRestarting = "DEAD", "RESTARTING"
)

// life is all that the lines say of an actor or a node.
type life struct {
	stateLine
	restarts int
}

// restart is known by its time, so one that was sent twice is counted once.
type restart struct {
	of   *life
	time int64
}

// lives merges a stream's lines, and returns the failed first. Only the first MaxListed have their causes.
func (r *Reader) lives(ctx context.Context, stream string) ([]*life, error) {
	byID, restarts := map[string]*life{}, map[restart]bool{}
	gaps, err := store.Values(ctx, r.view, stream, func(line stateLine) {
		if byID[line.ID] == nil && len(byID) < maxTracked {
			byID[line.ID] = &life{stateLine: stateLine{ID: line.ID}}
		}
		l := byID[line.ID]
		if l == nil {
			r.note("There are too many actors or nodes to sum up, so only the first are counted.")
			return
		}
		l.Class, l.Name = cmp.Or(l.Class, line.Class), cmp.Or(l.Name, line.Name)
		l.Session = cmp.Or(l.Session, line.Session)
		if at := (restart{l, line.Time}); line.State == stateRestarting && !restarts[at] && len(restarts) < maxTracked {
			restarts[at], l.restarts = true, l.restarts+1
		}
		if l.isOutdatedBy(&line) {
			l.State, l.Time, l.Failed = line.State, line.Time, line.Failed
		}
	})
	r.noteGaps(gaps)
	lives := slices.SortedFunc(maps.Values(byID), func(a, b *life) int {
		return cmp.Or(trueFirst(a.Failed, b.Failed), cmp.Compare(a.Time, b.Time), cmp.Compare(a.ID, b.ID))
	})
	if err != nil || len(lives) == 0 || !lives[0].Failed {
		return lives, err
	}
	for _, unlisted := range lives[min(len(lives), history.MaxListed):] {
		delete(byID, unlisted.ID)
	}
	_, err = store.Values(ctx, r.view, stream, func(line stateLine) {
		if l := byID[line.ID]; l != nil && line.Failed && line.Time == l.Time {
			l.Cause = max(l.Cause, line.Cause)
		}
	})
	return lives, err
}

// isOutdatedBy picks the latest state, except that death is final. Ray may report that twice.
func (l *life) isOutdatedBy(line *stateLine) bool {
	switch dies, dead := line.State == stateDead, l.State == stateDead; {
	case dies && dead:
		return replacesEnd(line.Time, line.Failed, l.Time, l.Failed)
	case dies || dead:
		return dies
	}
	return cmp.Or(cmp.Compare(line.Time, l.Time), cmp.Compare(l.State, line.State)) > 0
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func (l *life) stateIf(over bool) string {
	if over && l.State != stateDead {
		return history.StateCutOff
	}
	return l.State
}

func (r *Reader) sumActors(ctx context.Context, summary *history.Tasks) error {
	for _, job := range slices.Sorted(maps.Keys(r.jobs)) {
		lives, err := r.lives(ctx, actorStreams+job)
		if err != nil {
			return err
		}
		for _, l := range lives {
			if !strings.HasPrefix(l.Name, supervisorName) {
				summary.ActorCount++
				summary.Actors = append(summary.Actors, history.Actor{
					ID: l.ID, Class: cmp.Or(l.Class, unnamed), Name: l.Name, Restarts: l.restarts,
					State: l.stateIf(r.closed || sessionOf(job) < r.session), Failed: l.Failed, Cause: l.Cause,
				})
			}
		}
		slices.SortStableFunc(summary.Actors, func(a, b history.Actor) int { return trueFirst(a.Failed, b.Failed) })
		summary.Actors = summary.Actors[:min(len(summary.Actors), history.MaxListed)]
	}
	return nil
}

// sumNodes leaves out those of a shared cluster, which are not the job's.
func (r *Reader) sumNodes(ctx context.Context, summary *history.Tasks) error {
	if r.attempt.Shared {
		return nil
	}
	lives, err := r.lives(ctx, nodeStream)
	for _, l := range lives[:min(len(lives), history.MaxListed)] {
		state := l.stateIf(r.closed || l.Session < r.session)
		summary.Nodes = append(summary.Nodes, history.Node{ID: l.ID, Pod: l.Name, State: state, Cause: l.Cause})
	}
	return err
}
