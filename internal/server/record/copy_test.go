package record

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/fixture"
)

// forbidden is the text of a file that the agent may not read.
const forbidden = "0600"

// folder is a node's log folder.
type folder map[string]string

func (f folder) list(_ context.Context, prefix string) (names []string, _ error) {
	for _, path := range slices.Sorted(maps.Keys(f)) {
		if rest, inside := strings.CutPrefix(path, prefix); inside {
			names = append(names, strings.SplitAfter(rest, "/")[0])
		}
	}
	return slices.Compact(names), nil
}

func (f folder) read(_ context.Context, path string, offset, length int64) ([]byte, error) {
	text, found := f[path]
	if !found {
		return nil, errNoFile
	}
	if text == forbidden {
		return nil, errForbidden
	}
	size := int64(len(text))
	return []byte(text[min(offset, size):min(offset+length, size)]), nil
}

// rotate renames a file as Python's logging does, or as Ray's C++ does.
func (f folder) rotate(name string, style int) {
	for n := maxRotations; n > 1; n-- {
		if text, found := f[backupNames(name, n-1)[style]]; found {
			f[backupNames(name, n)[style]] = text
		}
	}
	f[backupNames(name, 1)[style]], f[name] = f[name], ""
}

type failer interface{ Fatal(...any) }

// bench has a reader of one folder, on a store of its own.
type bench struct {
	t      failer
	store  *store.Store
	files  folder
	reader *logReader
}

var someTenant = store.Tenant{Namespace: "team", UID: "1"}

func newBench(t failer, dir string, files folder) *bench {
	bucket, err := store.OpenBucket(context.Background(), "file://"+dir)
	if err != nil {
		t.Fatal(err)
	}
	b := &bench{t: t, files: files}
	if b.store, err = store.Open(context.Background(), bucket); err != nil {
		t.Fatal(err)
	}
	b.restart()
	return b
}

// restart forgets all that is not in the store.
func (b *bench) restart() {
	if b.reader != nil {
		b.reader.cluster.writer.Close()
	}
	c := New(b.store, Options{}).newCluster(&rayv1.RayCluster{})
	var err error
	if c.writer, err = b.store.OpenWriter(context.Background(), someTenant, "cluster"); err != nil {
		b.t.Fatal(err)
	}
	b.reader = newLogReader(&node{cluster: c, folder: "pod", isHead: true, key: "KEY-OF-THE-POD"})
	b.reader.source, b.reader.pod = b.files, &corev1.Pod{}
}

// read has every file due. Only a last reading takes unfinished lines at once.
func (b *bench) read(last bool) {
	for _, f := range b.reader.files {
		f.readAt = time.Time{}
	}
	if err := b.reader.round(context.Background(), last); err != nil {
		b.t.Fatal(err)
	}
}

// stored ends the recording, and returns each file with its gaps in brackets.
func (b *bench) stored() folder {
	b.reader.cluster.writer.Close()
	view, err := b.store.View(context.Background(), someTenant, "cluster")
	if err != nil {
		b.t.Fatal(err)
	}
	defer view.Close()
	files, prefix := folder{}, store.LogStreams+"pod/"
	for _, stream := range view.Streams(prefix) {
		var all strings.Builder
		if err := view.Read(context.Background(), stream, 0, func(text []byte, gap string) error {
			if all.Write(text); gap != "" {
				all.WriteString("[" + gap + "]")
			}
			return nil
		}); err != nil {
			b.t.Fatal(err)
		}
		files[strings.TrimPrefix(stream, prefix)] = all.String()
	}
	return files
}

func (b *bench) expect(want folder) {
	if diff := cmp.Diff(want, b.stored()); diff != "" {
		b.t.Fatal("the stored files (-want +got):\n" + diff)
	}
}

func TestALogIsCopiedOnceWhateverIsRotatedMovedOrRestartedMeanwhile(t *testing.T) {
	outer := t
	fixture.SeedProperties(20270102)
	rapid.Check(t, func(t *rapid.T) {
		name, written, rotations := "raylet.out", "start\n", 0
		b, style := newBench(t, outer.TempDir(), folder{name: written}), rapid.IntRange(0, 1).Draw(t, "style")
		b.read(false)
		steps := []string{"write", "write", "read", "flush", "rotate", "restart", "move"}
		for i, step := range rapid.SliceOfN(rapid.SampledFrom(steps), 1, 25).Draw(t, "steps") {
			switch step {
			case "write":
				lines := rapid.SampledFrom([]int{1, 30, 9000}).Draw(t, "lines")
				text := strings.Repeat(fmt.Sprintf("text of step %d\n", i), lines)
				text = text[:len(text)-rapid.IntRange(0, 3).Draw(t, "cut")]
				b.files[name], written = b.files[name]+text, written+text
			case "read", "flush":
				b.read(step == "flush")
			case "restart":
				b.restart()
			case "rotate":
				// Loggers rotate only a file that has something, and keep five backups.
				if name == "raylet.out" && b.files[name] != "" && rotations < maxRotations {
					b.files.rotate(name, style)
					rotations++
				}
			case "move":
				if name == "raylet.out" && rotations == 0 {
					b.files[oldFolder+name] = b.files[name]
					delete(b.files, name)
					name = oldFolder + name
				}
			}
		}
		b.read(true)
		if got := b.stored(); len(got) != 1 || got["raylet.out"] != written {
			t.Fatalf("stored %d files, and %d of %d bytes", len(got), len(got["raylet.out"]), len(written))
		}
	})
}

func TestAGapIsMarkedWhereAFileWasReplacedOrHadBeenRotated(t *testing.T) {
	b := newBench(t, t.TempDir(), folder{"a.log": "one\n", "b.log": "new\n", "b.log.1": "old\n"})
	b.read(false)
	b.files["a.log"] = "another text\n"
	b.read(false)
	b.expect(folder{"a.log": "one\n[" + gapReplaced + "]another text\n", "b.log": "[" + gapRotated + "]new\n"})
}

func TestASecretIsMaskedAlthoughItWasWrittenInTwoParts(t *testing.T) {
	b := newBench(t, t.TempDir(), folder{"a.log": "the password is correct"})
	b.reader.cluster.addSecrets("correct-horse")
	b.read(false)
	b.files["a.log"] += "-horse, and the key KEY-OF-THE-POD\n"
	b.read(false)
	b.expect(folder{"a.log": "the password is ***, and the key ***\n"})
}

func TestAnUnfinishedLineIsKeptWhenItsNodeDies(t *testing.T) {
	b := newBench(t, t.TempDir(), folder{"a.log": "epoch 1\nepoch 2: 40%"})
	b.read(false)
	b.reader.storeHeld()
	b.expect(b.files)
}

func TestALineWithoutEndIsCopiedWhole(t *testing.T) {
	b := newBench(t, t.TempDir(), folder{"a.log": strings.Repeat("x", 3*store.MaxChunk+5)})
	b.read(true)
	if got := b.stored()["a.log"]; got != b.files["a.log"] {
		t.Errorf("stored %d bytes of %d", len(got), len(b.files["a.log"]))
	}
}

func TestRequestsAloneAreNotWorthAWriteAndOursAreLeftOut(t *testing.T) {
	const request = "2027-01-02 06:29:52,226\tINFO web_log.py:229 -- \"GET / HTTP/1.1\" 200 184 \"-\" \"%s\"\n"
	probe, own := fmt.Sprintf(request, "kube-probe/1.34"), fmt.Sprintf(request, userAgent)
	b := newBench(t, t.TempDir(), folder{"dashboard_agent.log": probe + own})
	b.read(false)
	if count := b.reader.cluster.writer.StreamCount(); count != 0 {
		t.Errorf("requests alone were written to %d streams", count)
	}
	b.files["dashboard_agent.log"] += "Traceback\n"
	b.read(false)
	b.expect(folder{"dashboard_agent.log": probe + "Traceback\n"})
}

func TestOnlyPlainAndWantedFilesAreCopied(t *testing.T) {
	b := newBench(t, t.TempDir(), folder{
		"serve/proxy.log": "a\n", "data v1.2.log": "b\n", "debug_state.txt": "c\n", "export_events/e.log": "d\n",
		"../up.log": "e\n", "bell\a.log": "f\n", `..\up.log`: "g\n", "a/b/c/d/deep.log": "h\n",
	})
	b.read(true)
	b.expect(folder{"serve/proxy.log": "a\n", "data v1.2.log": "b\n"})
}

func TestAFileIsReadLessOftenTheLongerItHasBeenQuiet(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		path        string
		head        bool
		quiet, want time.Duration
	}{
		{"job-driver-a.log", false, time.Second, 0},
		{"job-driver-a.log", false, 24 * time.Hour, hotInterval},
		{"gcs_server.err", true, 24 * time.Hour, hotInterval},
		{"dashboard.log", true, 9 * time.Minute, hotInterval},
		{"python-core-worker-1.log", true, 8 * time.Minute, 2 * time.Minute},
		{"dashboard.log", true, 20 * time.Minute, 5 * time.Minute},
		{"python-core-worker-1.log", true, time.Second, bookkeepingInterval},
		{"log_monitor.log", false, time.Second, bookkeepingInterval},
		{"worker-1.out", false, time.Second, hotInterval},
		{"worker-1.out", false, 4 * time.Minute, time.Minute},
		{"worker-1.out", false, 24 * time.Hour, maxInterval},
	} {
		f := &logFile{path: c.path, size: 1, readAt: now, changedAt: now.Add(-c.quiet)}
		if _, isDriver := ray.JobOfLog(c.path); isDriver {
			f.job = &submission{}
		}
		if got := newLogReader(&node{isHead: c.head}).dueAt(f).Sub(now); got != c.want {
			t.Errorf("%+v: it is due in %s", c, got)
		}
	}
}

func TestAFileThatIsRemovedOrForbiddenGetsOneGapAndHoldsUpNoOther(t *testing.T) {
	b := newBench(t, t.TempDir(), folder{"a.log": forbidden, "b.log": "one\n", "c.log": "two\n"})
	b.read(false)
	delete(b.files, "b.log")
	for range 3 {
		b.read(false)
	}
	b.expect(folder{
		"a.log": "[Some text may be missing here: Ray's agent may not read it.]",
		"b.log": "one\n[Some text may be missing here: the file has been removed.]",
		"c.log": "two\n",
	})
}
