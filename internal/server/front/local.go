package front

import (
	"io"
	"log/slog"
	"net/http"
	"runtime/debug"
	"sync"

	"github.com/remora-ray/remora/internal/server/access"
)

// Local returns a transport that calls a Front in this process, as a caller who has logged in. So the console
// and the API read history through the plugin's client, and under the same rules.
func Local(front http.Handler, caller *access.Caller) http.RoundTripper { return local{front, caller} }

type local struct {
	front  http.Handler
	caller *access.Caller
}

func (l local) RoundTrip(request *http.Request) (*http.Response, error) {
	body, pipe := io.Pipe()
	w := &pipedResponse{PipeWriter: pipe, header: http.Header{}, status: make(chan int, 1)}
	go func() {
		defer func() {
			w.WriteHeader(http.StatusOK)
			err := request.Context().Err()
			if failure := recover(); failure != nil {
				if failure != http.ErrAbortHandler { //nolint:errorlint // It is never wrapped.
					slog.Error("Cannot answer a request", "panic", failure, "stack", string(debug.Stack()))
				}
				err = io.ErrUnexpectedEOF
			}
			_ = pipe.CloseWithError(err)
		}()
		l.front.ServeHTTP(w, request.WithContext(access.WithCaller(request.Context(), l.caller)))
	}()
	status := <-w.status
	return &http.Response{StatusCode: status, Status: http.StatusText(status), Body: body, Request: request}, nil
}

type pipedResponse struct {
	*io.PipeWriter
	header http.Header
	status chan int
	once   sync.Once
}

func (p *pipedResponse) Header() http.Header { return p.header }

func (p *pipedResponse) WriteHeader(status int) { p.once.Do(func() { p.status <- status }) }

func (p *pipedResponse) Write(data []byte) (int, error) {
	p.WriteHeader(http.StatusOK)
	return p.PipeWriter.Write(data)
}
