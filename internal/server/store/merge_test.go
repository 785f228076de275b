package store

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestAGrowingRecordKeepsFewSegmentsAndIsRewrittenLittle(t *testing.T) {
	bucket := newMemory()
	s := bucket.open(t)
	w, most, text := openWriter(t, s, team, "c"), 0, noise(3000*500)
	for i := range 3000 {
		if commit(t, w, Chunk{Stream: "log", Text: text[i*500:][:500]}); i%5 == 0 {
			check(t, s.Tidy(t.Context(), keepAll, time.Now()))
			most = max(most, len(bucket.keys("")))
		}
	}
	if most > 2*fanIn+3 || bucket.written > 4*len(text) {
		t.Errorf("there were %d segments, and %d bytes were written for %d", most, bucket.written, len(text))
	}
	w.Close()
	check(t, s.Tidy(t.Context(), keepAll, time.Now()))
	if keys := bucket.keys(""); len(keys) != 1 || !strings.Contains(keys[0], "/c/0000000001-0000003000.") {
		t.Errorf("the ended record is %q", keys)
	}
	wantLog(t, bucket.open(t), string(text))
}

func TestMergingGoesOnAroundADamagedSegment(t *testing.T) {
	bucket := newMemory()
	writeLog(t, bucket.open(t), "a", "b", "c", "d", "e")
	bucket.damage(bucket.keys("")[2], cutHeader)
	s := bucket.open(t)
	check(t, s.Tidy(t.Context(), keepAll, time.Now()))
	if wantLog(t, s, "ab<damaged>de"); len(bucket.keys("")) != 3 {
		t.Errorf("the record is %q", bucket.keys(""))
	}
}

func TestAFailedMergeThatLandedDoesNotOutliveRetention(t *testing.T) {
	bucket := newMemory()
	s := bucket.open(t)
	writeLog(t, s, "a", "b")
	bucket.set(faults{writes: true, land: true})
	if s.Tidy(t.Context(), keepAll, time.Now()) == nil {
		t.Fatal("the merge did not fail")
	}
	bucket.set(faults{})
	check(t, s.Tidy(t.Context(), keepAll, time.Now().Add(2*keepAll.MaxAge)))
	if keys := bucket.keys(""); len(keys) > 0 {
		t.Errorf("%q are left", keys)
	}
}

func TestSegmentsThatOverlapAreReadOnce(t *testing.T) {
	bucket := newMemory()
	s := bucket.open(t)
	writeLog(t, s, "a", "b", "c", "d")
	r := s.tenants[team].records["c"]
	parts := append([]*segment{}, r.segments...)
	check(t, s.merge(t.Context(), r, parts[:3]))
	check(t, s.merge(t.Context(), r, parts[1:]))
	for range 2 {
		s = bucket.open(t)
		if wantLog(t, s, "abcd"); viewOf(t, s).Extent("log").Size != 4 {
			t.Errorf("the extent is %+v", viewOf(t, s).Extent("log"))
		}
		check(t, s.Tidy(t.Context(), keepAll, time.Now()))
	}
}

func TestAnOpenViewKeepsOnlyItsOwnSegments(t *testing.T) {
	bucket := newMemory()
	s := bucket.open(t)
	writeLog(t, s, "a")
	v := viewOf(t, s)
	writeLog(t, s, "b", "c", "d")
	check(t, s.Tidy(t.Context(), keepAll, time.Now()))
	if got := read(t, v, "log", 0); got != "a" || len(bucket.keys("")) != 2 {
		t.Errorf("the view has %q, and the record is %q", got, bucket.keys(""))
	}
	v.Close()
	if check(t, s.Tidy(t.Context(), keepAll, time.Now())); len(bucket.keys("")) != 1 {
		t.Errorf("the record is %q", bucket.keys(""))
	}
}

func TestNoMergeMakesAHeaderTooLargeToRead(t *testing.T) {
	bucket := newMemory()
	s := bucket.open(t)
	const streams = 25_000
	w, long := openWriter(t, s, team, "c"), strings.Repeat("<", 500) // JSON takes six bytes for each.
	for i := range streams {
		w.Add(Chunk{Stream: fmt.Sprint(long, i)})
	}
	w.Close()
	check(t, s.Tidy(t.Context(), keepAll, time.Now()))
	if got := len(viewOf(t, s).Streams("")); got != streams {
		t.Errorf("%d streams are left of %d", got, streams)
	}
}
