package store

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/remora-ray/remora/internal/model/history"
)

func putRun(t tester, s *Store, tenant Tenant, id string) {
	t.Helper()
	check(t, s.PutRun(t.Context(), tenant, &history.Run{ID: types.UID(id), Name: id}))
}

// putRecord stores one that costs so many of the volume's blocks.
func putRecord(t tester, s *Store, tenant Tenant, id string, blocks int) {
	t.Helper()
	w := openWriter(t, s, tenant, types.UID(id))
	w.Add(Chunk{Stream: "log", Text: noise(blocks*blockSize - blockSize/2)})
	w.Close()
}

func within(blocks int) Retention {
	lives := func(id types.UID) bool { return strings.HasPrefix(string(id), "live") }
	return Retention{MaxAge: keepAll.MaxAge, MaxSize: int64(blocks) * blockSize, Lives: lives}
}

func (m *memory) blocks(part string) (blocks int) {
	for _, key := range m.keys(part) {
		blocks += (len(m.objects[key].data) + blockSize - 1) / blockSize
	}
	return blocks
}

func TestOldTextGoesAndLeavesAGapAtTheStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := newMemory()
		s := bucket.open(t)
		w := openWriter(t, s, team, "c")
		defer w.Close()
		putRun(t, s, team, "old")
		putRun(t, s, team, "live")
		commit(t, w, Chunk{Stream: "log", Text: []byte("old")})
		time.Sleep(keepAll.MaxAge)
		check(t, s.Tidy(t.Context(), within(99), time.Now()))
		wantLog(t, s, "old")

		time.Sleep(time.Second)
		putRun(t, s, team, "new")
		check(t, s.Tidy(t.Context(), within(99), time.Now()))
		if !viewOf(t, s).Trimmed {
			t.Error("a record that has lost all is not trimmed")
		}
		commit(t, w, Chunk{Stream: "log", Text: []byte("new")})
		for _, s := range []*Store{s, bucket.open(t)} {
			wantLog(t, s, "<removed>new")
			v := viewOf(t, s)
			if !v.Trimmed || read(t, v, "log", 3) != "new" || read(t, v, "log", 2) != "<removed>new" {
				t.Error("the gap is not at positions 0 to 3")
			}
			if got := runNames(t, s); !slices.Equal(got, []string{"live", "new"}) {
				t.Errorf("the runs are %q", got)
			}
		}
	})
}

func TestAMergedStartGoesBeforeItsOlderSuccessor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newMemory().open(t)
		w := openWriter(t, s, team, "c")
		defer w.Close()
		for range fanIn {
			commit(t, w, Chunk{Stream: "log", Text: []byte("a")})
		}
		commit(t, w, Chunk{Stream: "log", Text: []byte("b")})
		time.Sleep(time.Minute)
		check(t, s.Tidy(t.Context(), within(99), time.Now()))
		check(t, s.Tidy(t.Context(), within(1), time.Now()))
		wantLog(t, s, "<removed>b")
	})
}

func TestANamespaceWithinItsShareLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bucket, names := newMemory(), []string{"ns-a", "ns-b", "ns-c"}
		s, anyLive := bucket.open(t), false
		for i := range rapid.IntRange(1, 40).Draw(t, "objects") {
			tenant := Tenant{rapid.SampledFrom(names).Draw(t, "namespace"), types.UID(fmt.Sprint("uid-", i%2))}
			switch kind := rapid.SampledFrom([]string{"record", "record", "run", "live"}).Draw(t, "kind"); kind {
			case "record":
				putRecord(t, s, tenant, fmt.Sprint(i), rapid.IntRange(1, 5).Draw(t, "blocks"))
			default:
				putRun(t, s, tenant, fmt.Sprint(kind, i))
				anyLive = anyLive || kind == "live"
			}
		}
		limit, before, live := rapid.IntRange(1, 60).Draw(t, "limit"), map[string]int{}, bucket.keys("/live")
		for _, name := range names {
			before[name] = bucket.blocks(name)
		}
		total := bucket.blocks("")
		check(t, s.Tidy(t.Context(), within(limit), time.Now()))

		for name, had := range before {
			if has := bucket.blocks(name); has != had && (had <= limit/len(names) || total <= limit) {
				t.Fatalf("%s went from %d blocks to %d", name, had, has)
			}
		}
		if left := bucket.blocks(""); left > limit+len(live) || !anyLive && left > limit || left < min(total, limit-4) {
			t.Fatalf("%d blocks of %d are left", left, total)
		}
		if !slices.Equal(bucket.keys("/live"), live) {
			t.Fatalf("a living run was removed")
		}
	})
}

func TestLivingRunsCannotPushOutAnotherNamespace(t *testing.T) {
	bucket := newMemory()
	s := bucket.open(t)
	putRecord(t, s, team, "c", 5)
	for i := range 20 {
		putRun(t, s, Tenant{"noisy", "uid-2"}, fmt.Sprint("live-", i))
	}
	if check(t, s.Tidy(t.Context(), within(10), time.Now())); bucket.blocks("/team/") != 5 {
		t.Errorf("the store has %q", bucket.keys(""))
	}
}

func TestResultsOutliveLogsAndTheOldestLogsGoFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := newMemory()
		s := bucket.open(t)
		for _, id := range []string{"z", "y", "x"} {
			putRun(t, s, team, id)
			putRecord(t, s, team, id, 5)
			time.Sleep(time.Minute)
		}
		check(t, s.Tidy(t.Context(), within(9), time.Now()))
		if logs := bucket.keys("/clusters/"); len(runNames(t, s)) != 3 || len(logs) != 1 ||
			!strings.Contains(logs[0], "/x/") {
			t.Errorf("the store has %q", bucket.keys(""))
		}
	})
}
