package store

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/remora-ray/remora/internal/model/history"
)

// killDuringWrite leaves a write of the text on its way, once the server has stored all that comes before it.
func killDuringWrite(t *testing.T, bucket *memory, s *Store, text string) {
	t.Helper()
	ctx, kill := context.WithCancel(t.Context())
	w, err := s.OpenWriter(ctx, team, "c")
	check(t, err)
	check(t, s.adoptEnd(ctx, w.record))
	bucket.set(faults{writes: true, late: true})
	w.Add(Chunk{Stream: "log", Text: []byte(text)})
	time.Sleep(2 * commitInterval)
	kill()
	w.Close()
	bucket.set(faults{})
}

func TestAKilledServersWriteThatLandsLateReplacesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := newMemory()
		killDuringWrite(t, bucket, bucket.open(t), "a")
		s := bucket.open(t)
		writeLog(t, s, "abc", "d")
		bucket.landLate(0)
		wantLog(t, s, "abcd")

		s = bucket.open(t)
		wantLog(t, s, "abcd")
		if check(t, s.Tidy(t.Context(), keepAll, time.Now())); len(bucket.keys("")) != 1 {
			t.Errorf("the record is %q", bucket.keys(""))
		}
		wantLog(t, bucket.open(t), "abcd")
	})
}

func TestOfTwoKilledServersWritesTheOneThatWasBuiltOnStays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := newMemory()
		writeLog(t, bucket.open(t), "a")
		killDuringWrite(t, bucket, bucket.open(t), "bcd")
		killDuringWrite(t, bucket, bucket.open(t), "b")
		bucket.landLate(0)
		writeLog(t, bucket.open(t), "e")
		bucket.landLate(0)
		wantLog(t, bucket.open(t), "abcde")
	})
}

func TestAServerWhoseClockIsBehindStillReplacesWhatItFinds(t *testing.T) {
	bucket := newMemory()
	check(t, bucket.open(t).PutRun(t.Context(), team, &history.Run{ID: "a", Result: history.Running}))
	synctest.Test(t, func(t *testing.T) { // It is the year 2000 in here.
		check(t, bucket.open(t).PutRun(t.Context(), team, &history.Run{ID: "a", Result: history.Failed}))
	})
	wantResult(t, bucket.open(t), history.Failed)
}

func TestARunsOlderVersionThatLandsLateReplacesNothing(t *testing.T) {
	bucket := newMemory()
	s := bucket.open(t)
	bucket.set(faults{writes: true, late: true})
	if s.PutRun(t.Context(), team, &history.Run{ID: "a", Result: history.Running}) == nil {
		t.Fatal("the write did not fail")
	}
	bucket.set(faults{})
	check(t, s.PutRun(t.Context(), team, &history.Run{ID: "a", Result: history.Succeeded}))
	bucket.landLate(0)
	for _, s := range []*Store{s, bucket.open(t)} {
		check(t, s.Tidy(t.Context(), keepAll, time.Now()))
		wantResult(t, s, history.Succeeded)
	}
	if keys := bucket.keys(""); len(keys) != 1 {
		t.Errorf("the store has %q", keys)
	}
}

func wantResult(t *testing.T, s *Store, want history.Result) {
	t.Helper()
	run, err := s.Run(t.Context(), team, "a")
	if check(t, err); run.Result != want {
		t.Errorf("the result is %s, want %s", run.Result, want)
	}
}

func TestFailedVersionsOfARunThatLandedAreFewAndAreDeleted(t *testing.T) {
	bucket := newMemory()
	s := bucket.open(t)
	bucket.set(faults{writes: true, land: true})
	for range 5 {
		_ = s.PutRun(t.Context(), team, &history.Run{ID: "a", Result: history.Running})
	}
	bucket.set(faults{})
	check(t, s.PutRun(t.Context(), team, &history.Run{ID: "a", Result: history.Failed}))
	before := len(bucket.keys(""))
	if check(t, s.Tidy(t.Context(), keepAll, time.Now())); before != 2 || len(bucket.keys("")) != 1 {
		t.Errorf("the store had %d keys, and has %q", before, bucket.keys(""))
	}
	wantResult(t, bucket.open(t), history.Failed)
}

func TestAnOldVersionThatCannotBeDeletedKeepsOnlyItsSuccessor(t *testing.T) {
	bucket := newMemory()
	s := bucket.open(t)
	for _, result := range []history.Result{history.Running, history.Running, history.Failed} {
		check(t, s.PutRun(t.Context(), team, &history.Run{ID: "a", Result: result}))
	}
	writeLog(t, s, "old")
	bucket.set(faults{undeletable: bucket.keys("/runs/")[0]})
	err := s.Tidy(t.Context(), keepAll, time.Now().Add(2*keepAll.MaxAge))
	if err == nil || len(bucket.keys("")) != 2 || len(s.outdated) != 1 {
		t.Errorf("Tidy gives %v, the store has %q, and %q are to go", err, bucket.keys(""), s.outdated)
	}
	wantResult(t, bucket.open(t), history.Failed)
}

func TestAnEndThatCannotBeReadCountsAsAFailureToWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := newMemory()
		writeLog(t, bucket.open(t), "a")
		s := bucket.open(t)
		w := openWriter(t, s, team, "c")
		bucket.set(faults{reads: true})
		w.Add(Chunk{Stream: "log", Text: []byte("b")})
		wantHealth(t, s, commitInterval, false)
		bucket.set(faults{})
		w.Close()
		wantLog(t, s, "ab")
	})
}
