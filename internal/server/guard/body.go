package guard

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// body is a request's, and fails if it is too large or too slow.
type body struct {
	io.ReadCloser
	reads deadline
	// overHTTP1 means that the server itself reads what the handler has left, which needs a deadline too.
	overHTTP1 bool
	// patience is how long the sender may still keep us waiting. Time that the handler takes does not count.
	patience time.Duration

	ended   atomic.Bool
	refused atomic.Pointer[refusal]
}

func newBody(r *http.Request, controller *http.ResponseController) *body {
	b := &body{ReadCloser: r.Body, overHTTP1: r.ProtoMajor == 1, patience: sendPause}
	b.reads.apply = controller.SetReadDeadline
	b.ended.Store(r.ContentLength == 0)
	if b.holdsConnection() {
		b.reads.within(sendPause)
	}
	return b
}

// holdsConnection reports whether the server would wait for the rest of the body before it sends a reply.
func (b *body) holdsConnection() bool { return b.overHTTP1 && !b.ended.Load() }

// bound sets a limit on the size, and refuses a request that declares more.
func (b *body) bound(r *http.Request, limit int64) *refusal {
	if r.ContentLength > limit {
		return tooLarge(limit)
	}
	b.ReadCloser = http.MaxBytesReader(nil, b.ReadCloser, limit)
	return nil
}

func tooLarge(limit int64) *refusal {
	return refusalOf("size", http.StatusRequestEntityTooLarge,
		fmt.Sprintf("the request's body is over the limit of %sB", resource.NewQuantity(limit, resource.BinarySI)))
}

var errTooSlow = refusalOf("pace", http.StatusRequestTimeout, fmt.Sprintf(
	"the request's body paused for %s, or came at under %d KiB a second", sendPause, sendBytesPerSecond>>10))

func (b *body) Read(buffer []byte) (int, error) {
	if b.ended.Load() {
		return 0, io.EOF
	}
	began := time.Now()
	b.reads.within(b.patience)
	n, err := b.ReadCloser.Read(buffer)
	b.patience -= time.Since(began)

	if large, found := errors.AsType[*http.MaxBytesError](err); found {
		b.refused.Store(tooLarge(large.Limit))
	} else if errors.Is(err, os.ErrDeadlineExceeded) && !b.reads.handlersHasPassed() {
		b.refused.Store(errTooSlow)
	}
	b.patience = min(sendPause, b.patience+time.Duration(n)*time.Second/sendBytesPerSecond)
	if b.ended.Store(errors.Is(err, io.EOF)); !b.holdsConnection() {
		b.reads.lift()
	}
	return n, err
}
