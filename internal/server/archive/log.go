package archive

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/shared/ray"
)

const (
	// For freshTime after a job's end, a reader waits up to catchUpTimeout for the last of its log.
	freshTime      = time.Minute
	catchUpTimeout = 3 * time.Second
)

// logs are an attempt's files.
type logs struct {
	*attempt
	pods map[string]history.Pod
	// growing has the folders that were still being recorded before the record was read.
	growing map[string]bool
	// driver is the path of the job's own log, if it has one.
	driver string
	// paths begins with driver.
	paths []string
}

// eachLogs is eachAttempt for those who read logs.
func (r *Run) eachLogs(ctx context.Context, number int32, use func(*logs) error) error {
	return r.eachAttempt(ctx, number, func(a *attempt) error {
		l, err := a.logs(ctx)
		if err != nil {
			return err
		}
		if !l.isStale() {
			return use(l)
		}
		if a.grows && l.awaitsEnd() {
			wait, cancel := context.WithTimeout(ctx, catchUpTimeout)
			defer cancel()
			r.archive.live.CatchUp(wait, a.Record, folderOf(l.driver))
		}
		return r.withAttempt(ctx, a.Attempt, func(again *attempt) error {
			if l, err = again.logs(ctx); err != nil {
				return err
			}
			return use(l)
		})
	})
}

// awaitsEnd reports whether a job has just ended, and its log has not.
func (l *logs) awaitsEnd() bool {
	return l.JobID != "" && time.Since(l.Ended) < freshTime && !l.view.Extent(store.LogStreams+l.driver).Cursor.Final
}

// isStale reports whether the record may have more by now that matters. A node that has just stopped growing
// may have had its end stored after the record was read.
func (l *logs) isStale() bool {
	return l.grows && (l.awaitsEnd() || slices.ContainsFunc(l.paths, func(path string) bool {
		return !l.growing[folderOf(path)] && l.pods[folderOf(path)].Ended.IsZero()
	}))
}

func (a *attempt) logs(ctx context.Context) (*logs, error) {
	pods, err := a.pods(ctx)
	l := &logs{attempt: a, pods: pods, growing: map[string]bool{}}
	for _, stream := range a.view.Streams(store.LogStreams) {
		path := strings.TrimPrefix(stream, store.LogStreams)
		if l.isBetterDriver(path) {
			l.driver = path
		}
		if !a.Shared {
			l.paths = append(l.paths, path)
		}
	}
	if l.driver != "" {
		others := slices.DeleteFunc(l.paths, func(path string) bool { return path == l.driver })
		l.paths = slices.Insert(others, 0, l.driver)
	}
	for _, path := range l.paths {
		l.growing[folderOf(path)] = a.grows && a.archive.live.FolderGrows(a.Record, folderOf(path))
	}
	return l, err
}

// isBetterDriver picks among the logs of one ID. A shared cluster's later head may have run another job under
// it, and a restarted container may serve the same file again.
func (l *logs) isBetterDriver(path string) bool {
	if _, file, _ := strings.Cut(path, "/"); l.JobID == "" || file != ray.DriverLogName(l.JobID) {
		return false
	}
	candidate, best := l.view.Extent(store.LogStreams+path), l.view.Extent(store.LogStreams+l.driver)
	if l.Shared {
		return candidate.Time >= l.Started.UnixMilli() && (l.driver == "" || candidate.Time < best.Time)
	}
	return l.driver == "" || candidate.Size > best.Size
}

func folderOf(path string) string {
	folder, _, _ := strings.Cut(path, "/")
	return folder
}

// ending says whether a file may still grow, or else what may be missing at its end.
func (l *logs) ending(path string) (growing bool, gap string) {
	extent, pod := l.view.Extent(store.LogStreams+path), l.pods[folderOf(path)]
	_, isDriver := ray.JobOfLog(strings.TrimPrefix(path, pod.Folder+"/"))
	const lost = "The end may be missing: "
	switch {
	case extent.Cursor.Final:
		return false, ""
	case pod.Flushed && isDriver:
		return false, "The last second may be missing: the job still ran when its pod was deleted."
	case pod.Flushed:
		return false, ""
	case pod.Ended.IsZero() && l.growing[folderOf(path)]:
		return true, ""
	case pod.Ended.IsZero():
		return false, lost + "the pod went while history was not being recorded."
	case pod.Unread != "":
		return false, fmt.Sprintf("%spod %s could not be read: %s.", lost, pod.Name, pod.Unread)
	}
	cause := cmp.Or(pod.Cause, "it was deleted")
	return false, fmt.Sprintf("%spod %s ended before a last reading: %s.", lost, pod.Name, cause)
}

// Files lists the log files of one attempt, or with 0 of all. A driver's log is first in its attempt.
func (r *Run) Files(ctx context.Context, number int32) ([]history.File, error) {
	files := []history.File{}
	err := r.eachLogs(ctx, number, func(l *logs) error {
		for _, path := range l.paths {
			extent := l.view.Extent(store.LogStreams + path)
			growing, gap := l.ending(path)
			files = append(files, history.File{
				Attempt: l.Number, Path: path, Size: extent.Size, Driver: path == l.driver,
				Whole: !growing && gap == "" && !extent.Gaps,
			})
		}
		return nil
	})
	return files, err
}

// Log gives the pieces of one log.
func (r *Run) Log(ctx context.Context, query history.Query, emit func(history.Piece) error) error {
	if len(r.Attempts) == 0 {
		return NotFound("%s has had no attempt", r.Name)
	}
	return r.eachLogs(ctx, cmp.Or(query.Attempt, r.Attempts[len(r.Attempts)-1].Number), func(l *logs) error {
		path := cmp.Or(query.Path, l.driver)
		if !slices.Contains(l.paths, path) {
			return NotFound("history has no %s of attempt %d of %s: %s",
				cmp.Or(query.Path, "driver's log"), l.Number, r.Name, l.whyMissing())
		}
		end, from, midLine := l.view.Extent(store.LogStreams+path).End, max(0, query.From), false
		if query.TailBytes > 0 && end-query.TailBytes > from {
			from, midLine = end-query.TailBytes, true
		}
		growing, err := l.read(ctx, path, from, func(text []byte, gap string) error {
			if midLine {
				text, midLine = text[bytes.IndexByte(text, '\n')+1:], false
			}
			return emit(history.Piece{Text: text, Gap: gap})
		})
		if err != nil {
			return err
		}
		return emit(history.Piece{End: &history.LogEnd{Next: end, Growing: growing}})
	})
}

// mayBeRemoved reports whether retention has taken the record's start, or seems to have taken all of it.
func (l *logs) mayBeRemoved() bool {
	return l.view.Trimmed || l.Record != "" && !l.grows && len(l.pods) == 0
}

// whyMissing gives the likeliest reason that an attempt lacks a log.
func (l *logs) whyMissing() string {
	for _, pod := range l.pods {
		if pod.Head && pod.Unread != "" {
			return fmt.Sprintf("pod %s could not be read: %s", pod.Name, pod.Unread)
		}
	}
	if l.view.Damaged {
		return "a part of the store's copy is damaged"
	}
	if l.mayBeRemoved() {
		return "it may have been removed, for its age or to make room"
	}
	return "none was recorded"
}

// missingFiles says why whole files may be missing, if they may.
func (l *logs) missingFiles() string {
	switch {
	case l.Shared && l.driver != "":
	case l.view.Damaged:
		return "Some files may be missing: a part of the store's copy is damaged."
	case l.mayBeRemoved():
		return "Some files may be missing: they were older than history is kept, or their namespace needed the room."
	}
	return ""
}

// read gives a file with all its gaps, also that at its end.
func (l *logs) read(
	ctx context.Context, path string, from int64, emit func(text []byte, gap string) error,
) (growing bool, err error) {
	growing, gap := l.ending(path)
	if pod := l.pods[folderOf(path)]; growing && pod.Unread != "" && from == 0 {
		gap = fmt.Sprintf("The rest is missing for now: pod %s cannot be read: %s.", pod.Name, pod.Unread)
	}
	if err := l.view.Read(ctx, store.LogStreams+path, from, emit); err != nil || gap == "" {
		return growing, err
	}
	return growing, emit(nil, gap)
}

// readAsFile gives a file in which each gap is a line of its own.
func (l *logs) readAsFile(ctx context.Context, path string, write func([]byte) error) (gaps int, err error) {
	midLine := false
	_, err = l.read(ctx, path, 0, func(text []byte, gap string) error {
		if gap != "" {
			if text, gaps = []byte(history.GapLine(gap)), gaps+1; midLine {
				text = append([]byte{'\n'}, text...)
			}
		}
		midLine = !bytes.HasSuffix(text, []byte{'\n'})
		return cmp.Or(ctx.Err(), write(text))
	})
	return gaps, err
}
