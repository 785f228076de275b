package archive

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/server/tasks"
)

// smallFold is the size of task lines that are merged in some tens of milliseconds, and so need no summary.
const smallFold = 1 << 20

const noteUnseenEnd = "The last events may be missing: the cluster went while history was not being recorded."

// summary is what is stored so that a run of many tasks opens at once.
type summary struct {
	Version tasks.Version `json:"version"`
	Tasks   history.Tasks `json:"tasks"`
}

// Tasks sums up one attempt, or with 0 each.
func (r *Run) Tasks(ctx context.Context, number int32) ([]history.Tasks, error) {
	all := []history.Tasks{}
	err := r.eachAttempt(ctx, number, func(a *attempt) error {
		summed, err := a.tasks(ctx)
		pods, podsErr := a.pods(ctx)
		for _, pod := range pods {
			if pod.Head && pod.Ended.IsZero() && !a.grows && !slices.Contains(summed.Notes, noteUnseenEnd) {
				summed.Notes = append(summed.Notes, noteUnseenEnd)
			}
		}
		all = append(all, summed)
		return errors.Join(err, podsErr)
	})
	return all, err
}

func (a *attempt) summaryName() string {
	if a.Shared {
		return fmt.Sprintf("tasks-%.8x", sha256.Sum256([]byte(a.JobID)))
	}
	return "tasks"
}

func (a *attempt) tasks(ctx context.Context) (history.Tasks, error) {
	reader, err := tasks.NewReader(ctx, a.view, a.Attempt, !a.grows)
	if err != nil {
		return history.Tasks{}, err
	}
	if stored, found, err := a.storedTasks(ctx, reader); found || err != nil {
		return stored, err
	}
	if reader.Size() < smallFold {
		return reader.Summarize(ctx, time.Now())
	}
	if err := a.archive.largeFold.Acquire(ctx, 1); err != nil {
		return history.Tasks{}, err
	}
	defer a.archive.largeFold.Release(1)
	if stored, found, err := a.storedTasks(ctx, reader); found || err != nil { // Made by the one before.
		return stored, err
	}
	summed, err := reader.Summarize(ctx, time.Now())
	if err == nil {
		_ = a.view.PutSummary(ctx, a.summaryName(), summary{reader.Version(), summed}) // It only saves time.
	}
	return summed, err
}

func (a *attempt) storedTasks(ctx context.Context, reader *tasks.Reader) (_ history.Tasks, found bool, _ error) {
	var stored summary
	err := a.view.Summary(ctx, a.summaryName(), &stored)
	if errors.Is(err, store.ErrNotFound) {
		return history.Tasks{}, false, nil
	}
	stored.Tasks.Attempt = a.Number
	return stored.Tasks, err == nil && stored.Version.Covers(reader.Version()), err
}

// Prepare sums up the tasks of a run's last attempts that have ended, before anyone asks.
func (a *Archive) Prepare(ctx context.Context, tenant store.Tenant, id types.UID) {
	const lastAttempts = 3
	run, err := a.Open(ctx, tenant, id)
	if err != nil {
		return // It has no document, or the store is down. Its first reader then waits.
	}
	for _, ended := range run.Attempts[max(0, len(run.Attempts)-lastAttempts):] {
		if ended.Ended.IsZero() || ended.Record == "" {
			continue
		}
		if _, err := run.Tasks(ctx, ended.Number); err != nil && ctx.Err() == nil && a.store.Healthy() {
			slog.Warn("Cannot sum up a run's tasks", "namespace", run.Namespace, "name", run.Name, "error", err)
		}
	}
}

// Trace writes the tasks of one attempt, or with 0 of all, in the Trace Event Format.
func (r *Run) Trace(ctx context.Context, number int32, out io.Writer) error {
	if number != 0 && r.Attempt(number) == nil {
		return NotFound("%s has no attempt %d", r.Name, number)
	}
	trace := tasks.NewTrace(out)
	err := r.eachAttempt(ctx, number, func(a *attempt) error {
		reader, err := tasks.NewReader(ctx, a.view, a.Attempt, !a.grows)
		if err != nil {
			return err
		}
		if reader.Size() >= smallFold {
			if err := r.archive.largeTraces.Acquire(ctx, 1); err != nil {
				return err
			}
			defer r.archive.largeTraces.Release(1)
		}
		return trace.Add(ctx, reader, time.Now())
	})
	if err != nil {
		return err
	}
	return trace.Close()
}
