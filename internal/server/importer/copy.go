package importer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/server/record"
	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/server/tasks"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

const (
	// versionStream has only cursors: that of the session's contents, each time they have all been copied.
	versionStream = "import"
	// eventStreams and a file's name is a stream whose cursor counts the events that were taken from it.
	eventStreams = "import/"

	// eventsPerWrite bounds the memory of a batch.
	eventsPerWrite = 10_000
	// maxStreams bounds what events that name ever new jobs can add.
	maxStreams = 2 * maxFiles
	// probedFiles is how many must fail for the fault to be in the server's rights, and not in the files.
	probedFiles = 5
	// maxWarnings is how many of a session's bad files are named in the server's log.
	maxWarnings = 5

	gapUnreadable = "The rest is missing: it could not be read from KubeRay's archive."
	gapLeftOut    = "Some files of KubeRay's archive are missing: their names were not safe, or they were too many."
	noteBadEvents = "Some of Ray's events could not be read from KubeRay's archive, so the figures may be too low."
)

// copier copies one session into its record.
type copier struct {
	source  source
	session session
	files   *contents
	record  types.UID

	// What the record has from an earlier import: the version that was finished, whether retention has taken
	// any of it, and the pods by their nodes' short IDs.
	copied  store.Cursor
	trimmed bool
	pods    map[string]history.Pod

	facts    *facts
	writer   *store.Writer
	badFiles int
}

func (c *copier) recall(ctx context.Context, from *store.Store, tenant store.Tenant) error {
	view, err := from.View(ctx, tenant, c.record)
	if err != nil {
		return err
	}
	defer view.Close()
	c.copied, c.pods = view.Extent(versionStream).Cursor, map[string]history.Pod{}
	c.trimmed = view.Trimmed || len(view.Streams("")) == 0
	_, err = store.Values(ctx, view, store.PodStream, func(pod history.Pod) {
		c.pods[pod.Folder[strings.LastIndex(pod.Folder, ".")+1:]] = pod
	})
	return err
}

// canRead keeps a server that may list the archive, but not read it, from storing nothing but gaps.
func (c *copier) canRead(ctx context.Context) bool {
	files := slices.DeleteFunc(slices.Concat(c.files.events, c.files.logs), func(f file) bool { return f.size == 0 })
	return len(files) == 0 || slices.ContainsFunc(files[:min(len(files), probedFiles)], func(f file) bool {
		_, err := c.source.read(ctx, f, 0, 1)
		return err == nil
	})
}

// copy returns when all is stored. It fails only when ctx ends.
func (c *copier) copy(ctx context.Context, to *store.Store, tenant store.Tenant) (history.Attempt, error) {
	c.facts = gather(ctx, c.source, c.files)
	err := retry(ctx, "read the store", func() (err error) {
		c.writer, err = to.OpenWriter(ctx, tenant, c.record)
		return err
	})
	if err != nil {
		return history.Attempt{}, err
	}
	c.notePods()
	for _, f := range c.files.logs {
		c.copyLog(ctx, f)
	}
	for _, f := range c.files.events {
		c.copyEvents(ctx, f)
	}
	if ctx.Err() == nil {
		c.noteSubmissions()
		c.noteLeftOut()
	}
	c.writer.Close()
	attempt := c.facts.attempt(c.session, c.files)
	attempt.Record = c.record
	return attempt, ctx.Err()
}

// markCopied comes after the run's document, or a kill could leave that behind its records for ever.
func markCopied(ctx context.Context, to *store.Store, tenant store.Tenant, id types.UID, version store.Cursor) error {
	return retry(ctx, "read the store", func() error {
		writer, err := to.OpenWriter(ctx, tenant, id)
		if err == nil {
			writer.Add(store.Chunk{Stream: versionStream, Cursor: version})
			writer.Close()
		}
		return err
	})
}

func (c *copier) note(stream string, value any) {
	line, _ := json.Marshal(value) // It has only strings, numbers and times.
	c.writer.Add(store.Chunk{Stream: stream, Text: append(line, '\n')})
}

// notePods leaves a node the folder that it has, also if its pod's name has only now become known.
func (c *copier) notePods() {
	for _, node := range slices.Sorted(maps.Keys(c.files.nodeWritten)) {
		if _, noted := c.pods[node[:shortID]]; noted {
			continue
		}
		pod := c.facts.pods[node]
		pod.Folder = cmp.Or(pod.Name, "node") + "." + node[:shortID]
		pod.Name, pod.Started = cmp.Or(pod.Name, pod.Folder), cmp.Or(pod.Started, c.session.started)
		pod.Ended, pod.Flushed = later(pod.Started, c.files.nodeWritten[node]), true
		c.pods[node[:shortID]] = pod
		c.note(store.PodStream, pod)
	}
}

func (c *copier) pathOf(f file) string { return c.pods[f.node[:shortID]].Folder + "/" + f.path }

func (c *copier) noteSubmissions() {
	for _, job := range c.facts.submissions() {
		if job.log != nil {
			job.Log = c.pathOf(*job.log)
			c.note(store.SubmissionStream, job.Submission)
		}
	}
}

func (c *copier) noteLeftOut() {
	if c.files.leftOut == 0 {
		return
	}
	node := slices.Min(slices.Collect(maps.Keys(c.files.nodeWritten)))
	stream := store.LogStreams + c.pathOf(file{node: node, path: "missing-files.log"})
	if _, noted := c.writer.Cursor(stream); !noted {
		c.writer.Add(store.Chunk{Stream: stream, Gap: gapLeftOut, Cursor: store.Cursor{Final: true}})
	}
}

func (c *copier) noteBad(f file, why error) {
	if c.badFiles++; c.badFiles <= maxWarnings {
		slog.Warn("Cannot import all of a file", "key", f.key, "error", redact.URLs(why.Error()))
	}
}

// awaitRoom reports false when ctx has ended.
func (c *copier) awaitRoom(ctx context.Context) bool {
	for ctx.Err() == nil && !c.writer.HasRoom() {
		_ = sleep.For(ctx, firstPause)
	}
	return ctx.Err() == nil
}

// copyLog cuts at the ends of lines, since masking goes by lines.
func (c *copier) copyLog(ctx context.Context, f file) {
	stream := store.LogStreams + c.pathOf(f)
	cursor, _ := c.writer.Cursor(stream)
	for cursor.Offset < f.size && c.awaitRoom(ctx) {
		text, err := c.source.read(ctx, f, cursor.Offset, store.MaxChunk)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			c.noteBad(f, err)
			end := store.Cursor{Offset: f.size, Final: true}
			c.writer.Add(store.Chunk{Stream: stream, Gap: gapUnreadable, Cursor: end})
			return
		}
		cursor.Final = cursor.Offset+int64(len(text)) == f.size
		if end := bytes.LastIndexAny(text, "\n\r") + 1; end > 0 && !cursor.Final {
			text = text[:end]
		}
		cursor.Offset += int64(len(text))
		c.writer.Add(store.Chunk{Stream: stream, Text: record.MaskLog(f.path, text, c.facts.secrets), Cursor: cursor})
	}
}

// copyEvents may repeat one batch after a kill. Readers merge that, as they do what Ray sends twice.
func (c *copier) copyEvents(ctx context.Context, f file) {
	stream := eventStreams + strings.TrimPrefix(f.key, c.session.prefix)
	taken, _ := c.writer.Cursor(stream)
	if taken.Final || !c.awaitRoom(ctx) {
		return
	}
	batch, cursor := tasks.NewBatch(c.facts.secrets), store.Cursor{}
	write := func() {
		batch.WriteTo(c.writer)
		c.writer.Add(store.Chunk{Stream: stream, Cursor: cursor})
	}
	var lost error
	err := c.source.eachEvent(ctx, f, func(text []byte) {
		if cursor.Offset++; cursor.Offset <= taken.Offset {
			return
		}
		var event tasks.Event
		switch {
		case json.Unmarshal(text, &event) != nil:
			lost = errNoEvent
		case c.writer.StreamCount()+batch.StreamCount() >= maxStreams:
			lost = errTooManyJobs
		default:
			batch.Add(&event)
		}
		if cursor.Offset%eventsPerWrite == 0 && c.awaitRoom(ctx) {
			if write(); lost != nil {
				tasks.NoteLoss(c.writer, noteBadEvents)
			}
		}
	})
	if ctx.Err() != nil {
		return
	}
	if lost = cmp.Or(err, lost); lost != nil {
		c.noteBad(f, lost)
		tasks.NoteLoss(c.writer, noteBadEvents)
	}
	cursor.Final = true
	write()
}
