package tasks

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/store"
)

const (
	maxFailuresEach = history.MaxListed / 10
	microsPerSecond = 1e6

	noteNone = "No tasks were recorded. Ray pushes them from version 2.52, from pods that were made while " +
		"history was on, unless they have KubeRay's collector."
)

// Summarize sums up the attempt's tasks, actors and nodes.
func (r *Reader) Summarize(ctx context.Context, now time.Time) (history.Tasks, error) {
	summary := history.Tasks{Attempt: r.attempt.Number}
	err := r.sumTasks(ctx, &summary, now)
	if err == nil {
		err = r.sumActors(ctx, &summary)
	}
	if err == nil {
		err = r.sumNodes(ctx, &summary)
	}
	if err != nil {
		return summary, err
	}
	losses, err := store.Values(ctx, r.view, lossStream, func(struct{}) {})
	r.note(losses...)
	switch pushed := len(r.view.Streams(nodeStream)) > 0 || r.session != ""; {
	case r.view.Trimmed:
		r.note(noteGaps)
	case !pushed:
		r.note(noteNone)
	}
	summary.Notes = r.notes
	return summary, err
}

// functionSum is a history.Function in the making.
type functionSum struct {
	history.Function
	timed int
}

func (r *Reader) sumTasks(ctx context.Context, summary *history.Tasks, now time.Time) error {
	f, sums, plot := r.newFold(now), map[string]*functionSum{}, &timeline{}
	listed, failures := map[int32]int{}, map[uint64]history.Failure{}
	f.onFailure = func(key uint64, t task, line *taskLine) {
		if listed[t.function] < maxFailuresEach && len(summary.Failures)+len(failures) < history.MaxListed {
			listed[t.function]++
			failures[key] = history.Failure{
				Task: line.ID, Try: line.Try, Time: time.UnixMicro(line.Ended).UTC(),
				Type: line.ErrorType, Exception: line.Error,
			}
		}
	}
	err := r.eachPass(ctx, f, func(tasks map[uint64]task) error {
		for key, t := range tasks {
			name := f.nameOf(t)
			if sums[name] == nil {
				sums[name] = &functionSum{Function: history.Function{Name: name}}
			}
			sums[name].add(t, f.jobs[t.job].over)
			count(&summary.Total, t, f.jobs[t.job].over)
			plot.add(t, f.endOf(t))
			if failure, isListed := failures[key]; isListed {
				failure.Function = name
				summary.Failures = append(summary.Failures, failure)
			}
		}
		clear(failures)
		return nil
	})
	for _, sum := range sums {
		sum.MeanSeconds = sum.TotalSeconds / float64(max(1, sum.timed))
		summary.Functions = append(summary.Functions, sum.Function)
	}
	slices.SortFunc(summary.Functions, func(a, b history.Function) int {
		return cmp.Or(cmp.Compare(b.Sum(), a.Sum()), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(summary.Failures, func(a, b history.Failure) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Task, b.Task))
	})
	summary.Timeline = plot.result()
	return err
}

func (s *functionSum) add(t task, jobOver bool) {
	count(&s.Counts, t, jobOver)
	if t.ran != 0 && t.ended != 0 {
		seconds := float64(max(0, t.ended-t.ran)) / microsPerSecond
		s.timed, s.TotalSeconds, s.MaxSeconds = s.timed+1, s.TotalSeconds+seconds, max(s.MaxSeconds, seconds)
	}
}

func count(counts *history.Counts, t task, jobOver bool) {
	switch {
	case t.failed:
		counts.Failed++
	case t.ended != 0:
		counts.Finished++
	case jobOver:
		counts.CutOff++
	default:
		counts.Unfinished++
	}
}
