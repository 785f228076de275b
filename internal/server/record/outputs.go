package record

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/outputs"
	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// outputCopyTimeout leaves a flush the time to read the logs, and to store it all.
const outputCopyTimeout = history.OutputsTimeout * 2 / 3

// outputFolder is one attempt's on one node. Files may be rewritten in place, so it is not followed as a log is.
// It is copied whole when the job has ended, or when the pod is about to go.
type outputFolder struct {
	key, submissionID string
	foundAt, askedAt  time.Time
	// last is the copy that counts.
	last history.OutputCopy
}

func (r *logReader) outputStream(prefix string, folder *outputFolder) string {
	return prefix + r.node.folder + "/" + folder.key
}

// findOutputs takes a listed path below outputs.Root.
func (r *logReader) findOutputs(path string) {
	key, _, isFolder := strings.Cut(strings.TrimPrefix(path, outputs.Root), "/")
	id, isKey := outputs.SubmissionOf(key)
	if !isFolder || !isKey || r.outputs[key] != nil || len(r.outputs) >= history.MaxListed {
		return
	}
	folder := &outputFolder{key: key, submissionID: id, foundAt: time.Now()}
	cursor, stored := r.cluster.writer.Cursor(r.outputStream(store.OutputStreams, folder))
	// A pod can make folders without end, and each takes two streams. One that must wait is listed again.
	if cursor.Final || !stored && !r.cluster.streamRate.AllowN(time.Now(), 2) {
		return
	}
	if r.outputs[key] = folder; !stored {
		r.noteOutputs(folder, history.OutputCopy{State: history.CopyDue})
	}
}

func (r *logReader) noteOutputs(folder *outputFolder, made history.OutputCopy) {
	line, _ := json.Marshal(made) // It has only strings and numbers.
	folder.last = made
	final := made.State == history.CopyFinal
	r.cluster.writer.Add(store.Chunk{
		Stream: r.outputStream(store.OutputStreams, folder), Text: append(line, '\n'),
		Cursor: store.Cursor{Final: final},
	})
	if final {
		delete(r.outputs, folder.key)
	}
}

// keepOutputs copies the folders of the jobs that have ended, or with doomed all. With urgent it asks Ray now.
func (r *logReader) keepOutputs(ctx context.Context, urgent, doomed bool) {
	for _, key := range slices.Sorted(maps.Keys(r.outputs)) {
		folder := r.outputs[key]
		wait := min(max(time.Since(folder.foundAt)/4, hotInterval), maxAskInterval)
		if !urgent && time.Since(folder.askedAt) < wait {
			continue
		}
		if ended := r.hasEnded(ctx, folder); ended || doomed {
			r.copyOutputs(ctx, r.outputSource(), folder, ended)
		}
		folder.askedAt = time.Now()
	}
}

// hasEnded asks Ray, as a job that is being stopped may still write after its RayJob has ended.
func (r *logReader) hasEnded(ctx context.Context, folder *outputFolder) bool {
	head, err := r.dashboard.connect(r.cluster, r.pod)
	if err != nil {
		return false
	}
	found, err := head.Job(ctx, folder.submissionID)
	return found.Status.Terminal() || ray.KindOf(err) == ray.UnknownJob
}

// outputSource is the agent or nothing. The head's relay is made for text, and would send a large file many times.
func (r *logReader) outputSource() source {
	switch {
	case !r.cluster.ownsPort(r.pod, agentPort):
		return noSource{errSharedAddress}
	case time.Now().Before(r.relayedUntil):
		return noSource{fmt.Errorf("Ray's agent cannot be reached: %w", r.agentErr)} //nolint:staticcheck // A name.
	}
	return r.agent
}

type noSource struct{ why error }

func (s noSource) list(context.Context, string) ([]string, error)             { return nil, s.why }
func (s noSource) read(context.Context, string, int64, int64) ([]byte, error) { return nil, s.why }

func (r *logReader) copyOutputs(ctx context.Context, from source, folder *outputFolder, ended bool) {
	ctx, cancel := context.WithTimeout(ctx, outputCopyTimeout)
	defer cancel()
	c := &outputCopier{
		cluster: r.cluster, from: from, root: outputs.Root + folder.key + "/", earlier: folder.last.Files,
		stream: r.outputStream(store.OutputByteStreams, folder),
		room:   r.cluster.outputRooms.setOnce(folder.key, &outputRoom{}),
	}
	c.room.release(folder.last.Files)
	err := c.copyAll(ctx)
	made := c.result()
	switch {
	case err == nil && ended:
		made.State = history.CopyFinal
	case err == nil:
		made.State = history.CopyEarly
	case folder.last.State == history.CopyEarly || folder.last.State == history.CopyBroken &&
		len(made.Files) <= len(folder.last.Files):
		c.room.release(made.Files)
		c.room.hold(folder.last.Files)
		return
	default:
		if errors.Is(err, context.DeadlineExceeded) {
			err = errors.New("it took too long")
		}
		made.State = history.CopyBroken
		made.Missing = append(made.Missing, fmt.Sprintf("Files of pod %s may be missing: the copy was cut short: %s.",
			r.node.name, r.cluster.knownSecrets().Message(err.Error())))
	}
	r.noteOutputs(folder, made)
}
