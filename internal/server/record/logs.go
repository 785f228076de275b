package record

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/server/store"
)

const (
	// startTime is how long Ray's agent may take to listen.
	startTime = time.Minute
	// problemTime is how long reading may fail before the record says so.
	problemTime = 10 * time.Second
	// agentRetryInterval is how long the head relays before the agent is tried again.
	agentRetryInterval = time.Minute
	// failuresBeforeRelay keeps a hiccup of the agent from leading to the far slower way.
	failuresBeforeRelay = 3
	// roundTime is how long one round reads, so that a flood in one file delays the driver's log little.
	roundTime = 2 * time.Second
)

// logReader copies one node's log folder into the record. Only that node's goroutine uses it.
type logReader struct {
	node    *node
	cluster *cluster

	pod       *corev1.Pod
	agent     *agent
	dashboard dashboard
	source    source
	// relayedUntil is when the agent is to be tried again.
	relayedUntil time.Time
	// agentErr is the outcome of the last round with the agent, and stands while the head relays.
	agentErr error
	// agentFailures counts its failures in a row.
	agentFailures int

	// files has the folders too, by the path under which each was first listed.
	files map[string]*logFile
	// outputs has those that await their final copy, by their keys.
	outputs map[string]*outputFolder

	// answeredAt is when the node last answered, and readAllAt when the last reading of all its files began.
	answeredAt, readAllAt time.Time
	failingSince          time.Time
	// starved says that the store has had no room since all files were read.
	starved bool
	// problem is why it cannot be read, once that has lasted.
	problem string
}

func newLogReader(n *node) *logReader {
	return &logReader{
		node: n, cluster: n.cluster, files: map[string]*logFile{"": {changedAt: time.Now()}},
		outputs: map[string]*outputFolder{},
	}
}

func (r *logReader) close() {
	r.dashboard.close()
	r.cluster.fileCount.Add(1 - int64(len(r.files))) // The log folder itself is not counted.
	if r.agent != nil && r.cluster.recorder.Proxy == nil {
		r.agent.transport.(*http.Transport).CloseIdleConnections()
	}
}

// poll reads the files that are due, or all of them.
func (r *logReader) poll(ctx context.Context, pod *corev1.Pod, all bool) {
	if !runs(pod) {
		return
	}
	r.pod = pod
	if r.agent == nil {
		r.agent = r.cluster.agentOf(pod)
	}
	start := time.Now()
	relaying := start.Before(r.relayedUntil)
	if !relaying {
		r.agentErr = r.roundByAgent(ctx, all)
	}
	err := r.agentErr
	if r.shouldRelay(err, all) && ctx.Err() == nil {
		switch relayErr := r.roundByRelay(ctx, all); {
		case relayErr != nil:
			r.relayedUntil = time.Time{}
		case relaying:
			err = nil
		default:
			r.relayedUntil, err = start.Add(agentRetryInterval), nil
		}
	}
	if err == nil && all {
		r.readAllAt, r.starved = start, false
	}
	r.starved = r.starved || errors.Is(err, errNoRoom)
	r.noteOutcome(err)
	r.keepOutputs(ctx, all, all && r.node.isDoomed())
}

// shouldRelay takes the outcome of a round with the agent. A ready pod's listens, so something bars the way.
func (r *logReader) shouldRelay(err error, urgent bool) bool {
	if err == nil || errors.Is(err, errNoRoom) || errors.Is(err, errNoSecrets) {
		r.agentFailures = 0
		return false
	}
	r.agentFailures++
	return (urgent || r.agentFailures >= failuresBeforeRelay) && raypod.Ready(r.pod) && r.pod.DeletionTimestamp == nil
}

func (r *logReader) roundByAgent(ctx context.Context, all bool) error {
	if !r.cluster.ownsPort(r.pod, agentPort) {
		return errSharedAddress
	}
	r.source = r.agent
	return r.round(ctx, all)
}

func (r *logReader) roundByRelay(ctx context.Context, all bool) error {
	head, err := r.dashboard.connect(r.cluster, r.pod)
	if err != nil {
		return err
	}
	if r.cluster.sharesAddressWithin(r.pod) { // The head knows a node by its IP.
		return errSharedAddress
	}
	way := &relay{head: head, nodeIP: r.pod.Status.PodIP}
	r.source = way
	defer func() { way.ahead = nil }()
	round := func() error {
		return withSlot(ctx, r.cluster.recorder.relays, func() error { return r.round(ctx, all) })
	}
	if r.node.isHead { // It has the driver's log, as a rule, so it does not queue behind its workers.
		return round()
	}
	return withSlot(ctx, r.cluster.ownRelays, round)
}

// readAllBefore reports whether all files were read just before the pod's end. Between its last answer and
// that end, Ray only shuts down.
func (r *logReader) readAllBefore(end time.Time, pod *corev1.Pod) bool {
	shutdown := time.Minute + time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0))*time.Second
	return !r.readAllAt.IsZero() && r.problem == "" && !r.starved &&
		r.answeredAt.Sub(r.readAllAt) < flushValidity && end.Sub(r.answeredAt) < shutdown
}

func (r *logReader) noteOutcome(err error) {
	now := time.Now()
	starting := r.answeredAt.IsZero() && !raypod.Ready(r.pod) &&
		now.Sub(raypod.RayStatus(r.pod).State.Running.StartedAt.Time) < startTime
	switch {
	case err == nil:
		r.failingSince, r.problem = time.Time{}, ""
	case starting || r.pod.DeletionTimestamp != nil:
	case r.failingSince.IsZero():
		r.failingSince = now
	case now.Sub(r.failingSince) > problemTime && r.problem == "":
		r.problem = raystatus.Clip(r.cluster.knownSecrets().Message(err.Error()), maxMessage)
	}
	r.node.mu.Lock()
	defer r.node.mu.Unlock()
	r.node.unreadSince = r.failingSince
}

// round goes through the files by their worth, as the pod may end at any moment.
func (r *logReader) round(ctx context.Context, all bool) error {
	start := time.Now()
	for {
		due := slices.DeleteFunc(slices.Collect(maps.Values(r.files)), func(f *logFile) bool {
			return !f.readAt.Before(start) || !all && start.Before(r.dueAt(f))
		})
		if len(due) == 0 {
			return nil
		}
		slices.SortFunc(due, func(a, b *logFile) int {
			return cmp.Or(cmp.Compare(a.rank(), b.rank()), b.changedAt.Compare(a.changedAt))
		})
		for _, f := range due {
			known := len(r.files)
			if err := r.visit(ctx, f, all); err != nil {
				return err
			}
			if !all && time.Since(start) > roundTime {
				return nil
			}
			if f.path == "" && len(r.files) != known {
				break // A new driver's log goes first.
			}
		}
	}
}

// visit returns only an error that concerns the whole node.
func (r *logReader) visit(ctx context.Context, f *logFile, last bool) (err error) {
	if err := r.cluster.learnJobSecrets(ctx); err != nil {
		return err
	}
	readAt := time.Now()
	switch {
	case f.isFolder():
		err = r.list(ctx, f)
	case f.job != nil:
		err = r.copyDriverLog(ctx, f, last)
	default:
		err = r.copy(ctx, f, last)
	}
	switch concernsFile := f.path != "" && (errors.Is(err, errNoFile) || errors.Is(err, errForbidden)); {
	case err == nil:
		f.misses = 0
	case concernsFile:
		r.miss(f, err)
	default:
		return err
	}
	f.readAt, r.answeredAt = readAt, time.Now()
	return nil
}

// miss marks a file that cannot be had. One miss may fall between a rotation's two steps.
func (r *logReader) miss(f *logFile, err error) {
	f.misses, f.behind = f.misses+1, false
	if f.misses != 2 {
		return
	}
	r.storeHeldOf(f)
	cursor, stored := r.cluster.writer.Cursor(r.streamOf(f))
	gone := errors.Is(err, errNoFile)
	if !f.isFolder() && !cursor.Final && (stored || !gone) {
		gap := "Some text may be missing here: " + err.Error() + "."
		r.cluster.writer.Add(store.Chunk{Stream: r.streamOf(f), Gap: gap, Cursor: cursor})
	}
	if gone {
		delete(r.files, f.key())
		r.cluster.fileCount.Add(-1)
	}
}
