package plugin

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// So much of each list fits on one screen.
const (
	maxRows     = 8
	maxEvents   = 4
	maxLines    = 6
	detailWidth = 160
)

var healthColours = map[view.Health]colour{
	view.Healthy: green, view.Done: green, view.Busy: yellow, view.Stuck: red, view.Failed: red,
}

// screen builds the text of status.
type screen struct {
	strings.Builder
	palette
	// maxRows is the most that a table shows.
	maxRows int
}

func (a *app) printStatus(i *view.Inspection) error {
	s := &screen{palette: paletteFor(a.out), maxRows: maxRows}
	s.title(i.Object)
	diagnosis := i.Diagnose(time.Now())
	if ref := view.RefOf(i.Object); diagnosis.Suspended {
		diagnosis.Advice = "`" + a.hint(ref.Namespace, "resume", ref.String()) + "` starts it again."
	}
	s.field("Cause", diagnosis.Cause)
	s.field("Earlier", diagnosis.Earlier)
	s.field("Try", diagnosis.Advice)

	switch object := i.Object.(type) {
	case *rayv1.RayJob:
		s.job(object)
		s.pods(i.Submitters)
	case *rayv1.RayService:
		s.applications(&object.Status)
	case *rayv1.RayCronJob:
		s.field("Schedule", object.Spec.Schedule)
		next, text := view.NextRun(object)
		if next != nil {
			text += ", " + until(next)
		}
		s.field("Next run", text)
		s.table(allRows(i.Jobs, objectRows), "JOB", "STATUS", "DURATION", "AGE", "CAUSE")
	case *v1alpha1.RayClusterPool:
		s.pool(object, i)
	}
	for _, cluster := range i.Clusters {
		if cluster.UID != i.Object.GetUID() {
			s.WriteString("\n")
			s.title(cluster.RayCluster)
		}
		s.cluster(cluster)
	}
	s.warnings(i.Warnings())
	_, err := io.WriteString(a.out, s.String())
	return err
}

func (s *screen) title(object client.Object) {
	summary := view.Summarize(object)
	state := summary.State
	if summary.Health == view.Stuck {
		state += " (stuck)"
	}
	facts := []string{age(&metav1.Time{Time: summary.Created}) + " old"}
	if held := summary.Resources; !held.CPU.IsZero() || !held.Memory.IsZero() || !held.GPU.IsZero() {
		facts = append(facts, held.CPU.String()+" CPUs", held.Memory.String(), held.GPU.String()+" GPUs")
	}
	name, state := s.paint(bold, summary.String()), s.paint(healthColours[summary.Health], plain(state))
	fmt.Fprintf(s, "%s  %s  %s\n", name, state, strings.Join(facts, ", "))
}

// field prints a label and its text, with further lines under the first, unless the text is empty.
func (s *screen) field(label, text string) {
	const indent = 10
	if text = strings.TrimSpace(plain(text)); text != "" {
		heading := s.paint(bold, fmt.Sprintf("%-*s", indent-1, label+":"))
		fmt.Fprintln(s, heading, strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", indent)))
	}
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	if cut := len(lines) - maxLines; cut > 0 {
		lines = append([]string{fmt.Sprintf("(the last %d of %d lines)", maxLines, len(lines))}, lines[cut:]...)
	}
	for n, line := range lines {
		lines[n] = clip(line, detailWidth+len(ellipsis))
	}
	return strings.Join(lines, "\n")
}

// table prints rows of get. The first column is their NAME under another heading.
func (s *screen) table(rows []row, heading string, columns ...string) {
	if len(rows) == 0 {
		return
	}
	columns = slices.DeleteFunc(columns, func(column string) bool {
		return !slices.ContainsFunc(rows, func(r row) bool { return r.cell(column) != "" })
	})
	table := tabwriter.NewWriter(s, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n  %s\t%s\n", heading, strings.Join(columns, "\t"))
	for _, r := range rows[:min(len(rows), s.maxRows)] {
		cells := []string{oneLine(r.cell("NAME"))}
		for _, column := range columns {
			cells = append(cells, clip(oneLine(r.cell(column)), detailWidth))
		}
		fmt.Fprintf(table, "  %s\n", strings.Join(cells, "\t"))
	}
	_ = table.Flush() // A Builder does not fail.
	if len(rows) > s.maxRows {
		fmt.Fprintf(s, "  and %d more\n", len(rows)-s.maxRows)
	}
}

func (s *screen) job(job *rayv1.RayJob) {
	status := &job.Status
	s.field("Command", clip(oneLine(job.Spec.Entrypoint), detailWidth))
	s.field("Pool", job.Spec.Pool())
	s.field("Sweep", job.Labels[rayv1.LabelSweep])
	s.field("With", clip(oneLine(view.Parameters(job)), detailWidth))
	s.field("By", oneLine(job.Annotations[rayv1.AnnotationSubmittedBy]))
	if status.JobStatus != "" {
		s.field("In Ray", fmt.Sprintf("%s is %s, after %s", status.JobID, status.JobStatus, cmp.Or(runTime(job), "0s")))
	}
	if status.Result() == rayv1.ResultFailed {
		_, detail, _ := strings.Cut(strings.TrimSpace(status.Message), "\n")
		s.field("Detail", lastLines(detail))
	}
	var rows []row
	for _, attempt := range status.Attempts {
		if attempt.RayClusterName != status.RayClusterName {
			rows = append(rows, row{cells: map[string]string{
				"NAME": count(attempt.Number), "REASON": attempt.Reason, "ENDED": age(attempt.EndTime),
				"MESSAGE": raystatus.Headline(view.AttemptMessage(&attempt)),
			}})
		}
	}
	s.table(rows, "EARLIER ATTEMPT", "REASON", "ENDED", "MESSAGE")
}

func (s *screen) pool(pool *v1alpha1.RayClusterPool, i *view.Inspection) {
	s.field("Clusters", view.PoolCounts(pool))
	s.table(allRows(i.PoolClusters, objectRows), "CLUSTER", "STATUS", "CLAIMED BY", "CPUS", "GPUS", "MEMORY", "AGE")
	queue := allRows(i.Jobs, objectRows)
	for n, r := range queue {
		marks := r.object.GetAnnotations()
		r.cells["PLACE"], r.cells["PRIORITY"] = count(n+1), marks[rayv1.AnnotationPriority]
		r.cells["SUBMITTED BY"] = marks[rayv1.AnnotationSubmittedBy]
	}
	s.table(queue, "WAITING JOB", "PLACE", "PRIORITY", "SUBMITTED BY", "AGE")
}

func (s *screen) applications(status *rayv1.RayServiceStatuses) {
	var rows []row
	var detail string
	for _, member := range []rayv1.RayServiceStatus{status.ActiveServiceStatus, status.PendingServiceStatus} {
		for _, name := range slices.Sorted(maps.Keys(member.Applications)) {
			application := member.Applications[name]
			cells := map[string]string{"NAME": name, "STATUS": application.Status, "CLUSTER": member.RayClusterName}
			if share := member.TrafficRoutedPercent; share != nil {
				cells["TRAFFIC"] = count(*share) + "%"
			}
			rows = append(rows, row{cells: cells})
			if application.Status != ray.AppRunning {
				detail = cmp.Or(detail, view.WhyNotRunning(application))
			}
		}
	}
	s.field("Detail", lastLines(detail))
	s.table(rows, "APPLICATION", "STATUS", "CLUSTER", "TRAFFIC")
}

func (s *screen) cluster(cluster view.InspectedCluster) {
	status := &cluster.Status
	upToDate := meta.FindStatusCondition(status.Conditions, rayv1.ConditionUpToDate)
	if upToDate != nil && upToDate.Status == metav1.ConditionFalse {
		s.field("Outdated", upToDate.Message)
	}
	if status.Idle != nil {
		s.field("Idle", "it is shut down in "+duration.HumanDuration(max(0, time.Until(status.Idle.ShutdownTime.Time))))
	}
	for _, warning := range status.Warnings[:min(len(status.Warnings), maxEvents)] {
		s.field("Warning", warning)
	}
	s.table(groupRows(cluster.RayCluster), "GROUP", "REPLICAS", "CPUS", "GPUS", "MEMORY", "IMAGE")
	s.pods(cluster.Pods)
}

// pods puts the head first, and then those with a cause, and those that are not ready.
func (s *screen) pods(pods []*corev1.Pod) {
	rows := allRows(pods, podRows)
	rank := func(r row) int {
		isHead, hasCause := r.cell("TYPE") == rayv1.NodeTypeHead, r.cell("CAUSE") != ""
		return slices.Index([]bool{isHead, hasCause, r.cell("STATUS") != "Ready", true}, true)
	}
	slices.SortStableFunc(rows, func(a, b row) int { return rank(a) - rank(b) })
	s.table(rows, "POD", "STATUS", "RESTARTS", "AGE", "HOST")
}

func (s *screen) warnings(events []corev1.Event) {
	var rows []row
	for _, event := range events[:min(len(events), maxEvents)] {
		rows = append(rows, row{cells: map[string]string{
			"NAME": event.Reason, "AGE": age(&metav1.Time{Time: ops.EventTime(&event)}), "MESSAGE": event.Message,
		}})
	}
	s.table(rows, "WARNING", "AGE", "MESSAGE")
}
