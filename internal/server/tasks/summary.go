package tasks

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/remora-ray/remora/internal/model/history"
)

const (
	microsPerSecond = 1e6

	noteUntimed = "Some finished tasks have no time: their workers ended before they had reported the start."
	noteNone    = "No tasks were recorded. Ray pushes them from version 2.52, from pods that were made while " +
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
	r.note(r.view.Gaps(lossStream)...)
	switch {
	case r.view.Trimmed || r.view.Damaged:
		r.note(noteGaps)
	case r.session == "":
		r.note(noteNone)
	}
	summary.Notes = r.notes
	return summary, nil
}

// functionSum is a history.Function in the making.
type functionSum struct {
	history.Function
	timed int
	// micros is a whole number, so that the order of adding does not change it.
	micros float64
}

func (r *Reader) sumTasks(ctx context.Context, summary *history.Tasks, now time.Time) error {
	f, sums, plot, failed := r.newFold(now), map[string]*functionSum{}, &timeline{}, &failures{}
	err := r.eachPass(ctx, f, func(tasks map[uint64]task) error {
		for key, t := range tasks {
			name := f.nameOf(t)
			if sums[name] == nil {
				sums[name] = &functionSum{Function: history.Function{Name: name}}
			}
			sums[name].add(t, f.jobs[t.job].over)
			count(&summary.Total, t, f.jobs[t.job].over)
			plot.add(t, f.endOf(t))
			failed.add(key, t)
			if t.ran == 0 && t.ended != 0 && !t.failed && f.jobs[t.job].over {
				r.note(noteUntimed)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, sum := range sums {
		sum.TotalSeconds = sum.micros / microsPerSecond
		sum.MeanSeconds = sum.TotalSeconds / float64(max(1, sum.timed))
		summary.Functions = append(summary.Functions, sum.Function)
	}
	slices.SortFunc(summary.Functions, func(a, b history.Function) int {
		return cmp.Or(cmp.Compare(b.Sum(), a.Sum()), cmp.Compare(a.Name, b.Name))
	})
	summary.Timeline = plot.result()

	explained, err := r.explain(ctx, f, failed)
	for _, t := range *failed {
		line := explained[t.key]
		summary.Failures = append(summary.Failures, history.Failure{
			Function: f.nameOf(t.task), Task: line.ID, Try: line.Try, Time: time.UnixMicro(t.ended).UTC(),
			Type: line.ErrorType, Exception: line.Error,
		})
	}
	slices.SortFunc(summary.Failures, func(a, b history.Failure) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Task, b.Task), cmp.Compare(a.Try, b.Try))
	})
	return err
}

func (s *functionSum) add(t task, jobOver bool) {
	count(&s.Counts, t, jobOver)
	if t.ran != 0 && t.ended != 0 {
		micros := float64(max(0, t.ended-t.ran))
		s.timed, s.micros, s.MaxSeconds = s.timed+1, s.micros+micros, max(s.MaxSeconds, micros/microsPerSecond)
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
