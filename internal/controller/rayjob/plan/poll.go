package plan

import (
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/model/rayquery"
)

const (
	// logTailTimeout is how long Ray gets to hand over the log's last lines.
	logTailTimeout = 10 * time.Second
	logTailLines   = 20
)

// A PollRequest asks for a poll of Ray that starts after something has happened. It lives in memory:
// an operator that has lost it polls again.
type PollRequest struct {
	causes pollCauses
	// Since is when the causes were first seen together. Their own times would not do: those come
	// from other machines' clocks, in whole seconds.
	Since time.Time
}

// pollCauses are the events on which the planner may act only once Ray has been polled after them.
// Ray may know better: the job may have ended first. Any change among them calls for a new poll.
type pollCauses struct {
	// head is set while its session is to be read, which must happen after the pod was seen.
	head     *headRun
	headLoss string
	// gatedPods may start only on a head that is known to be safe for them.
	gatedPods []types.UID
	// edit is the generation of an edit that may still apply.
	edit int64

	submitterEnded, submitterLeft bool
	deadlinePassed, userTooLate   bool
	suspended, deleted            bool
	raySilent, stopRequested      bool
	jobEnded, submitterStopped    bool
}

// A poll is a PollRequest, and how far the watcher has got with it. The zero poll demands nothing.
type poll struct {
	request PollRequest
	// pending means that the watcher has yet to try. A try that fails ends that too.
	pending bool
	// answered means that Ray's last answer is recent enough for the request.
	answered bool
}

// freshPoll returns the poll to wait for before acting on these causes. It starts nothing: the
// caller must put the poll in its step.
func (in *inputs) freshPoll(causes pollCauses) *poll {
	for _, pod := range in.gatedPods() {
		causes.gatedPods = append(causes.gatedPods, pod.UID)
	}
	if in.Cluster == nil || reflect.ValueOf(causes).IsZero() {
		return in.lastPoll()
	}
	request := in.PollRequest
	if !reflect.DeepEqual(causes, request.causes) {
		request = PollRequest{causes: causes, Since: in.now}
	}
	return &poll{request, !in.Ray.TriedSince(request.Since), in.Ray.AnsweredSince(request.Since)}
}

// lastPoll takes any answer that Ray has given, however old.
func (in *inputs) lastPoll() *poll { return &poll{answered: in.Ray.AnsweredSince(time.Time{})} }

// planLogTail fetches the last lines of an ended job's log, and reports whether that has been tried.
func (in *inputs) planLogTail() (s step, done bool) {
	s = step{poll: in.freshPoll(pollCauses{jobEnded: true}), fetchLogTail: true}
	if s.poll.pending {
		s.wakeAt = in.next(s.poll.request.Since.Add(logTailTimeout))
	}
	return s, s.wakeAt.IsZero()
}

// jobWant turns a step into what the watcher is to do.
func (in *inputs) jobWant(s step) (*rayquery.JobWant, PollRequest) {
	if s.poll == nil || in.Cluster == nil {
		return nil, PollRequest{}
	}
	// A stop must not go to whichever job a cluster next shows under the ID.
	stopsOwnJob := in.Ray.Job != nil || in.ownCluster != nil && !in.Ray.Unknown()
	want := &rayquery.JobWant{
		Cluster: rayquery.ClusterOf(in.Cluster),
		ID:      in.draft.JobID,
		After:   s.poll.request.Since,
		Stop:    s.stopJob && stopsOwnJob,
		Extras:  rayquery.ExtrasOf(in.job),
	}
	// Someone waits for these jobs. Any other takes so long to start that a second more is not worth the polls.
	if head := in.draft.Head; head != nil && (in.job.Spec.Pool() != "" || want.Extras.Packages != "") {
		want.YoungSince = head.Since.Time
	}
	if want.Stop && in.Ray.Job != nil {
		want.Session = in.Ray.Session
	}
	if s.submission != nil {
		want.Submit, want.Session = s.submission, s.draft.Head.Session
	}
	if s.fetchLogTail {
		want.LogLines = logTailLines
	}
	return want, s.poll.request
}
