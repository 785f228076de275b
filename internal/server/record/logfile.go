package record

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/remora-ray/remora/internal/model/outputs"
	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// The agent lists names without sizes, so each look at a file is a request, which Ray also logs. A file is
// therefore looked at less often the longer it has been quiet.
const (
	// hotInterval and the commit's second keep what a head's death costs below five seconds.
	hotInterval = 2500 * time.Millisecond
	// hotTime is how long a head's file stays hot after it has changed.
	hotTime = 10 * time.Minute
	// bookkeepingInterval is the least for the files about Ray itself, which are most of a node's.
	bookkeepingInterval = 30 * time.Second
	maxInterval         = 30 * time.Minute
	// listingCost stretches the interval of a large folder, which is slow for Ray to list.
	listingCost = 2 * time.Millisecond
	// relayedPerSecond limits what is asked of a head that relays whole files.
	relayedPerSecond    = 2 << 20
	relayInterval       = 5 * time.Minute
	relayedListInterval = 30 * time.Second

	// Of a node, and of all that a cluster has at one time. Drivers' logs may take as many again.
	maxFiles, maxClusterFiles = 20_000, 100_000
	maxDepth                  = 3
	maxPathSize               = 512
	maxRotations              = 5

	// oldFolder is where Ray moves the files of dead workers.
	oldFolder = "old/"
)

var (
	// unwanted are rewritten every few seconds, or repeat the pushed events with their runtime environments.
	unwanted = regexp.MustCompile(`^(debug_state.*\.txt$|export_events/)`)
	// rotated is a backup as Python names it, and as Ray's C++ does.
	rotated = regexp.MustCompile(`^(.+)\.\d$|^(.+)\.\d(\.\w+)$`)
	// programOutput is a worker's, or the last words of one of Ray's main processes.
	programOutput = regexp.MustCompile(`^(worker-|serve/|raylet\.|gcs_server\.)`)
	mainProcess   = regexp.MustCompile(`^(raylet|gcs_server)\.`)
)

// logFile is a file or a folder on a node.
type logFile struct {
	// path is where it is now.
	path string
	// changedAt is when it was first listed or last grew.
	changedAt, readAt time.Time
	// size is how much has been read of a file, or the number of a folder's entries.
	size int64
	// behind says that it has more than was read.
	behind bool
	// misses counts the readings in a row that did not find it, or were refused.
	misses int
	// hadBackups says that it has been rotated.
	hadBackups bool
	// held is an unfinished last line. A secret in it could not be told, so it waits one round for its end.
	held *store.Chunk
	// job is set for a driver's log.
	job *submission
}

func (f *logFile) isFolder() bool { return f.path == "" || strings.HasSuffix(f.path, "/") }

// key is the same before and after a move.
func (f *logFile) key() string {
	if f.isFolder() {
		return f.path
	}
	return strings.TrimPrefix(f.path, oldFolder)
}

// The order in which a round reads files.
const (
	rankDriver = iota
	rankFolder
	rankOutput
	rankOther
)

func (f *logFile) rank() int {
	switch {
	case f.job != nil && !f.job.final:
		return rankDriver
	case f.isFolder():
		return rankFolder
	case programOutput.MatchString(f.key()):
		return rankOutput
	}
	return rankOther
}

// mayExplainDeath leaves out the files that have stayed empty, and each worker's log of Ray's core.
func (f *logFile) mayExplainDeath() bool {
	return f.rank() == rankOutput || f.size > 0 && !strings.HasPrefix(f.path, "python-core-")
}

func (r *logReader) streamOf(f *logFile) string {
	return store.LogStreams + r.node.folder + "/" + f.key()
}

func (r *logReader) dueAt(f *logFile) time.Time {
	_, relayed := r.source.(*relay)
	quiet := f.readAt.Sub(f.changedAt)
	interval := min(max(quiet/4, hotInterval), maxInterval)
	unfinished := f.behind || f.misses == 1 || f.held != nil
	switch running := f.job != nil && !f.job.final; {
	case unfinished, f.readAt.IsZero() && (!relayed || running || f.path == ""):
		return time.Time{}
	case relayed && running:
		interval = max(hotInterval, time.Duration(f.size/relayedPerSecond)*time.Second)
	case relayed && f.path != "":
		return f.changedAt.Add(max(quiet, 0) + max(interval, relayInterval))
	case running && quiet < time.Minute:
		interval = 0
	case running:
		interval = hotInterval
	case relayed && !r.node.isHead:
		interval = relayedListInterval
	case f.path == "" || f.path == outputs.Root:
		interval = max(hotInterval, time.Duration(f.size)*listingCost)
	case r.node.isHead && (mainProcess.MatchString(f.path) || quiet < hotTime && f.mayExplainDeath()):
		interval = hotInterval
	case f.rank() == rankOther:
		interval = max(interval, bookkeepingInterval)
	}
	return f.readAt.Add(interval)
}

// list adds a folder's new entries.
func (r *logReader) list(ctx context.Context, folder *logFile) error {
	names, err := r.source.list(ctx, folder.path)
	if err != nil {
		return err
	}
	slices.Sort(names)
	folder.size = int64(len(names))
	var backedUp []string
	for _, name := range names {
		f := &logFile{path: folder.path + name, changedAt: time.Now()}
		if strings.HasPrefix(f.path, outputs.Root) && f.path != outputs.Root {
			r.findOutputs(f.path)
			continue
		}
		if r.files[f.key()] != nil || !IsPlain(f.path) || IsUnwanted(f.path) {
			continue
		}
		_, namedAsDriver := ray.JobOfLog(name) // Its ID may end as a backup's name does.
		if parts := rotated.FindStringSubmatch(name); parts != nil && !namedAsDriver {
			original := parts[1] + parts[2] + parts[3]
			_, listed := slices.BinarySearch(names, original)
			// The original may have been moved, and have left its backups behind.
			_, copied := r.cluster.writer.Cursor(r.streamOf(&logFile{path: folder.path + original}))
			if listed || copied {
				backedUp = append(backedUp, folder.path+original)
				continue
			}
		}
		allowance := 1
		if id, isDriver := ray.JobOfLog(f.key()); isDriver {
			cursor, _ := r.cluster.writer.Cursor(r.streamOf(f))
			f.job, allowance = &submission{id: id, final: cursor.Final}, 2
		}
		if len(r.files) >= allowance*maxFiles || int(r.cluster.fileCount.Load()) >= allowance*maxClusterFiles {
			r.noteTooManyFiles()
			continue
		}
		r.cluster.fileCount.Add(1)
		r.files[f.key()], folder.changedAt = f, f.changedAt
	}
	for _, path := range backedUp {
		if f := r.files[path]; f != nil {
			f.hadBackups = true
		}
	}
	return nil
}

func (r *logReader) noteTooManyFiles() {
	stream := store.LogStreams + r.node.folder + "/too-many-files.log"
	if _, noted := r.cluster.writer.Cursor(stream); !noted {
		r.cluster.writer.Add(store.Chunk{Stream: stream, Cursor: store.Cursor{Final: true}, Gap: fmt.Sprintf(
			"Some files of this node are missing: history keeps %d of a node and %d of a cluster.",
			maxFiles, maxClusterFiles)})
	}
}

// IsUnwanted reports whether history leaves out a file of Ray's log folder.
func IsUnwanted(path string) bool { return unwanted.MatchString(path) }

// IsPlain reports whether a path that a tenant's pod has listed is safe in a URL and in a download.
func IsPlain(name string) bool {
	name = strings.TrimSuffix(name, "/")
	odd := func(r rune) bool { return unicode.IsControl(r) || r == '\\' }
	return name != "" && len(name) <= maxPathSize && utf8.ValidString(name) && !strings.ContainsFunc(name, odd) &&
		path.Clean("/"+name) == "/"+name && strings.Count(name, "/") < maxDepth
}

// backups returns where a file's nth backup may be: beside it, or where the file was before its move.
func (f *logFile) backups(n int) []string {
	if f.key() == f.path {
		return backupNames(f.path, n)
	}
	return append(backupNames(f.path, n), backupNames(f.key(), n)...)
}

// backupNames returns the two names that a file's nth backup may have.
func backupNames(name string, n int) []string {
	extension := path.Ext(name)
	stem := strings.TrimSuffix(name, extension)
	return []string{fmt.Sprintf("%s.%d", name, n), fmt.Sprintf("%s.%d%s", stem, n, extension)}
}
