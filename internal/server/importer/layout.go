package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"
	"time"

	"gocloud.dev/blob"
	"k8s.io/apimachinery/pkg/util/validation"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/server/record"
	"github.com/remora-ray/remora/internal/server/store"
)

// The archive's keys are cluster-history/KIND/NAMESPACE/[OWNER/]CLUSTER/SESSION/NODE/..., with an owner for
// a RayJob or a RayService. Its markers are not read, since a head that was killed wrote none.
const (
	historyFolder = "cluster-history/"
	// oldMarkers is the folder by which v1.6's layout is told.
	oldMarkers = "metadir/"
	// maxFiles bounds the memory for a session's listing.
	maxFiles = 200_000
	// shortID is enough of a node's ID to tell it within a session.
	shortID = 8
)

var (
	errOldLayout = errors.New("it has the layout of KubeRay v1.6, and only that of v1.7 can be imported")
	errNoArchive = errors.New("it has no folder " + historyFolder +
		"; the URL must name the collector's bucket, and its STORAGE_ROOT_DIR as the path")

	kinds = map[string]string{
		"raycluster": rayv1.KindRayCluster, "rayjob": rayv1.KindRayJob, "rayservice": rayv1.KindRayService,
	}
	sessionName = regexp.MustCompile(`^session_(\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d)_\d+_\d+$`)
	nodeFile    = regexp.MustCompile(`(?s)^([0-9a-f]{8,64})/(logs|node_events|job_events)/(.*[^/])$`)
)

// runName is what the sessions of one run share.
type runName struct {
	kind, namespace, name string
	// session is set for a RayCluster. Nothing tells its restarted head from a new cluster of that name, and
	// a cluster's run has one attempt.
	session string
}

// session is one start of a cluster's head.
type session struct {
	run             runName
	prefix, cluster string
	started         time.Time
}

// runs returns the sessions of each run, oldest first, and the run that started last first. It also counts
// the folders that are no session.
func (s source) runs(ctx context.Context) (runs [][]session, odd int, _ error) {
	byRun := map[runName][]session{}
	for folders := []string{historyFolder}; len(folders) > 0; folders = folders[1:] {
		err := s.list(ctx, blob.ListOptions{Prefix: folders[0], Delimiter: "/"}, func(object *blob.ListObject) {
			if !object.IsDir || object.Key == folders[0] {
				return
			}
			switch found, deeper := parseFolder(object.Key); {
			case deeper:
				folders = append(folders, object.Key)
			case found == nil:
				odd++
			default:
				byRun[found.run] = append(byRun[found.run], *found)
			}
		})
		if err != nil {
			return nil, 0, err
		}
	}
	if len(byRun)+odd == 0 {
		return nil, 0, s.whyEmpty(ctx)
	}
	for _, sessions := range byRun {
		slices.SortFunc(sessions, olderFirst)
		runs = append(runs, sessions)
	}
	slices.SortFunc(runs, func(a, b []session) int { return olderFirst(b[len(b)-1], a[len(a)-1]) })
	return runs, odd, nil
}

func olderFirst(a, b session) int {
	return cmp.Or(a.started.Compare(b.started), cmp.Compare(a.prefix, b.prefix))
}

func (s source) whyEmpty(ctx context.Context) error {
	old, err := s.has(ctx, oldMarkers)
	if old {
		return errOldLayout
	}
	return cmp.Or(err, errNoArchive)
}

// parseFolder returns the session that a folder is, or else whether there may be sessions below it.
func parseFolder(prefix string) (_ *session, deeper bool) {
	parts := strings.Split(strings.TrimSuffix(strings.TrimPrefix(prefix, historyFolder), "/"), "/")
	kind, depth := kinds[parts[0]], 5
	if kind == rayv1.KindRayCluster {
		depth = 4
	}
	last := parts[len(parts)-1]
	if kind == "" || len(parts) < depth {
		return nil, kind != "" && len(validation.IsDNS1123Subdomain(last)) == 0
	}
	match := sessionName.FindStringSubmatch(last)
	if match == nil {
		return nil, false
	}
	started, err := time.Parse("2006-01-02_15-04-05", match[1])
	if err != nil {
		return nil, false
	}
	run := runName{kind: kind, namespace: parts[1], name: parts[2]}
	if kind == rayv1.KindRayCluster {
		run.session = last
	}
	return &session{run, prefix, parts[depth-2], started}, false
}

// file is a node's log, or some of the events that it sent.
type file struct {
	key, node string
	// path is below the node's folder of logs or of events.
	path string
	size int64
}

// contents are the files of a session that history keeps.
type contents struct {
	logs, events []file
	// written is when the archive last got anything of the session, and nodeWritten of each node.
	written     time.Time
	nodeWritten map[string]time.Time
	// version changes when the session gains something.
	version store.Cursor
	// leftOut counts the files that have an unsafe name, or are too many.
	leftOut int
}

func (s source) contents(ctx context.Context, of session) (*contents, error) {
	c := &contents{nodeWritten: map[string]time.Time{}, version: store.Cursor{Final: true}}
	err := s.list(ctx, blob.ListOptions{Prefix: of.prefix}, func(object *blob.ListObject) {
		name := strings.TrimPrefix(object.Key, of.prefix)
		match := nodeFile.FindStringSubmatch(name)
		if match == nil { // A snapshot, or an object that stands for a folder.
			return
		}
		f, isLog := file{object.Key, match[1], match[3], object.Size}, match[2] == "logs"
		switch {
		case isLog && record.IsUnwanted(f.path):
			return
		case !record.IsPlain(f.path) || len(c.logs)+len(c.events) >= maxFiles:
			c.leftOut++
			return
		case isLog:
			c.logs = append(c.logs, f)
		default:
			c.events = append(c.events, f)
		}
		c.written = later(c.written, object.ModTime.UTC())
		c.nodeWritten[f.node] = later(c.nodeWritten[f.node], object.ModTime.UTC())
		c.version.Offset += f.size
		c.version.Check ^= crc32.ChecksumIEEE(fmt.Append(nil, name, f.size))
	})
	return c, err
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
