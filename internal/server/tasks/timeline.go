package tasks

import (
	"math"
	"time"

	"github.com/remora-ray/remora/internal/model/history"
)

const (
	maxSteps = 240
	// firstStep doubles to whole seconds.
	firstStep = 125_000
)

// timeline is a histogram whose steps double as its span grows.
type timeline struct {
	step int64
	// first is the number of its first step since 1970.
	first int64
	steps []timeStep
}

type timeStep struct {
	// busy is the time that tasks ran in it.
	busy             float64
	finished, failed int
}

// add takes a task that stopped running at end.
func (l *timeline) add(t task, end int64) {
	if t.ran == 0 && t.ended == 0 {
		return
	}
	start := t.ran
	if start == 0 {
		start = end
	}
	l.cover(start, end)
	for i := start / l.step; i <= end/l.step; i++ {
		l.steps[i-l.first].busy += float64(min(end, (i+1)*l.step) - max(start, i*l.step))
	}
	if last := &l.steps[end/l.step-l.first]; t.failed {
		last.failed++
	} else if t.ended != 0 {
		last.finished++
	}
}

func (l *timeline) cover(start, end int64) {
	step := max(l.step, firstStep)
	if l.steps != nil {
		from, to := l.first*l.step, (l.first+int64(len(l.steps)))*l.step-1
		if start >= from && end <= to {
			return
		}
		start, end = min(start, from), max(end, to)
	}
	for end/step-start/step >= maxSteps {
		step *= 2
	}
	wider := timeline{step, start / step, make([]timeStep, end/step-start/step+1)}
	for i, old := range l.steps {
		into := &wider.steps[(l.first+int64(i))*l.step/step-wider.first]
		*into = timeStep{into.busy + old.busy, into.finished + old.finished, into.failed + old.failed}
	}
	*l = wider
}

func (l *timeline) result() (plot history.Timeline) {
	if l.steps == nil {
		return plot
	}
	plot.Start, plot.StepSeconds = time.UnixMicro(l.first*l.step).UTC(), float64(l.step)/microsPerSecond
	for _, step := range l.steps {
		plot.Running = append(plot.Running, math.Round(1000*step.busy/float64(l.step))/1000)
		plot.Finished, plot.Failed = append(plot.Finished, step.finished), append(plot.Failed, step.failed)
	}
	return plot
}
