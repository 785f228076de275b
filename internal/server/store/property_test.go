package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// source is what a stream should hold. A gap is "#", which takes one position as a byte does.
func source(stream string, from, to int64) []byte {
	text := make([]byte, 0, to-from)
	for i := from; i < to; i++ {
		if i%53 == 7 {
			text = append(text, '#')
		} else {
			text = append(text, 'a'+byte((i*i/3+i+int64(len(stream)))%26))
		}
	}
	return text
}

var modelStreams = []string{"a", "bb", "ccc"}

// model copies sources into a record as a recorder does: after a start it goes on from the stored cursors.
type model struct {
	bucket *memory
	store  *Store
	writer *Writer
	kill   context.CancelFunc
	// added is how far each source was given to this writer, and furthest to any. durable is known to be stored.
	added, furthest, durable map[string]int64
	// held is a view that stays open, and heldEnds what it had when it was made.
	held     *View
	heldEnds map[string]int64
}

func (m *model) start(t *rapid.T) {
	m.bucket.set(faults{})
	time.Sleep(time.Millisecond)
	m.store, m.held = m.bucket.open(t), nil
	if rapid.Bool().Draw(t, "tidy before the writer opens") {
		check(t, m.store.Tidy(t.Context(), keepAll, time.Now()))
	}
	var ctx context.Context
	var err error
	ctx, m.kill = context.WithCancel(t.Context())
	m.writer, err = m.store.OpenWriter(ctx, team, "c")
	check(t, err)
	for _, stream := range modelStreams {
		cursor, _ := m.writer.Cursor(stream)
		if cursor.Offset < m.durable[stream] || cursor.Offset > m.furthest[stream] {
			t.Fatalf("%s resumes at %d, want %d to %d", stream, cursor.Offset, m.durable[stream], m.furthest[stream])
		}
		m.added[stream] = cursor.Offset
	}
}

func (m *model) stop() {
	m.kill()
	m.writer.Close()
}

func (m *model) add(stream string, size int64) {
	from := m.added[stream]
	text, chunk := string(source(stream, from, from+size)), Chunk{Stream: stream}
	if strings.HasPrefix(text, "#") {
		text, chunk.Gap, from = text[1:], "#", from+1
	}
	text, _, _ = strings.Cut(text, "#")
	m.added[stream] = from + int64(len(text))
	m.furthest[stream] = max(m.furthest[stream], m.added[stream])
	chunk.Text, chunk.Cursor.Offset = []byte(text), m.added[stream]
	m.writer.Add(chunk)
}

func (m *model) commit(t *rapid.T) {
	m.bucket.set(faults{})
	m.add(modelStreams[0], 0)
	commit(t, m.writer)
	maps.Copy(m.durable, m.added)
}

func (m *model) verify(t *rapid.T, v *View) (ends map[string]int64) {
	ends = map[string]int64{}
	for _, stream := range modelStreams {
		extent := v.Extent(stream)
		want := string(source(stream, 0, extent.End))
		gaps := int64(strings.Count(want, "#"))
		if extent.Cursor.Offset != extent.End || extent.Size != extent.End-gaps || extent.Gaps != (gaps > 0) {
			t.Fatalf("%s has the extent %+v for %q", stream, extent, want)
		}
		for _, from := range []int64{0, rapid.Int64Range(0, extent.End).Draw(t, "from")} {
			if got := read(t, v, stream, from); got != want[from:] {
				t.Fatalf("%s from %d is %q, want %q", stream, from, got, want[from:])
			}
		}
		ends[stream] = extent.End
	}
	return ends
}

func (m *model) invariant(t *rapid.T) {
	synctest.Wait()
	v := viewOf(t, m.store)
	defer v.Close()
	for stream, end := range m.verify(t, v) {
		if end < m.durable[stream] || end > m.added[stream] {
			t.Fatalf("%s ends at %d, want %d to %d", stream, end, m.durable[stream], m.added[stream])
		}
	}
	if m.held != nil && !maps.Equal(m.verify(t, m.held), m.heldEnds) {
		t.Fatalf("an open view has changed")
	}
}

func (m *model) actions() map[string]func(*rapid.T) {
	stream := rapid.SampledFrom(modelStreams)
	someFaults := rapid.SampledFrom([]faults{
		{}, {writes: true}, {writes: true, land: true}, {writes: true, late: true},
		{deletions: true}, {deletions: true, deletionsAfter: 3}, {deletions: true, late: true},
	})
	return map[string]func(*rapid.T){
		"":       m.invariant,
		"add":    func(t *rapid.T) { m.add(stream.Draw(t, "stream"), rapid.Int64Range(0, 60).Draw(t, "size")) },
		"commit": m.commit,
		"commit many": func(t *rapid.T) {
			for i := range rapid.IntRange(2, fanIn+2).Draw(t, "writes") {
				m.add(modelStreams[i%2], 5)
				m.commit(t)
			}
		},
		"let time pass": func(t *rapid.T) {
			m.bucket.set(someFaults.Draw(t, "faults"))
			time.Sleep(2 * commitInterval)
		},
		"tidy": func(t *rapid.T) {
			f := someFaults.Draw(t, "faults")
			m.bucket.set(f)
			if err := m.store.Tidy(t.Context(), keepAll, time.Now()); f == (faults{}) {
				check(t, err)
			}
		},
		"end and tidy": func(t *rapid.T) {
			m.commit(t)
			m.writer.Close()
			m.bucket.set(faults{writes: rapid.Bool().Draw(t, "fails"), late: true})
			_ = m.store.Tidy(t.Context(), keepAll, time.Now())
			m.stop()
			m.start(t)
		},
		"land late": func(t *rapid.T) { m.bucket.landLate(rapid.IntRange(0, 3).Draw(t, "which")) },
		"kill during a write": func(t *rapid.T) {
			m.add(stream.Draw(t, "stream"), rapid.Int64Range(1, 60).Draw(t, "size"))
			m.bucket.set(faults{writes: true, late: true})
			time.Sleep(2 * commitInterval)
			m.stop()
			m.start(t)
		},
		"kill": func(t *rapid.T) {
			m.stop()
			m.start(t)
		},
		"hold a view": func(t *rapid.T) {
			if m.held != nil {
				m.held.Close()
			}
			m.held = viewOf(t, m.store)
			m.heldEnds = m.verify(t, m.held)
		},
	}
}

func TestNoByteIsLostOrDoubledWhateverFails(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			m := &model{bucket: newMemory(), added: map[string]int64{}}
			m.furthest, m.durable = map[string]int64{}, map[string]int64{}
			m.start(t)
			defer func() { m.stop() }()
			t.Repeat(m.actions())

			m.commit(t)
			m.stop()
			m.start(t)
			m.writer.Close()
			check(t, m.store.Tidy(t.Context(), keepAll, time.Now()))
			m.invariant(t)
			if keys := m.bucket.keys("/clusters/"); len(keys) > 1 {
				t.Fatalf("an ended record of little text is left as %q", keys)
			}
		})
	})
}

func TestViewsAreWholeWhileARecordIsWrittenAndMerged(t *testing.T) {
	s, done := openFolder(t, t.TempDir()), make(chan struct{})
	w := openWriter(t, s, team, "c")
	var want strings.Builder
	for i := range 5 * fanIn {
		fmt.Fprintln(&want, i)
	}
	go func() {
		defer close(done)
		defer w.Close()
		for line := range strings.Lines(want.String()) {
			w.Add(Chunk{Stream: "log", Text: []byte(line)})
			w.Hurry()
			_ = w.Wait(t.Context())
		}
	}()
	tidied := make(chan error)
	go func() {
		var err error
		for ended := false; !ended && err == nil; time.Sleep(time.Millisecond) {
			ended = isClosed(done)
			err = s.Tidy(t.Context(), keepAll, time.Now())
		}
		tidied <- err
	}()
	for seen := 0; !isClosed(done); {
		v := viewOf(t, s)
		got := read(t, v, "log", 0)
		if v.Close(); !strings.HasPrefix(want.String(), got) || len(got) < seen {
			t.Errorf("after %d bytes a view has %q", seen, got)
		}
		seen = len(got)
	}
	check(t, <-tidied)
	wantLog(t, s, want.String())
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func TestDamageAnywhereIsAGapAndNeverWrongText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bucket, texts := newMemory(), []string{"first\n", "second\n", "third\n"}
		writeLog(t, bucket.open(t), texts...)
		hit := rapid.IntRange(0, 2).Draw(t, "segment")
		bucket.damage(bucket.keys("")[hit], func(data []byte) []byte {
			at := rapid.IntRange(0, 999).Draw(t, "thousandths") * len(data) / 1000
			if rapid.Bool().Draw(t, "truncate") {
				return data[:at]
			}
			data[at] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
			return data
		})
		// A frame has a few bits without meaning.
		allowed := []string{strings.Join(texts, ""), "first\nsecond\n<end?>"}[:1+hit/2]
		texts[hit] = "<damaged>"
		allowed = append(allowed, strings.Join(texts, ""))
		s := bucket.open(t)
		for range 2 {
			v := viewOf(t, s)
			if got := read(t, v, "log", 0); !slices.Contains(allowed, got) {
				t.Fatalf("the log is %q, want one of %q", got, allowed)
			}
			v.Close()
			check(t, s.Tidy(t.Context(), keepAll, time.Now()))
		}
	})
}
