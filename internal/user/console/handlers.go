package console

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/coder/websocket"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/remora-ray/remora/internal/shared/sleep"
	"github.com/remora-ray/remora/internal/user/view"
)

const (
	maxBodySize = 2 << 20
	// callTimeout bounds a call to the API server on which a user waits.
	callTimeout = time.Minute
	// pingInterval is less than the minute after which proxies close a silent connection.
	pingInterval = 20 * time.Second
)

// serveStream serves a WebSocket on which only the server speaks. Plain responses would soon use up the
// six connections that a browser allows to one host.
func serveStream(send func(context.Context, *http.Request, *websocket.Conn) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		socket, err := websocket.Accept(w, r, nil)
		if err != nil {
			return // Accept has answered.
		}
		defer func() { _ = socket.CloseNow() }()
		ctx, cancel := context.WithCancel(socket.CloseRead(r.Context()))
		defer cancel()
		go func() {
			keepPinging(ctx, socket)
			cancel()
		}()
		if send(ctx, r, socket) == nil {
			_ = socket.Close(websocket.StatusNormalClosure, "") // The page then does not reconnect.
		}
	}
}

// keepPinging returns once a page has stopped reading, or has gone without a word.
func keepPinging(ctx context.Context, socket *websocket.Conn) {
	for sleep.For(ctx, pingInterval) == nil {
		waiting, cancel := context.WithTimeout(ctx, pingInterval)
		err := socket.Ping(waiting)
		if cancel(); err != nil {
			return
		}
	}
}

// serveJSON serves a function that takes JSON and returns JSON.
func serveJSON[In, Out any](answer func(context.Context, *http.Request, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
		defer cancel()
		var in In
		var out any
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBodySize))
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&in)
		if err != nil {
			err = view.Refuse("the request cannot be read: %v", err)
		} else {
			out, err = answer(ctx, r, in)
		}
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			w.WriteHeader(statusOf(err))
			out = map[string]string{"error": explain(err)}
		}
		_ = json.NewEncoder(w).Encode(out)
	}
}

func statusOf(err error) int {
	if _, refused := errors.AsType[*view.RefusedError](err); refused {
		return http.StatusBadRequest
	}
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if answered && status.ErrStatus.Code >= http.StatusBadRequest {
		return int(status.ErrStatus.Code)
	}
	return http.StatusBadGateway
}

// explain returns an error's words for the user, or nothing for nil.
func explain(err error) string {
	if err == nil {
		return ""
	}
	return view.Explain(err)
}

// refFromPath returns the object that a request's path names.
func refFromPath(r *http.Request) (view.Ref, error) {
	kind, known := view.ParseKind(r.PathValue("kind"))
	ref := view.Ref{Kind: kind, Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
	if !known || len(validation.IsDNS1123Label(ref.Namespace)) > 0 || len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
		return ref, view.Refuse("no object can have this address")
	}
	return ref, nil
}
