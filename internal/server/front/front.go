// Package front serves history and takes packages over HTTP, each request within its caller's own Kubernetes rights.
package front

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/usage"
	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/archive"
	"github.com/remora-ray/remora/internal/server/ledger"
	"github.com/remora-ray/remora/internal/server/packages"
	"github.com/remora-ray/remora/internal/server/web"
)

const (
	// maxQuerySize has room for the hashes of the largest package.
	maxQuerySize = 256 << 10
	// maxRequestsEach is how many requests one user may have in flight.
	maxRequestsEach = 16
	// requestTimeout bounds a whole download. stallTimeout ends one that is not read.
	requestTimeout = time.Hour
	stallTimeout   = time.Minute
)

// Front is an http.Handler.
type Front struct {
	http.Handler
	archive  *archive.Archive
	tickets  *access.Tickets
	rights   *access.Rights
	packages *packages.Packages
	ledger   *ledger.Ledger

	mu       sync.Mutex
	inFlight map[string]int
}

// New returns the routes of packages history and usage.
func New(
	from *archive.Archive, stored *packages.Packages, hours *ledger.Ledger, tickets *access.Tickets,
	rights *access.Rights,
) *Front {
	routes := http.NewServeMux()
	f := &Front{
		Handler: routes, archive: from, packages: stored, ledger: hours, tickets: tickets, rights: rights,
		inFlight: map[string]int{},
	}
	routes.Handle("POST "+history.UploadPath, serveWithBytes(f, f.upload))
	routes.Handle("POST "+history.RenewPath, serve(f, f.renew))
	routes.Handle("POST "+usage.Path, serve(f, f.usage))
	routes.Handle("POST "+history.RunsPath, serve(f, f.runs))
	routes.Handle("POST "+history.DetailPath, serve(f, f.onRun(serveDetail)))
	for path, answer := range map[string]runHandler{
		history.FilesPath: serveFiles, history.LogPath: serveLog, history.SearchPath: serveSearch,
		history.TasksPath: serveTasks, history.TracePath: serveTrace, history.DownloadPath: serveDownload,
		history.OutputsPath: serveOutputs, history.OutputPath: serveOutput,
	} {
		routes.Handle("POST "+path, serve(f, f.onRun(answer, access.ReadLogs)))
	}
	return f
}

// reply is the body of a success. Until its first byte, an error can still be sent instead.
type reply struct {
	w       http.ResponseWriter
	started bool
}

func (r *reply) Write(data []byte) (int, error) {
	if !r.started {
		// The API server's proxy would rewrite what it takes for a page.
		r.w.Header().Set("Content-Type", "application/octet-stream")
		r.started = true
	}
	_ = http.NewResponseController(r.w).SetWriteDeadline(time.Now().Add(stallTimeout))
	return r.w.Write(data)
}

func (r *reply) json(value any, err error) error {
	if err != nil {
		return err
	}
	return json.NewEncoder(r).Encode(value)
}

// serve lets only a known caller reach a handler.
func serve[Q any](f *Front, handle func(context.Context, *access.Caller, Q, *reply) error) http.HandlerFunc {
	return serveWithBytes(f, func(ctx context.Context, caller *access.Caller, query Q, _ io.Reader, out *reply) error {
		return handle(ctx, caller, query, out)
	})
}

// serveWithBytes also gives the handler what follows the query in the request.
func serveWithBytes[Q any](
	f *Front, handle func(context.Context, *access.Caller, Q, io.Reader, *reply) error,
) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		ctx, cancel := context.WithTimeout(request.Context(), requestTimeout)
		defer cancel()
		out := &reply{w: w}
		answer := func() error {
			caller, err := f.callerOf(ctx, request)
			if err != nil {
				return err
			}
			defer f.count(caller, -1)
			if f.count(caller, 1) > maxRequestsEach {
				return apierrors.NewTooManyRequests(fmt.Sprintf("you have over %d requests open", maxRequestsEach), 1)
			}
			var query Q
			decoder := json.NewDecoder(io.LimitReader(request.Body, maxQuerySize))
			if err := decoder.Decode(&query); err != nil {
				return apierrors.NewBadRequest("the query cannot be read: " + err.Error())
			}
			return handle(ctx, caller, query, io.MultiReader(decoder.Buffered(), request.Body), out)
		}
		switch err := answer(); {
		case err == nil:
		case out.started:
			panic(http.ErrAbortHandler) // So that a part is not taken for the whole.
		case ctx.Err() == nil:
			web.WriteError(w, err)
		}
	}
}

// callerOf returns who logged in to this process, or else the holder of the request's ticket.
func (f *Front) callerOf(ctx context.Context, request *http.Request) (*access.Caller, error) {
	if caller := access.CallerOf(ctx); caller != nil {
		return caller, nil
	}
	return f.tickets.Caller(ctx, request.Header.Get(history.TicketHeader))
}

func (f *Front) count(caller *access.Caller, change int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	count := f.inFlight[caller.Username] + change
	if f.inFlight[caller.Username] = count; count == 0 {
		delete(f.inFlight, caller.Username)
	}
	return count
}
