package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/past"
	"github.com/remora-ray/remora/internal/user/view"
)

// runKinds are the kinds that have runs.
var runKinds = []view.Kind{view.Job, view.Cluster, view.Service}

// runFlags pick one of a name's runs, and one of its attempts.
type runFlags struct {
	id      string
	attempt int32
}

func (f *runFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.id, "run", "", "The `ID` of a run in history, or its start (default: the newest)")
	cmd.Flags().Int32Var(&f.attempt, "attempt", 0, "Take only the attempt with this `number`, from 1")
}

func (f *runFlags) check(cmd *cobra.Command) error {
	switch {
	case cmd.Flags().Changed("attempt") && f.attempt < 1:
		return usageError(cmd, errors.New("--attempt must be 1 or more"))
	case cmd.Flags().Changed("run") && f.id == "":
		return usageError(cmd, errors.New("--run must be a run's ID, or its start"))
	}
	return nil
}

// A runFunc acts on a run. The query names it, and the attempt that was asked for.
type runFunc func(context.Context, *ops.Client, *history.Run, history.Query) error

// onRun makes a command act on the run that its first argument names.
func (a *app) onRun(cmd *cobra.Command, act runFunc) *cobra.Command {
	var flags runFlags
	flags.addTo(cmd)
	if cmd.Args == nil {
		cmd.Args = argCount(1, 1)
	}
	cmd.ValidArgsFunction = onlyFirst(a.completeRuns)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := flags.check(cmd); err != nil {
			return err
		}
		c, ref, err := a.target(args[0], runKinds...)
		if err != nil {
			return err
		}
		if !strings.Contains(args[0], "/") {
			ref.Kind = ""
		}
		run, err := a.pickRun(cmd.Context(), c, ref, flags.id)
		if err != nil {
			return err
		}
		if flags.attempt > 0 && run.Attempt(flags.attempt) == nil {
			return fmt.Errorf("--attempt: history has no attempt %d of %s", flags.attempt, refOfRun(run))
		}
		query := history.QueryOf(run)
		query.Attempt = flags.attempt
		return act(cmd.Context(), c, run, query)
	}
	return cmd
}

// pickRun returns a name's run whose ID starts with id, or without one its newest.
func (a *app) pickRun(ctx context.Context, c *ops.Client, ref view.Ref, id string) (*history.Run, error) {
	filter := ops.NewestOf(ref)
	filter.ID = id
	found, err := c.History.Runs(ctx, filter)
	switch runs := found.Runs; {
	case err != nil:
		return nil, err
	case len(runs) == 0 && id != "":
		return nil, fmt.Errorf("--run: %s has no run %q. See: %s",
			asTyped(ref), id, a.hint(ref.Namespace, "history", asTyped(ref)))
	case len(runs) == 0:
		return nil, fmt.Errorf("history has no run of %s in the namespace %s", asTyped(ref), ref.Namespace)
	case len(runs) > 1 && id != "":
		return nil, fmt.Errorf("--run: %q fits several runs, such as %s and %s", id, runs[0].ID, runs[1].ID)
	case len(runs) > 1:
		a.Say("This is the run %s of %s, started %s ago.",
			shortID(runs[0].ID), refOfRun(&runs[0]), ageOf(runs[0].Created))
		a.sayOtherRuns(ref)
	}
	return &found.Runs[0], nil
}

func (a *app) sayOtherRuns(ref view.Ref) {
	a.Say("The name has older runs. Pick one with --run ID, from: %s", a.hint(ref.Namespace, "history", asTyped(ref)))
}

// asTyped returns TYPE/NAME, or for a ref without a kind NAME.
func asTyped(ref view.Ref) string { return strings.TrimPrefix(ref.String(), "/") }

func refOfRun(run *history.Run) view.Ref {
	return view.Ref{Kind: view.Kind(run.Kind), Namespace: run.Namespace, Name: run.Name}
}

func shortID(id types.UID) string { return string(id[:min(len(id), 8)]) }

func ageOf(since time.Time) string { return age(&metav1.Time{Time: since}) }

// lasted returns how long something took, or has taken so far. It is empty if that is not known.
func lasted(start, end time.Time, result history.Result) string {
	if result == history.Running {
		end = time.Now()
	}
	if start.IsZero() || end.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(0, end.Sub(start)))
}

func (a *app) completeRuns(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var words []string
	if c, err := a.client(); err == nil {
		namespace, _ := a.namespace()
		filter := history.Filter{Namespace: namespace, Limit: history.MaxListed}
		found, _ := past.Within(cmd.Context(), completionTimeout, c.History.Runs, filter)
		for _, run := range found.Runs {
			words = append(words, oneLine(run.Name))
		}
	}
	return completions(words, typed)
}
