package jobsapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// maxExchange carries the largest package over a link of 1 Mbit/s.
const maxExchange = 15 * time.Minute

var (
	errNoAnswer = refusal(http.StatusServiceUnavailable, "Ray does not answer; its head may still be starting")
	errTimeout  = refusal(http.StatusGatewayTimeout, "Ray did not answer in time; a change may have taken effect")
	errNotRay   = refusal(http.StatusBadGateway, "the reply is a redirect, is too large, or is not one that Ray gives")
	errTooLarge = refusal(http.StatusRequestEntityTooLarge, "Ray takes less than %d MiB", ray.MaxPackage>>20)
)

// upstream is where a request's method and body go.
type upstream struct {
	transport http.RoundTripper
	url       string
	header    http.Header
	// silence is how long no byte may move.
	silence time.Duration
}

// exchange sends a request once, and follows no redirect. Its errors are fit for the caller.
func (u upstream) exchange(in *http.Request, use func(*http.Response) error) error {
	if in.ContentLength >= ray.MaxPackage {
		return errTooLarge
	}
	ctx, cancel := context.WithTimeoutCause(in.Context(), maxExchange, errTimeout)
	defer cancel()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	silent := time.AfterFunc(u.silence, func() { giveUp(errTimeout) })
	defer silent.Stop()
	moved := func() { silent.Reset(u.silence) }

	request, err := http.NewRequestWithContext(ctx, in.Method, u.url, nil)
	if err != nil {
		return err
	}
	request.Header = u.header
	if in.ContentLength != 0 && in.Method != http.MethodGet {
		request.ContentLength = in.ContentLength
		request.Body = watchedBody{http.MaxBytesReader(nil, in.Body, ray.MaxPackage-1), moved}
	}
	response, err := u.transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		response.Body = watchedBody{response.Body, moved}
		err = use(response)
	}
	return explain(ctx, err)
}

// explain leaves out the words of a network's error, which name addresses and may quote the tenant's reply.
func explain(ctx context.Context, err error) error {
	_, isRays := errors.AsType[rayError](err)
	_, isOurs := errors.AsType[*apierrors.StatusError](err)
	if err == nil || isRays || isOurs && ctx.Err() == nil {
		return err
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return errTooLarge
	}
	if cause, known := errors.AsType[*apierrors.StatusError](context.Cause(ctx)); known {
		return cause
	}
	if ctx.Err() != nil {
		return refusal(http.StatusServiceUnavailable, "your login has ended, or your rights cannot be confirmed")
	}
	return errNoAnswer
}

type watchedBody struct {
	io.ReadCloser
	moved func()
}

func (b watchedBody) Read(data []byte) (int, error) {
	defer b.moved()
	return b.ReadCloser.Read(data)
}
