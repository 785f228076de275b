package record

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/server/tasks"
)

const (
	maxPush  = 64 << 20
	maxEvent = 1 << 20
	// maxPushesEach is how many requests of a namespace are read at once.
	maxPushesEach = 4
	// pushTimeout is below the three seconds after which Ray sends a batch again.
	pushTimeout = 2500 * time.Millisecond
	// A node sends one batch at a time. After one of largePush events it has more, so its write is hurried.
	largePush = 200
	// eventsPerWrite bounds the memory of a request.
	eventsPerWrite = 10_000
	// lossNoteInterval keeps a sender of nonsense from filling the record with notes.
	lossNoteInterval = time.Minute
)

var (
	errEventTooLarge = fmt.Errorf("an event is larger than %d MiB", maxEvent>>20)
	errShape         = errors.New("they are not in the form that Ray 2.52 and later send")
	errTooManyJobs   = errors.New("the cluster starts more jobs than history takes")
)

// ServeEvents takes a batch of events from one pod's Ray, for that pod's cluster alone. Ray sends a batch
// again until it gets a 2xx, and nothing else meanwhile. So what can never be taken is dropped with a 2xx too.
func (r *Recorder) ServeEvents(w http.ResponseWriter, request *http.Request) {
	n := r.pods.get(types.NamespacedName{Namespace: request.PathValue("namespace"), Name: request.PathValue("pod")})
	if n == nil || n.key == "" || subtle.ConstantTimeCompare([]byte(n.key), []byte(request.PathValue("key"))) != 1 {
		http.NotFound(w, request)
		return
	}
	c, writer := n.cluster, n.cluster.writerIfOpen()
	if !c.recorded() {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(2 * pushTimeout))
	if writer == nil && c.holdPush(request) {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	if writer == nil || !writer.HasRoom() {
		c.backlog.begin()
		http.Error(w, errNoRoom.Error(), http.StatusServiceUnavailable)
		return
	}
	ctx, cancel := context.WithTimeout(request.Context(), pushTimeout)
	defer cancel()
	count, err := c.admit(ctx, request, writer)
	if err != nil {
		http.Error(w, "too many events; send them again", http.StatusTooManyRequests)
		return
	}
	if c.backlog.mayHaveOverflowed(count) {
		tasks.NoteLoss(writer, "Some of Ray's events may be missing: many came while history could not take them.")
	}
	// The reply lets Ray forget them. While the store is down, memory is still safer than Ray's buffer.
	if count >= largePush {
		writer.Hurry()
	}
	if r.store.Healthy() {
		_ = writer.Wait(ctx)
	}
	c.lastPush.Store(time.Now().UnixNano())
	w.WriteHeader(http.StatusNoContent)
}

// admit reads a batch within the limits. An error asks for it again.
func (c *cluster) admit(ctx context.Context, request *http.Request, writer *store.Writer) (count int, _ error) {
	size := request.ContentLength
	if size > maxPush {
		c.noteLoss(writer, fmt.Errorf("a batch is larger than %d MiB", maxPush>>20))
		return 0, nil
	}
	if size < 0 {
		size = maxPush
	}
	if err := c.eventRate.WaitN(ctx, int(size)); err != nil {
		return 0, err
	}
	if err := c.learnJobSecrets(ctx); err != nil {
		return 0, err
	}
	pushes := c.recorder.intakes.setOnce(c.namespace, semaphore.NewWeighted(maxPushesEach))
	err := withSlot(ctx, pushes, func() error {
		c.lastPush.Store(time.Now().UnixNano())
		body := &pushBody{from: io.LimitReader(request.Body, maxPush)}
		var lost error
		count, lost = c.decode(body, writer)
		if lost != nil && body.failure == nil {
			c.noteLoss(writer, lost)
		}
		return body.failure
	})
	eventsTaken.WithLabelValues("stored").Add(float64(count))
	return count, err
}

// decode stores all the events that can be read, and returns the last reason for leaving some out.
func (c *cluster) decode(body *pushBody, writer *store.Writer) (count int, lost error) {
	batch, events := tasks.NewBatch(c.knownSecrets()), json.NewDecoder(body)
	write := func() {
		if c.streamRate.AllowN(time.Now(), batch.NewStreamCount(writer)) {
			batch.WriteTo(writer)
		} else {
			batch, lost = tasks.NewBatch(c.knownSecrets()), errTooManyJobs
		}
	}
	defer write()
	body.allowed = maxEvent
	if opening, _ := events.Token(); opening != json.Delim('[') {
		return 0, errShape
	}
	for events.More() {
		var event tasks.Event
		position := events.InputOffset()
		body.allowed = maxEvent
		switch err := events.Decode(&event); {
		case errors.Is(err, errEventTooLarge):
			return count, err
		case err != nil && events.InputOffset() <= position+1: // Not JSON.
			return count, errShape
		case err != nil:
			lost = errShape
			continue
		}
		batch.Add(&event)
		count++
		if count%eventsPerWrite != 0 {
			continue
		}
		write()
		if !writer.HasRoom() {
			body.failure = errNoRoom
			break
		}
	}
	return count, lost
}

func (c *cluster) noteLoss(writer *store.Writer, why error) {
	eventsTaken.WithLabelValues("dropped").Inc()
	if last, now := c.lastLoss.Load(), time.Now(); now.Sub(time.Unix(0, last)) > lossNoteInterval &&
		c.lastLoss.CompareAndSwap(last, now.UnixNano()) {
		tasks.NoteLoss(writer, "Some of Ray's events were dropped: "+why.Error()+".")
	}
}

// pushBody bounds what is read for one event, and tells a broken connection from bad content.
type pushBody struct {
	from    io.Reader
	allowed int
	// failure asks for the batch again.
	failure error
}

func (b *pushBody) Read(buffer []byte) (int, error) {
	if b.allowed <= 0 {
		return 0, errEventTooLarge
	}
	size, err := b.from.Read(buffer[:min(len(buffer), b.allowed)])
	if b.allowed -= size; err != nil && !errors.Is(err, io.EOF) {
		b.failure = err
	}
	return size, err
}
