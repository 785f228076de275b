package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/driver"
	"gocloud.dev/gcerrors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/test/fixture"
)

func TestMain(m *testing.M) {
	fixture.SeedProperties(20260301)
	slog.SetDefault(slog.New(slog.DiscardHandler))
	// The codecs make their channels at first use, which must not be in a bubble of synctest.
	_, _ = decoder.DecodeAll(encoder.EncodeAll([]byte("text"), nil), nil)
	m.Run()
}

var (
	team    = Tenant{"team", "uid-1"}
	keepAll = Retention{MaxAge: 720 * time.Hour, MaxSize: 1 << 40, Lives: func(types.UID) bool { return false }}

	errInjected, errNoKey = errors.New("injected"), errors.New("no such key")
)

// faults are how a memory misbehaves.
type faults struct {
	// writes fail. With land they take effect first, and with late only when landLate is called.
	// So do deletions with late.
	writes, land, late bool
	// writesAbove makes only larger objects fail, as a nearly full disk does.
	writesAbove int
	// deletions fail once so many more have succeeded.
	deletions      bool
	deletionsAfter int
	undeletable    string
	reads, hang    bool
}

// memory is a bucket's driver with faults.
type memory struct {
	driver.Bucket
	mu      sync.Mutex
	objects map[string]memoryObject
	// late are the requests that have failed, and may yet take effect. A deletion has no data.
	late   map[string]memoryObject
	faults faults
	// written counts bytes, and reads requests.
	written, reads int
}

type memoryObject struct {
	data     []byte
	modified time.Time
}

func newMemory() *memory {
	return &memory{objects: map[string]memoryObject{}, late: map[string]memoryObject{}}
}

func (m *memory) locked(use func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	use()
}

func (m *memory) set(f faults) { m.locked(func() { m.faults = f }) }

// landLate lets one request take effect, counted in the order of their keys.
func (m *memory) landLate(which int) {
	m.locked(func() {
		keys := slices.Sorted(maps.Keys(m.late))
		if len(keys) == 0 {
			return
		}
		key := keys[which%len(keys)]
		if m.objects[key] = m.late[key]; m.late[key].data == nil {
			delete(m.objects, key)
		}
		delete(m.late, key)
	})
}

func (m *memory) keys(part string) (keys []string) {
	m.locked(func() { keys = slices.Sorted(maps.Keys(m.objects)) })
	return slices.DeleteFunc(keys, func(key string) bool { return !strings.Contains(key, part) })
}

func (m *memory) damage(key string, change func([]byte) []byte) {
	m.locked(func() {
		m.objects[key] = memoryObject{change(bytes.Clone(m.objects[key].data)), m.objects[key].modified}
	})
}

func (m *memory) Close() error { return nil }

func (m *memory) ErrorCode(err error) gcerrors.ErrorCode {
	if errors.Is(err, errNoKey) {
		return gcerrors.NotFound
	}
	return gcerrors.Unknown
}

func (m *memory) ListPaged(ctx context.Context, options *driver.ListOptions) (*driver.ListPage, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.faults.hang {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	page := &driver.ListPage{}
	for _, key := range slices.Sorted(maps.Keys(m.objects)) {
		if len(page.Objects) == options.PageSize {
			page.NextPageToken = []byte(page.Objects[options.PageSize-1].Key)
			break
		}
		if o := m.objects[key]; strings.HasPrefix(key, options.Prefix) && key > string(options.PageToken) {
			listed := &driver.ListObject{Key: key, Size: int64(len(o.data)), ModTime: o.modified}
			page.Objects = append(page.Objects, listed)
		}
	}
	return page, nil
}

type memoryReader struct {
	driver.Reader
	from io.Reader
}

func (r memoryReader) Read(buffer []byte) (int, error)    { return r.from.Read(buffer) }
func (memoryReader) Close() error                         { return nil }
func (memoryReader) Attributes() *driver.ReaderAttributes { return &driver.ReaderAttributes{} }

func (m *memory) NewRangeReader(
	_ context.Context, key string, offset, length int64, _ *driver.ReaderOptions,
) (driver.Reader, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	o, found := m.objects[key]
	switch m.reads++; {
	case m.faults.reads:
		return nil, errInjected
	case !found:
		return nil, errNoKey
	case length < 0:
		length = int64(len(o.data))
	}
	return memoryReader{from: io.NewSectionReader(bytes.NewReader(o.data), offset, length)}, nil
}

type memoryWriter struct {
	bytes.Buffer
	ctx context.Context
	to  *memory
	key string
}

func (m *memory) NewTypedWriter(ctx context.Context, key, _ string, _ *driver.WriterOptions) (driver.Writer, error) {
	return &memoryWriter{ctx: ctx, to: m, key: key}, nil
}

func (w *memoryWriter) Close() (err error) {
	m, o := w.to, memoryObject{w.Bytes(), time.Now()}
	var f faults
	if m.locked(func() { f = m.faults }); f.hang {
		time.Sleep(time.Hour) // As a volume does, it ignores the context.
	}
	if err := w.ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if f.writes && w.Len() > f.writesAbove {
		err = errInjected
	}
	if err == nil || f.land {
		m.objects[w.key], m.written = o, m.written+w.Len()
	} else if f.late {
		m.late[w.key] = o
	}
	return err
}

func (m *memory) Delete(_ context.Context, key string, _ *driver.DeleteOptions) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.faults.deletionsAfter--; m.faults.deletions && m.faults.deletionsAfter < 0 || key == m.faults.undeletable {
		if m.faults.late {
			m.late[key] = memoryObject{}
		}
		return errInjected
	}
	if _, found := m.objects[key]; !found {
		return errNoKey
	}
	delete(m.objects, key)
	return nil
}

// tester is a testing.T or a rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Context() context.Context
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func (m *memory) open(t tester) *Store {
	t.Helper()
	s, err := Open(t.Context(), &Bucket{blobs: blob.NewBucket(m)})
	check(t, err)
	return s
}

func openWriter(t tester, s *Store, tenant Tenant, id types.UID) *Writer {
	t.Helper()
	w, err := s.OpenWriter(t.Context(), tenant, id)
	check(t, err)
	return w
}

// commit stores the chunks as one segment.
func commit(t tester, w *Writer, chunks ...Chunk) {
	t.Helper()
	for _, chunk := range chunks {
		w.Add(chunk)
	}
	w.Hurry()
	check(t, w.Wait(t.Context()))
}

// writeLog stores each text as a segment of the stream "log" in team's record "c".
func writeLog(t tester, s *Store, texts ...string) {
	t.Helper()
	w := openWriter(t, s, team, "c")
	defer w.Close()
	for _, text := range texts {
		commit(t, w, Chunk{Stream: "log", Text: []byte(text)})
	}
}

func viewOf(t tester, s *Store) *View {
	t.Helper()
	v, err := s.View(t.Context(), team, "c")
	check(t, err)
	return v
}

var gapNames = map[string]string{gapRemoved: "<removed>", gapDamaged: "<damaged>", gapDamagedEnd: "<end?>"}

// read returns a stream with its gaps in their places.
func read(t tester, v *View, stream string, from int64) string {
	t.Helper()
	var all strings.Builder
	check(t, v.Read(t.Context(), stream, from, func(text []byte, gap string) error {
		if name, own := gapNames[gap]; own {
			gap = name
		}
		all.WriteString(gap + string(text))
		return nil
	}))
	return all.String()
}

func wantLog(t tester, s *Store, want string) {
	t.Helper()
	v := viewOf(t, s)
	defer v.Close()
	if got := read(t, v, "log", 0); got != want {
		t.Fatalf("the log is %.200q, want %.200q", got, want)
	}
}

// noise does not compress.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}
