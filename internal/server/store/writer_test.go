package store

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func wantHealth(t *testing.T, s *Store, after time.Duration, want bool) {
	t.Helper()
	time.Sleep(after)
	if synctest.Wait(); s.Healthy() != want {
		t.Fatalf("after %s, Healthy is %t", after, !want)
	}
}

func TestTextIsStoredWithinASecondUnasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := newMemory()
		s := bucket.open(t)
		w := openWriter(t, s, team, "c")
		for range 10 {
			w.Add(Chunk{Stream: "log", Text: []byte("x")})
			time.Sleep(commitInterval / 10)
		}
		synctest.Wait()
		wantLog(t, s, "xxxxxxxxxx")
		w.Close()
		w.Add(Chunk{Stream: "log", Text: []byte("late")})
		if time.Sleep(time.Minute); len(bucket.keys("")) != 1 {
			t.Errorf("the record is %q", bucket.keys(""))
		}
	})
}

func heapSize() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryIsBoundedWhileTheStoreIsDownAndNothingIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket, text, before := newMemory(), noise(MaxChunk/2), heapSize()
		s := bucket.open(t)
		bucket.set(faults{writes: true})
		var writers []*Writer
		added := map[types.UID]int64{}
		for i := range 20 {
			id := types.UID(fmt.Sprint(i))
			w := openWriter(t, s, team, id)
			for writers = append(writers, w); w.HasRoom(); synctest.Wait() {
				w.Add(Chunk{Stream: "log", Text: text})
				added[id] += int64(len(text))
			}
			if added[id] > maxBufferedEach {
				t.Fatalf("one record holds %d bytes", added[id])
			}
		}
		if grown := heapSize() - before; grown > maxBufferedAll*13/10 || added["0"] == 0 {
			t.Errorf("the heap has grown by %d MiB", grown>>20)
		}

		bucket.set(faults{})
		for i, w := range writers {
			w.Close()
			id := types.UID(fmt.Sprint(i))
			v, err := s.View(t.Context(), team, id)
			if check(t, err); v.Extent("log").Size != added[id] || v.Extent("log").Gaps {
				t.Errorf("record %s has %+v of %d bytes", id, v.Extent("log"), added[id])
			}
		}
		if left := s.buffered.Load(); left != 0 {
			t.Errorf("%d bytes still count as waiting", left)
		}
	})
}

func TestWaitFailsWhenTheWriterIsStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := newMemory()
		s := bucket.open(t)
		bucket.set(faults{writes: true})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		w, err := s.OpenWriter(ctx, team, "c")
		check(t, err)
		w.Add(Chunk{Stream: "log", Text: []byte("x")})
		if err := w.Wait(t.Context()); err == nil || s.buffered.Load() != 0 {
			t.Errorf("Wait gives %v, and %d bytes count as waiting", err, s.buffered.Load())
		}
	})
}

func TestHealthFollowsAStoreThatNothingIsWrittenTo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := newMemory()
		bucket.set(faults{writes: true})
		s := bucket.open(t)
		go s.KeepTidy(t.Context(), keepAll)
		wantHealth(t, s, 0, false)
		bucket.set(faults{})
		wantHealth(t, s, failingProbeInterval, true)
		bucket.set(faults{writes: true})
		wantHealth(t, s, probeInterval, false)
		if tenants := bucket.open(t).Tenants(""); len(tenants) > 0 {
			t.Errorf("the probe made the tenants %v", tenants)
		}
	})
}

func TestAProbeThatFitsDoesNotHideAFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := newMemory()
		s := bucket.open(t)
		bucket.set(faults{writes: true, writesAbove: blockSize})
		go s.KeepTidy(t.Context(), keepAll)
		openWriter(t, s, team, "c").Add(Chunk{Stream: "log", Text: noise(2 * blockSize)})
		for range 200 {
			wantHealth(t, s, time.Second, false)
		}
	})
}

func TestAWriteThatHangsCountsAsAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := newMemory()
		s := bucket.open(t)
		bucket.set(faults{hang: true})
		w := openWriter(t, s, team, "c")
		w.Add(Chunk{Stream: "log", Text: []byte("x")})
		wantHealth(t, s, commitInterval+requestTimeout, false)
		bucket.set(faults{})
		w.Close()
		wantLog(t, s, "x")
	})
}
