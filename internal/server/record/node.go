package record

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/server/store"
)

const (
	// pollInterval is how often a node looks for files that are due.
	pollInterval = time.Second
	// lingerTime is how long the last events of a pod that is gone are still taken.
	lingerTime = time.Minute
	// flushValidity is how long before a pod's end a flush counts as its last.
	flushValidity = 2 * history.FlushTimeout
	// lastReadTimeout bounds the read of a pod that was deleted by force. Ray outlives that by a moment, and
	// soon after the pod's address may be someone else's.
	lastReadTimeout = 2 * time.Second
	// crashLines is how much is kept of the output of a container that failed.
	crashLines = 200
)

// node follows one start of Ray in a pod.
type node struct {
	cluster  *cluster
	uid      types.UID
	restarts int32
	// name, folder and isHead are as in info.
	name, folder string
	isHead       bool
	// key is the pod's history.AnnotationEventsKey.
	key string

	wake, done chan struct{}

	mu   sync.Mutex
	pod  *corev1.Pod
	info history.Pod
	// leaving says that the pod has been deleted, and reachable that Ray may still answer after its end.
	leaving, reachable bool
	// hasRun says that the container was seen to run, and crashed that it ended by itself.
	hasRun, crashed bool
	// announcedUntil is for how long the operator's word holds that it will delete the pod.
	announcedUntil time.Time
	// nextRead is closed after the next reading of all files. It is nil until one is asked for.
	nextRead chan struct{}
	// unreadSince is when a pod that should answer stopped doing so.
	unreadSince time.Time
}

func (c *cluster) newNode(pod *corev1.Pod) *node {
	n := &node{
		cluster: c, uid: pod.UID, restarts: raypod.RayRestarts(pod), key: pod.Annotations[history.AnnotationEventsKey],
		wake: make(chan struct{}, 1), done: make(chan struct{}), pod: pod,
		info: history.Pod{
			Folder: fmt.Sprintf("%s.%.5s", pod.Name, pod.UID), Name: pod.Name,
			Group: pod.Labels[rayv1.LabelGroup], Head: raypod.IsHead(pod), Started: pod.CreationTimestamp.UTC(),
		},
	}
	if n.restarts > 0 {
		n.info.Folder += fmt.Sprintf(".%d", n.restarts)
	}
	n.name, n.folder, n.isHead = n.info.Name, n.info.Folder, n.info.Head
	return n
}

// see takes the pod's new state. A nil pod is the last that was seen.
func (n *node) see(pod *corev1.Pod, state presence) {
	clusterEnds := n.cluster.isGone() || n.cluster.latest().DeletionTimestamp != nil || n.cluster.isSuspended()
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.info.Ended.IsZero() {
		return
	}
	pod = cmp.Or(pod, n.pod)
	n.pod, n.info.Host = pod, pod.Spec.NodeName
	status := raypod.RayStatus(pod)
	if status != nil && status.RestartCount == n.restarts && status.State.Running != nil {
		n.info.Started, n.hasRun = status.State.Running.StartedAt.UTC(), true
	}

	exit, cause := exitOf(pod, n.restarts), disruptionOf(pod)
	n.crashed = exit != nil && !n.leaving && pod.DeletionTimestamp == nil
	if n.crashed || exit != nil && exit.Reason == "OOMKilled" {
		cause = cmp.Or(cause, describeExit(exit))
	}
	if !n.leaving && (pod.DeletionTimestamp != nil || state != present) {
		n.leaving = true
		n.askForRead()
		if n.hasRun && !clusterEnds {
			cause = cmp.Or(cause, describeDeletion(pod, state, n.deletionAnnounced()))
		}
	}
	ended := exit != nil || state != present || raypod.Finished(pod) || raypod.RayRestarts(pod) > n.restarts
	if cause != "" && (ended || n.leaving) {
		n.info.Cause = raystatus.Clip(cause, maxMessage)
	}
	if ended {
		n.info.Ended, n.reachable = time.Now().UTC(), exit == nil && state == deleted && !raypod.Finished(pod)
	}
	n.wakeUp()
}

func (n *node) wakeUp() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

func (n *node) isDone() bool { return isClosed(n.done) }

// isDoomed reports whether the pod is being deleted, or the operator has said that it will be.
func (n *node) isDoomed() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.leaving || n.deletionAnnounced()
}

// deletionAnnounced needs n.mu held.
func (n *node) deletionAnnounced() bool { return time.Now().Before(n.announcedUntil) }

// readAll has every file read, and returns a channel that is closed after that.
func (n *node) readAll(beforeDeletion bool) <-chan struct{} {
	validity := history.FlushTimeout + history.FlushTimeoutOf(n.cluster.latest().Annotations)
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.info.Ended.IsZero() {
		return n.done
	}
	if beforeDeletion {
		n.announcedUntil = time.Now().Add(validity)
	}
	n.askForRead()
	n.wakeUp()
	return n.nextRead
}

// askForRead needs n.mu held.
func (n *node) askForRead() {
	if n.nextRead == nil {
		n.nextRead = make(chan struct{})
	}
}

func (n *node) run(ctx context.Context) {
	defer close(n.done)
	<-n.cluster.opened
	reader := newLogReader(n)
	defer reader.close()
	var noted history.Pod
	for ctx.Err() == nil {
		n.mu.Lock()
		pod, info, read, leaving, reachable := n.pod, n.info, n.nextRead, n.leaving, n.reachable
		n.nextRead = nil
		n.mu.Unlock()

		switch ended := !info.Ended.IsZero(); {
		case n.cluster.writer == nil || !n.cluster.recorded():
		case ended && reachable:
			ctx, cancel := context.WithTimeout(ctx, lastReadTimeout)
			reader.poll(ctx, pod, true)
			cancel()
		case !ended:
			reader.poll(ctx, pod, read != nil || leaving && time.Since(reader.readAllAt) > flushValidity/2)
		}
		info.Unread = reader.problem
		if !info.Ended.IsZero() {
			info.Flushed = info.Cause == "" && reader.readAllBefore(info.Ended, pod)
			n.finish(ctx, pod, info, reader)
		}
		if info != noted {
			n.cluster.note(store.PodStream, info)
		}
		if read != nil {
			close(read)
		}
		noted = info
		if !info.Ended.IsZero() {
			return
		}
		n.pause(ctx, runs(pod))
	}
}

// runs reports whether Ray's container runs, as far as Kubernetes knows.
func runs(pod *corev1.Pod) bool { return pod.Status.PodIP != "" && raypod.RunsRay(pod) }

func (n *node) pause(ctx context.Context, polling bool) {
	var next <-chan time.Time
	if polling {
		next = time.After(pollInterval)
	}
	select {
	case <-next:
	case <-n.wake:
	case <-ctx.Done():
	}
}

// finish stores what is only to be had at the end.
func (n *node) finish(ctx context.Context, pod *corev1.Pod, info history.Pod, reader *logReader) {
	c := n.cluster
	if info.Head && info.Cause != "" {
		c.recorder.changeRun(c.namespace, c.uid, func(run *run) { run.noteHeadLoss(headLost + info.Cause) })
	}
	n.mu.Lock()
	crashed := n.crashed
	n.unreadSince = time.Time{}
	n.mu.Unlock()
	if c.writer == nil || !c.recorded() {
		return
	}
	reader.storeHeld()
	// It is all there is of a Ray that failed before its agent listened.
	stream := store.LogStreams + info.Folder + "/container.log"
	if _, stored := c.writer.Cursor(stream); stored || !crashed || c.learnJobSecrets(ctx) != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	output, err := c.recorder.Core.Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{
		Container: raypod.MainContainer(pod).Name, Previous: raypod.RayRestarts(pod) > n.restarts,
		TailLines: new(int64(crashLines)), LimitBytes: new(int64(store.MaxChunk)),
	}).DoRaw(ctx)
	if err == nil && len(output) > 0 {
		output = reader.mask("container.log", output)
		c.writer.Add(store.Chunk{Stream: stream, Text: output, Cursor: store.Cursor{Final: true}})
	}
}
