package tasks

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/store"
)

const noteGaps = "Some of Ray's events are no longer stored, so the figures may be too low."

// Reader reads what Ray pushed during one attempt.
type Reader struct {
	view    *store.View
	attempt history.Attempt
	// closed says that the cluster is gone, so that nothing of it runs any more.
	closed bool
	// jobs are the attempt's, by name.
	jobs map[string]job
	// session is the cluster's last. Whatever ran in an earlier one has lost its head.
	session  string
	notes    []string
	passSize int64
}

// job is all that the lines say of one of Ray's jobs.
type job struct {
	// own says that the attempt's submission started it.
	own   bool
	ended int64
}

// NewReader finds the attempt's jobs. On a cluster of its own those are all, and else the ones that its
// submission started.
func NewReader(ctx context.Context, view *store.View, attempt history.Attempt, closed bool) (*Reader, error) {
	r := &Reader{view: view, attempt: attempt, closed: closed, jobs: map[string]job{}, passSize: defaultPassSize}
	for _, stream := range slices.Concat(view.Streams(taskStreams), view.Streams(actorStreams)) {
		_, name, _ := strings.Cut(stream, "/")
		r.jobs[name], r.session = job{}, max(r.session, sessionOf(name)) // Its name begins with its time.
	}
	gaps, err := store.Values(ctx, view, jobStream, func(line jobLine) {
		if known, hasEvents := r.jobs[line.Job]; hasEvents {
			known.own = known.own || line.Submission != "" && line.Submission == attempt.JobID
			if isEarlier(line.Ended, known.ended) {
				known.ended = line.Ended
			}
			r.jobs[line.Job] = known
		}
	})
	if r.noteGaps(gaps); err != nil {
		return nil, err
	}
	maps.DeleteFunc(r.jobs, func(_ string, j job) bool { return attempt.Shared && !j.own })
	// A new head tells of itself before it has any job.
	_, err = store.Values(ctx, view, nodeStream, func(line stateLine) { r.session = max(r.session, line.Session) })
	return r, err
}

func sessionOf(job string) string {
	session, _, _ := strings.Cut(job, "/")
	return session
}

// isOver reports whether a job's open tasks were cut off. Ray sends no last event for those.
func (r *Reader) isOver(name string) bool {
	job := r.jobs[name]
	return r.closed || job.ended != 0 || job.own && !r.attempt.Ended.IsZero() || sessionOf(name) < r.session
}

// endOf returns when a job's open tasks stopped running, as far as that is known, or else now.
func (r *Reader) endOf(name string, now time.Time) int64 {
	lastHeard := r.view.Extent(taskStreams+name).Time * 1000
	switch {
	case r.jobs[name].ended != 0:
		return r.jobs[name].ended
	case !r.isOver(name):
		return now.UnixMicro()
	case r.attempt.Ended.IsZero():
		return lastHeard
	case sessionOf(name) < r.session: // The attempt may have gone on for days with its next head.
		return min(lastHeard, r.attempt.Ended.UnixMicro())
	}
	return r.attempt.Ended.UnixMicro()
}

func (r *Reader) note(notes ...string) {
	for _, note := range notes {
		if !slices.Contains(r.notes, note) {
			r.notes = append(r.notes, note)
		}
	}
}

func (r *Reader) noteGaps(gaps []string) {
	if len(gaps) > 0 {
		r.note(noteGaps)
	}
}

// Version changes whenever a summary would, apart from what retention removes.
type Version struct {
	// Time is that of the newest event, and Positions sums up the streams' ends.
	Time      int64 `json:"time"`
	Positions int64 `json:"positions"`
	// Open counts the jobs that may still run.
	Open int `json:"open"`
}

// Covers reports whether a summary of this version is as good as one of the other.
func (v Version) Covers(other Version) bool {
	return v.Time >= other.Time && v.Positions >= other.Positions && v.Open <= other.Open
}

// Version returns that of the attempt's events.
func (r *Reader) Version() (v Version) {
	streams := []string{lossStream}
	if !r.attempt.Shared {
		streams = append(streams, nodeStream)
		if !r.closed {
			v.Open++ // Its nodes and detached actors.
		}
	}
	for name := range r.jobs {
		streams = append(streams, taskStreams+name, actorStreams+name)
		if !r.isOver(name) {
			v.Open++
		}
	}
	for _, stream := range streams {
		extent := r.view.Extent(stream)
		v.Time, v.Positions = max(v.Time, extent.Time), v.Positions+extent.End
	}
	return v
}

// Size returns that of the attempt's task lines, which says what reading them costs.
func (r *Reader) Size() (size int64) {
	for name := range r.jobs {
		size += r.view.Extent(taskStreams + name).Size
	}
	return size
}
