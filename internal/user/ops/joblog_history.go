package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raylog"
	"github.com/remora-ray/remora/internal/shared/sleep"
	"github.com/remora-ray/remora/internal/user/past"
	"github.com/remora-ray/remora/internal/user/view"
)

const (
	// HistoryTimeout bounds the wait for history where a command can do without it.
	HistoryTimeout = 5 * time.Second
	// HistoryLag is how long history is given to catch up with a job's end.
	HistoryLag = 10 * time.Second
	// historyPause is how long a server that has failed is left alone, so that not every attempt waits for it.
	historyPause = time.Minute
)

var (
	errNotRecorded  = view.Refuse("history has none of it")
	errStillGrowing = view.Refuse("history has not recorded its end yet")
)

// historySource is the run that a jobLog reads in history.
type historySource struct {
	query   history.Query
	timeout time.Duration
	// only says that the RayJob is gone, and with it every other source.
	only bool

	failure  error
	failedAt time.Time
}

// RunLog is JobLog for a job that only history has. The run must come from a Detail.
func (c *Client) RunLog(ctx context.Context, run *history.Run, out io.Writer, options LogOptions) error {
	source := historySource{query: history.QueryOf(run), timeout: Timeouts.Request, only: true}
	l := &jobLog{Client: c, LogOptions: options, out: out, history: source}
	if len(run.Attempts) == 0 {
		l.note("It left no log.")
		return nil
	}
	last := run.Attempts[len(run.Attempts)-1].Number
	if options.Attempt == 0 && last > 1 {
		return l.writeAttemptsOf(ctx, run, last+1)
	}
	if attempt := run.Attempt(cmp.Or(options.Attempt, last)); attempt != nil {
		return l.writeRecorded(ctx, attempt)
	}
	return view.Refuse("history has no attempt %d of %s; its latest is %d", options.Attempt, run.Name, last)
}

// askHistory makes a call about one attempt, or with 0 about all.
func askHistory[T any](
	ctx context.Context, source *historySource, call func(context.Context, history.Query) (T, error), attempt int32,
) (value T, err error) {
	if source.failure != nil && time.Since(source.failedAt) < historyPause {
		return value, source.failure
	}
	query := source.query
	query.Attempt, source.failure = attempt, nil
	value, err = past.Within(ctx, source.timeout, call, query)
	source.remember(err)
	return value, err
}

// remember keeps an error that says that the server, and not the query, is at fault.
func (s *historySource) remember(err error) {
	if err != nil && isTransient(err) && !errors.Is(err, errStillGrowing) {
		s.failure, s.failedAt = err, time.Now()
	}
}

// noteHistoryFailure tells a user who gets less than the whole log that a later try may give more.
func (l *jobLog) noteHistoryFailure() {
	if err := l.history.failure; err != nil && !errors.Is(err, past.ErrNoServer) {
		l.note("History may have the log, but: %v", err)
	}
}

// recordedRun returns the job's run, which is blank if history cannot give it.
func (l *jobLog) recordedRun(ctx context.Context) *history.Run {
	detail, _ := askHistory(ctx, &l.history, l.History.Detail, 0)
	return &detail.Run
}

// recordedLog describes history's copy of an attempt's log. It is blank if there is none.
func (l *jobLog) recordedLog(ctx context.Context, attempt int32) (history.File, error) {
	files, err := askHistory(ctx, &l.history, l.History.Files, attempt)
	for _, file := range files {
		if file.Driver {
			return file, nil
		}
	}
	if apierrors.IsNotFound(err) {
		err = nil
	}
	return history.File{}, err
}

func beatsTail(file history.File, tail string) bool {
	return file.Whole || file.Size > 0 && file.Size >= int64(len(tail))
}

// writeRecordedBefore writes the attempts before this number that the job's status no longer lists.
func (l *jobLog) writeRecordedBefore(ctx context.Context, number int32) error {
	if l.lastAttempt+1 >= number {
		return nil
	}
	return l.writeAttemptsOf(ctx, l.recordedRun(ctx), number)
}

func (l *jobLog) writeAttemptsOf(ctx context.Context, run *history.Run, before int32) error {
	for _, attempt := range run.Attempts {
		if attempt.Number <= l.lastAttempt || attempt.Number >= before {
			continue
		}
		l.skipTo(attempt.Number)
		l.beginAttempt(attempt.Number, attempt.Cluster)
		if err := l.writeRecorded(ctx, &attempt); err != nil {
			return err
		}
	}
	l.skipTo(before)
	return ctx.Err()
}

// writeRecorded writes an attempt that only history knows of.
func (l *jobLog) writeRecorded(ctx context.Context, attempt *history.Attempt) error {
	file, err := l.recordedLog(ctx, attempt.Number)
	if beatsTail(file, attempt.LogTail) {
		var written bool
		if written, err = l.copyRecorded(ctx, attempt.Number, alwaysOver); written {
			return err
		}
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case attempt.LogTail != "":
		return l.writeTail(attempt.Number, attempt.LogTail, cmp.Or(err, view.Refuse("history has no more")))
	case err != nil && l.history.only:
		return fmt.Errorf("read the log of attempt %d: %w", attempt.Number, err)
	}
	l.missing("The log of attempt %d is missing: %v", attempt.Number, cmp.Or(err, errNotRecorded))
	return nil
}

func alwaysOver() bool { return true }

// writeFromHistory writes history's copy of an attempt's log, unless there is a better one. It returns the
// job as it was last read.
func (l *jobLog) writeFromHistory(
	ctx context.Context, job *rayv1.RayJob, attempt rayv1.JobAttempt,
) (_ *rayv1.RayJob, written bool, _ error) {
	file, err := l.recordedLog(ctx, attempt.Number)
	if err != nil {
		return job, false, err
	}
	record, _ := recordOf(job, attempt)
	justRan := record.JobStatus != "" && record.EndTime != nil && time.Since(record.EndTime.Time) < HistoryLag
	switch {
	case file.Whole:
	case !hasSubmitter(job) && (justRan || l.follow && !isOver(job, attempt)): // It is worth waiting for.
	case !beatsTail(file, record.LogTail) || l.submitterHasMore(ctx, job, attempt, file.Size):
		return job, false, nil
	}
	written, err = l.copyRecorded(ctx, attempt.Number, func() bool {
		if !l.follow || isOver(job, attempt) {
			return isOver(job, attempt)
		}
		now, err := l.reread(ctx, job)
		if err != nil || now.UID != job.UID {
			return true
		}
		job = now
		return isOver(job, attempt)
	})
	return job, written, err
}

// copyRecorded writes history's copy of a log. If nothing was written, another source may be tried.
func (l *jobLog) copyRecorded(ctx context.Context, attempt int32, over func() bool) (written bool, _ error) {
	out := &headerWriter{Writer: l.out, writeHeader: func() {
		if !l.history.only {
			l.note("This is history's copy of the log.")
		}
	}}
	reader := l.historyReader(attempt, out, l.Missing)
	err := l.readToEnd(ctx, reader, over)
	switch {
	case err == nil || ctx.Err() != nil:
		return true, ctx.Err()
	case !reader.Begun():
		l.history.remember(err)
		return false, err
	case errors.Is(err, errStillGrowing) || l.follow && !errors.As(err, new(past.WriteError)):
		l.missing("The end of attempt %d's log may be missing: %v", attempt, err)
		return true, nil
	}
	return true, fmt.Errorf("read the log of attempt %d: %w", attempt, err)
}

// finishFromHistory writes the rest of a log that Ray began, and reports whether that made it whole.
func (l *jobLog) finishFromHistory(ctx context.Context, attempt int32, out *raylog.Output) bool {
	if file, _ := l.recordedLog(ctx, attempt); file.Size == 0 {
		return false
	}
	// Past a gap, there is no telling which text Ray has given.
	rest, whole := &struct{ io.Writer }{out.Replay()}, true
	reader := l.historyReader(attempt, rest, func(string) { rest.Writer, whole = io.Discard, false })
	return l.readToEnd(ctx, reader, alwaysOver) == nil && whole
}

func (l *jobLog) historyReader(attempt int32, out io.Writer, gap func(string)) *past.LogReader {
	query := l.history.query
	query.Attempt = attempt
	return &past.LogReader{
		Client: l.History, Query: query, Out: ray.NewlineWriter(out), Gap: gap, Timeout: l.history.timeout,
	}
}

// readToEnd reads until the log ends, or for HistoryLag after the attempt is over. Unless it follows, it
// reads the log of an attempt that runs only once.
func (l *jobLog) readToEnd(ctx context.Context, reader *past.LogReader, over func() bool) error {
	start, lastRunning, warned := time.Now(), time.Now(), false
	for first := true; ; first = false {
		growing, err := reader.Read(ctx)
		switch {
		case err == nil && !growing:
			return nil
		case err == nil || apierrors.IsNotFound(err) && !reader.Begun():
		case !isTransient(err) || errors.As(err, new(past.WriteError)) || first && !reader.Begun():
			return err
		}
		switch ended := over(); {
		case !ended && !l.follow:
			return err
		case !ended || first:
			lastRunning = time.Now()
		case time.Since(lastRunning) > HistoryLag:
			return cmp.Or(err, errStillGrowing)
		}
		if err != nil && !warned && time.Since(start) > HistoryLag {
			warned = true
			l.note("History cannot give the log now, and is tried again: %v", err)
		}
		if err := sleep.For(ctx, retryInterval); err != nil {
			return err
		}
	}
}
