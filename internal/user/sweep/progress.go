package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// Counts sorts a sweep's settings by their latest jobs.
type Counts struct {
	Waiting int `json:"waiting"`
	// Running includes the jobs whose clusters are starting.
	Running   int `json:"running"`
	Succeeded int `json:"succeeded"`
	// Failed includes the jobs that the operator finds invalid.
	Failed  int `json:"failed"`
	Stopped int `json:"stopped"`
	Missing int `json:"missing"`
}

// Count says how far the sweep has come.
func (s *Sweep) Count() Counts {
	latest := s.Latest()
	counts := Counts{Missing: s.Size() - len(latest)}
	for _, job := range latest {
		switch result := job.Status.Result(); {
		case result == rayv1.ResultSucceeded:
			counts.Succeeded++
		case result == rayv1.ResultStopped:
			counts.Stopped++
		case Ended(job):
			counts.Failed++
		case waiting(job):
			counts.Waiting++
		default:
			counts.Running++
		}
	}
	return counts
}

// String is as in "3 succeeded, 1 failed".
func (c Counts) String() string {
	var parts []string
	words := []string{"succeeded", "failed", "stopped", "running", "waiting", "missing"}
	for i, count := range []int{c.Succeeded, c.Failed, c.Stopped, c.Running, c.Waiting, c.Missing} {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", words[i]))
		}
	}
	return strings.Join(parts, ", ")
}

// Await updates the sweep until all its jobs have ended, also those that are added meanwhile. It follows the
// oldest unfinished one, whose cause is that of the whole sweep.
func (s *Sweep) Await(ctx context.Context, c *ops.Client, report ops.Reporter) error {
	unfinished := func(job *rayv1.RayJob) bool { return !Ended(job) }
	for slices.ContainsFunc(s.Jobs, unfinished) {
		for _, job := range s.Jobs {
			if Ended(job) {
				continue
			}
			about := jobReporter{report, s.describe(job)}
			_, err := ops.WaitFor(ctx, c, view.RefOf(job), ops.WaitOptions[*rayv1.RayJob]{Done: Ended, Reporter: about})
			if err != nil && !errors.Is(err, ops.ErrDeleted) && !apierrors.IsNotFound(err) {
				return err
			}
		}
		now, err := Get(ctx, c, s.Namespace, s.Name)
		if err != nil {
			return err
		}
		*s = *now
	}
	return nil
}

// describe names a job with the place of its setting, which a rerun shares with the job that it replaces.
func (s *Sweep) describe(job *rayv1.RayJob) string {
	latest := s.Latest()
	place := slices.IndexFunc(latest, func(other *rayv1.RayJob) bool { return settingKey(other) == settingKey(job) })
	return fmt.Sprintf("%s (%d of %d)", job.Name, place+1, len(latest))
}

// jobReporter says which job the progress is about.
type jobReporter struct {
	ops.Reporter
	job string
}

func (r jobReporter) Progress(doing string) {
	if doing != "" {
		doing = r.job + ": " + doing
	}
	r.Reporter.Progress(doing)
}
