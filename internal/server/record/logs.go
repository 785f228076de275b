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

	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

const (
	// startTime is how long Ray's agent may take to listen.
	startTime = time.Minute
	// problemTime is how long reading may fail before the record says so.
	problemTime = 10 * time.Second
	// agentRetryInterval is how long the head relays before the agent is tried again.
	agentRetryInterval = time.Minute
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

	// files has the folders too, by the path under which each was first listed.
	files map[string]*logFile

	// answeredAt is when the node last answered, and readAllAt when the last reading of all its files began.
	answeredAt, readAllAt time.Time
	failingSince          time.Time
	// problem is why it cannot be read, once that has lasted.
	problem string
}

func newLogReader(n *node) *logReader {
	return &logReader{node: n, cluster: n.cluster, files: map[string]*logFile{"": {changedAt: time.Now()}}}
}

func (r *logReader) close() {
	r.dashboard.close()
	if r.agent != nil && r.cluster.Proxy == nil {
		r.agent.transport.(*http.Transport).CloseIdleConnections()
	}
}

// poll reads the files that are due, or all of them.
func (r *logReader) poll(ctx context.Context, pod *corev1.Pod, all bool) {
	if !runs(pod) {
		return
	}
	if r.pod = pod; r.agent == nil {
		r.agent = r.cluster.agentOf(pod)
	}
	start := time.Now()
	err := errSharedAddress
	if start.After(r.relayedUntil) && ownsAgent(pod, r.cluster.atAddressOf(pod)) {
		r.source = r.agent
		err = r.round(ctx, all)
	}
	// A ready pod's agent listens, so something bars the way.
	if err != nil && !errors.Is(err, errNoRoom) && ctx.Err() == nil && raypod.Ready(pod) && pod.DeletionTimestamp == nil {
		if r.roundByRelay(ctx, all) == nil {
			if err = nil; start.After(r.relayedUntil) {
				r.relayedUntil = start.Add(agentRetryInterval)
			}
		} else {
			r.relayedUntil = time.Time{}
		}
	}
	if err == nil && all {
		r.readAllAt = start
	}
	r.noteOutcome(err)
}

func (r *logReader) roundByRelay(ctx context.Context, all bool) error {
	head, err := r.dashboard.connect(r.cluster, r.pod)
	if err != nil {
		return err
	}
	r.source = &relay{head: head, nodeIP: r.pod.Status.PodIP}
	return r.round(ctx, all)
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

func (r *logReader) visit(ctx context.Context, f *logFile, last bool) (err error) {
	readAt := time.Now()
	switch {
	case f.isFolder():
		err = r.list(ctx, f)
	case f.job != nil:
		err = r.copyDriverLog(ctx, f, last)
	default:
		err = r.copy(ctx, f, last)
	}
	if errors.Is(err, errNoFile) && f.path != "" {
		r.storeHeldOf(f)
		delete(r.files, f.key())
		return nil
	}
	if err == nil {
		f.readAt, r.answeredAt = readAt, time.Now()
	}
	return err
}
