package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"gocloud.dev/blob"

	"github.com/remora-ray/remora/internal/model/history"
)

func openFolder(t *testing.T, dir string) *Store {
	t.Helper()
	bucket, err := OpenBucket(t.Context(), "file://"+dir)
	check(t, err)
	s, err := Open(t.Context(), bucket)
	check(t, err)
	return s
}

func runNames(t tester, s *Store) (names []string) {
	t.Helper()
	runs, err := s.Runs(t.Context(), team)
	check(t, err)
	for _, run := range runs {
		names = append(names, run.Name)
	}
	slices.Sort(names)
	return names
}

func TestAVolumeIsLeftWithOnlyWhatIsNotHistory(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{
		"lost+found/#12", "notes.tmp", "v2/team/uid-1/runs/a.json.zst", "v1/README",
		"v1/killed/uid-9/clusters/c/0000000001-0000000001.0000000000000001.zst.18c2f.tmp",
	} {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte("x"), 0o600))
	}
	s := openFolder(t, dir)
	putRun(t, s, team, "a")
	writeLog(t, s, "a", "b")
	v := viewOf(t, s)
	check(t, v.PutSummary(t.Context(), "tasks", 1))
	v.Close()
	check(t, s.Tidy(t.Context(), keepAll, time.Now()))
	s = openFolder(t, dir)
	wantLog(t, s, "ab")
	check(t, s.Tidy(t.Context(), keepAll, time.Now().Add(2*keepAll.MaxAge)))

	var left []string
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		left = append(left, path)
		return err
	}))
	want := []string{
		".", "lost+found", "lost+found/#12", "notes.tmp", "v1", "v1/README",
		"v2", "v2/team", "v2/team/uid-1", "v2/team/uid-1/runs", "v2/team/uid-1/runs/a.json.zst",
	}
	if diff := cmp.Diff(want, left); diff != "" || len(s.Tenants("")) > 0 {
		t.Errorf("the tenants are %v, and the files differ:\n%s", s.Tenants(""), diff)
	}
}

func TestAFolderMustBeAPlainPath(t *testing.T) {
	for _, address := range []string{"file://data", "file://", "file:///data?metadata=skip", "/data", "ftp://x", ":"} {
		if _, err := OpenBucket(t.Context(), address); err == nil {
			t.Errorf("%s was opened", address)
		}
	}
}

func TestASegmentDecompressesToItsText(t *testing.T) {
	bucket := newMemory()
	commit(t, openWriter(t, bucket.open(t), team, "c"),
		Chunk{Stream: "a", Text: []byte("one\n")}, Chunk{Stream: "b", Gap: "Lost.", Text: []byte("two\n")})
	text, err := decoder.DecodeAll(bucket.objects[bucket.keys("")[0]].data, nil)
	if check(t, err); string(text) != "one\ntwo\n" {
		t.Errorf("it is %q", text)
	}
}

func TestARunIsWholeAndItsListingBrief(t *testing.T) {
	bucket := newMemory()
	s := bucket.open(t)
	run := &history.Run{
		ID: "a", Spec: json.RawMessage(`{}`), Events: []history.Event{{Reason: "Made"}},
		Attempts: []history.Attempt{{Number: 1, Message: "long", LogTail: "long"}},
	}
	check(t, s.PutRun(t.Context(), team, run))
	for _, s := range []*Store{s, bucket.open(t)} {
		briefs, err := s.Runs(t.Context(), team)
		check(t, err)
		whole, err := s.Run(t.Context(), team, "a")
		check(t, err)
		want := []*history.Run{{ID: "a", Attempts: []history.Attempt{{Number: 1}}}, run}
		if diff := cmp.Diff(want, append(briefs, whole)); diff != "" || whole.Attempts[0].Message == "" {
			t.Errorf("the brief and the run differ:\n%s", diff)
		}
		if _, err := s.Run(t.Context(), Tenant{"team", "uid-2"}, "a"); !errors.Is(err, ErrNotFound) {
			t.Errorf("a new namespace of the name gets %v", err)
		}
	}
}

func TestMoreRunsThanAPageAreListed(t *testing.T) {
	bucket := newMemory()
	s := bucket.open(t)
	for i := range cloudPageSize + 1 {
		putRun(t, s, team, fmt.Sprint(i))
	}
	if got := len(runNames(t, bucket.open(t))); got != cloudPageSize+1 {
		t.Errorf("there are %d", got)
	}
}

func TestADamagedDocumentHidesNoOtherAndCanBeWrittenAgain(t *testing.T) {
	bucket := newMemory()
	s := bucket.open(t)
	putRun(t, s, team, "a")
	putRun(t, s, team, "b")
	check(t, viewOf(t, s).PutSummary(t.Context(), "a", 1))
	for _, key := range bucket.keys("/a.") {
		bucket.damage(key, func(data []byte) []byte { return bytes.Repeat([]byte{0}, len(data)) })
	}
	s = bucket.open(t)
	got := slices.Concat(runNames(t, s), runNames(t, s))
	if !slices.Equal(got, []string{"b", "b"}) || bucket.reads != 2 {
		t.Errorf("two lists have %q, and took %d reads", got, bucket.reads)
	}
	_, err := s.Run(t.Context(), team, "a")
	if other := viewOf(t, s).Summary(t.Context(), "a", new(int)); !errors.Is(err, ErrNotFound) ||
		!errors.Is(other, ErrNotFound) {
		t.Errorf("the run gives %v, and the summary %v", err, other)
	}
	if putRun(t, s, team, "a"); len(runNames(t, s)) != 2 {
		t.Error("the run was not written again")
	}
}

func TestAListingThatHangsFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hung := newMemory()
		hung.set(faults{hang: true})
		bucket := &Bucket{blobs: blob.NewBucket(hung)}
		if _, err := Open(t.Context(), bucket); !errors.Is(err, context.DeadlineExceeded) || !bucket.failing.Load() {
			t.Errorf("Open gives %v", err)
		}
	})
}
