package plugin

import (
	"context"
	"encoding/json"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/sweep"
	"github.com/remora-ray/remora/internal/user/view"
)

// jobReport is a job as -o json prints it. Scripts count on it, as docs/reference/kubectl-ray.md describes it.
type jobReport struct {
	Name        string         `json:"name"`
	Namespace   string         `json:"namespace"`
	Status      string         `json:"status"`
	Ended       bool           `json:"ended"`
	ExitCode    *int32         `json:"exitCode,omitempty"`
	Cause       string         `json:"cause,omitempty"`
	Seconds     *float64       `json:"seconds,omitempty"`
	SubmittedBy string         `json:"submittedBy,omitempty"`
	Parameters  sweep.Setting  `json:"parameters,omitempty"`
	Metrics     map[string]any `json:"metrics,omitempty"`
}

func reportJob(job *rayv1.RayJob) jobReport {
	summary := view.Summarize(job)
	report := jobReport{
		Name: job.Name, Namespace: job.Namespace, Status: summary.State, Ended: sweep.Ended(job), Cause: summary.Cause,
		SubmittedBy: job.Annotations[rayv1.AnnotationSubmittedBy], Parameters: sweep.SettingOf(job),
	}
	if result := job.Status.Result(); result != rayv1.ResultNone {
		report.Status = string(result) // Also while the job is being deleted.
	}
	if attempts := job.Status.Attempts; report.Ended && len(attempts) > 0 {
		report.ExitCode = attempts[len(attempts)-1].ExitCode
	}
	if ran, started := ranFor(job); started {
		report.Seconds = new(ran.Seconds())
	}
	return report
}

// reportRun is for a job that is gone.
func reportRun(run *history.Run) jobReport {
	report := jobReport{
		Name: run.Name, Namespace: run.Namespace, Status: string(run.Result), Ended: true, Cause: run.Cause,
		SubmittedBy: run.SubmittedBy,
	}
	switch run.Result {
	case history.Running:
		report.Status = string(history.Unknown)
	case history.Suspended:
		report.Status = string(history.Deleted)
	}
	if len(run.Attempts) > 0 {
		report.ExitCode = run.Attempts[len(run.Attempts)-1].ExitCode
	}
	return report
}

// submitFormatFlag is -o for the commands whose --output is a folder.
func submitFormatFlag(cmd *cobra.Command, f *format) {
	f.allowed = []string{"json"}
	cmd.Flags().VarP(f, "format", "o", "Print only `json` on standard output")
}

// printJob is for a dry run.
func (a *app) printJob(job *rayv1.RayJob, format string) error {
	if format != "json" {
		return a.printYAML(job)
	}
	manifest, err := view.YAML(job)
	if err == nil {
		manifest, err = yaml.YAMLToJSON(manifest)
	}
	if err != nil {
		return err
	}
	return a.printJSON(json.RawMessage(manifest))
}

// forJSON returns an app that keeps standard output for a job's report, and prints the log among the messages.
func (a *app) forJSON() *app {
	changed := *a
	changed.out, changed.reports = a.file, a
	return &changed
}

// printReport does nothing without -o json. For a job that has not ended it reads the newest state, even after Ctrl-C.
func (a *app) printReport(ctx context.Context, c *ops.Client, job *rayv1.RayJob) error {
	if a.reports == nil {
		return nil
	}
	report := reportJob(job)
	if !report.Ended {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		report.Status = string(history.Unknown)
		if now, err := ops.GetAs[*rayv1.RayJob](ctx, c, view.RefOf(job)); err == nil {
			report = reportJob(now)
		}
	}
	return a.reports.printJSON(report)
}
