package console

import (
	"context"
	"net/http"
	"strings"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

func (d *detail) describeJob(job *rayv1.RayJob, used Snapshot) {
	status := &job.Status
	d.Conditions, d.Attempts = status.Conditions, timelineOf(job, d.Row.status)
	cluster := fact{Label: "Cluster"}
	if status.RayClusterName != "" {
		cluster.Link = new(clusterRef(job.Namespace, status.RayClusterName))
	}
	switch own := used.single(); {
	case used.notFound():
		cluster.Link, cluster.Text, d.Row.resources = nil, "None now", resources{}
	case own != nil && !job.Spec.SelectsCluster(): // It may have outlived the job.
		d.Row.resources = rowOf(own).resources
	}
	d.addFacts(
		fact{Label: "Ended", Time: status.EndTime},
		cluster,
		poolFact(job.Namespace, job.Spec.Pool()),
		fact{Label: "Submitted by", Text: d.Row.SubmittedBy},
		fact{Label: "Sweep", Text: job.Labels[rayv1.LabelSweep]},
		fact{Label: "ID in Ray", Text: status.JobID},
		fact{Label: "Submission", Text: string(job.Spec.Mode())},
		fact{Label: "Command", Text: job.Spec.Entrypoint, Code: true},
		fact{Label: "Parameters", Text: view.Parameters(job), Code: true},
	)
}

// sendLog sends a job's log as binary messages, and as JSON what it lacks and at last how it ended.
func (c *Console) sendLog(ctx context.Context, r *http.Request, socket *websocket.Conn) error {
	job, err := refFromPath(r)
	if err == nil {
		err = c.readLogs(ctx, job.Namespace, job.Name, func(ctx context.Context) error {
			out := &logSocket{ctx: ctx, socket: socket}
			options := ops.LogOptions{Note: out.note, Missing: out.missing}
			_, err := c.follower(ctx, job).FollowJob(ctx, job, out, options)
			return err
		})
	}
	return wsjson.Write(ctx, socket, map[string]string{"problem": explain(err)})
}

type logSocket struct {
	ctx     context.Context
	socket  *websocket.Conn
	midLine bool
}

func (l *logSocket) Write(text []byte) (int, error) {
	if len(text) > 0 {
		l.midLine = text[len(text)-1] != '\n'
	}
	return len(text), l.socket.Write(l.ctx, websocket.MessageBinary, text)
}

// missing also tells the page, as a note among many lines is easily overlooked.
func (l *logSocket) missing(text string) {
	l.note(text)
	_ = wsjson.Write(l.ctx, l.socket, map[string]string{"missing": text})
}

// note puts a note on a line of its own. If that fails, so does the next write.
func (l *logSocket) note(text string) {
	line := noteLine(text)
	if l.midLine {
		line = "\n" + line
	}
	_, _ = l.Write([]byte(line))
}

func noteLine(text string) string {
	return "── " + strings.Join(strings.Fields(text), " ") + " ──\n"
}
