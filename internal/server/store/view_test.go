package store

import (
	"bytes"
	"encoding/hex"
	"errors"
	"slices"
	"testing"
	"time"
)

func cutHeader(data []byte) []byte { return data[:preambleSize+3] }

func TestLargeTextIsReadFromAnyPosition(t *testing.T) {
	s, text := newMemory().open(t), noise(5*MaxChunk+17)
	w := openWriter(t, s, team, "c")
	for chunk := range slices.Chunk(text, MaxChunk) {
		w.Add(Chunk{Stream: "log", Text: chunk})
	}
	w.Close()
	v := viewOf(t, s)
	for _, from := range []int{0, 1, MaxChunk - 1, MaxChunk, 4 * MaxChunk, len(text) - 1, len(text), len(text) + 9} {
		if got := read(t, v, "log", int64(from)); got != string(text[min(from, len(text)):]) {
			t.Errorf("from %d there are %d other bytes", from, len(got))
		}
	}
}

func TestAHeaderLargerThanTheFirstReadIsReadWhole(t *testing.T) {
	bucket := newMemory()
	w := openWriter(t, bucket.open(t), team, "c")
	for name := range slices.Chunk(noise(2*headerGuess), 32) {
		w.Add(Chunk{Stream: hex.EncodeToString(name), Text: []byte("x")})
	}
	w.Close()
	if got := len(viewOf(t, bucket.open(t)).Streams("")); got != headerGuess/16 {
		t.Errorf("there are %d streams", got)
	}
}

func TestADamagedLastHeaderMarksTheEndOfEachOpenStream(t *testing.T) {
	bucket := newMemory()
	w := openWriter(t, bucket.open(t), team, "c")
	commit(t, w, Chunk{Stream: "log", Text: []byte("one"), Cursor: Cursor{Offset: 3}},
		Chunk{Stream: "ended", Text: []byte("all"), Cursor: Cursor{Final: true}})
	commit(t, w, Chunk{Stream: "log", Text: []byte("two"), Cursor: Cursor{Offset: 6}})
	w.Close()
	bucket.damage(bucket.keys("")[1], cutHeader)

	s := bucket.open(t)
	wantLog(t, s, "one<end?>")
	v := viewOf(t, s)
	if !v.Damaged || v.Trimmed || !v.Extent("log").Gaps || v.Extent("ended").Gaps {
		t.Errorf("damaged %t, trimmed %t, %+v and %+v", v.Damaged, v.Trimmed, v.Extent("log"), v.Extent("ended"))
	}
	if got := read(t, v, "ended", 0) + read(t, v, "log", 3); got != "all" {
		t.Errorf("an ended stream and a follower get %q", got)
	}

	// While the source still has it, the lost text is read again.
	if cursor, _ := openWriter(t, s, team, "c").Cursor("log"); cursor.Offset != 3 {
		t.Errorf("the writer resumes at %d", cursor.Offset)
	}
	writeLog(t, s, "two")
	wantLog(t, s, "onetwo")
}

func TestNeighbouringLossesAreOneGap(t *testing.T) {
	bucket := newMemory()
	writeLog(t, bucket.open(t), "a", "b", "c", "d")
	for _, key := range bucket.keys("")[1:3] {
		bucket.damage(key, func(data []byte) []byte { return data[:len(data)-1] })
	}
	s := bucket.open(t)
	if wantLog(t, s, "a<damaged>d"); !viewOf(t, s).Extent("log").Gaps {
		t.Error("the extent hides the gap")
	}
}

func TestWhatRetentionRemovesUnderAViewIsAGap(t *testing.T) {
	s := newMemory().open(t)
	writeLog(t, s, "a", "b")
	v := viewOf(t, s)
	check(t, s.Tidy(t.Context(), keepAll, time.Now().Add(2*keepAll.MaxAge)))
	if got := read(t, v, "log", 0); got != "<removed>" {
		t.Errorf("the log is %q", got)
	}
}

func TestAStoreThatIsDownIsAnErrorAndNoGap(t *testing.T) {
	bucket := newMemory()
	s := bucket.open(t)
	writeLog(t, s, "a")
	bucket.set(faults{reads: true})
	if _, err := s.View(t.Context(), team, "c"); !errors.Is(err, errInjected) {
		t.Errorf("View gives %v", err)
	}
	bucket.set(faults{})
	v := viewOf(t, s)
	bucket.set(faults{reads: true})
	if gaps, err := v.Lines(t.Context(), "log", 0, func([]byte) {}); !errors.Is(err, errInjected) || gaps != nil {
		t.Errorf("Lines gives %q, %v", gaps, err)
	}
}

func TestSmallChunksOfOneWriteTakeOneRead(t *testing.T) {
	bucket := newMemory()
	s := bucket.open(t)
	w := openWriter(t, s, team, "c")
	for range 200 {
		w.Add(Chunk{Stream: "log", Text: []byte("x")})
		w.Add(Chunk{Stream: "other", Text: []byte("y")})
	}
	w.Close()
	if wantLog(t, s, string(bytes.Repeat([]byte("x"), 200))); bucket.reads != 2 {
		t.Errorf("the header and the text took %d reads", bucket.reads)
	}
}

func TestValuesSkipsWhatIsNotJSONAndReturnsTheGaps(t *testing.T) {
	s := newMemory().open(t)
	commit(t, openWriter(t, s, team, "c"),
		Chunk{Stream: "log", Text: []byte("1\nx\n")}, Chunk{Stream: "log", Gap: "Lost.", Text: []byte("2\n")})
	var got []int
	v := viewOf(t, s)
	gaps, err := Values(t.Context(), v, "log", func(n int) { got = append(got, n) })
	if check(t, err); !slices.Equal(got, []int{1, 2}) || !slices.Equal(gaps, []string{"Lost."}) ||
		!slices.Equal(v.Gaps("log"), gaps) {
		t.Errorf("the values are %v, and the gaps %q", got, gaps)
	}
}
