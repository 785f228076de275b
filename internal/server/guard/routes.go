package guard

import (
	"fmt"
	"net/http"

	"github.com/remora-ray/remora/internal/server/web"
)

// Routes serves the anonymous routes as they are, and all else behind a login. It goes inside All.
func (g *Guard) Routes(
	anonymous web.Routes, login func(http.Handler) http.Handler, private ...web.Routes,
) http.Handler {
	mux := http.NewServeMux()
	for pattern, handler := range anonymous {
		mux.Handle(pattern, g.Anonymous(handler))
	}
	for _, routes := range append(private, web.Routes{"/": http.HandlerFunc(notFound)}) {
		for pattern, handler := range routes {
			mux.Handle(pattern, login(g.User(handler)))
		}
	}
	return mux
}

func notFound(w http.ResponseWriter, r *http.Request) {
	web.WriteError(w, web.Failure(http.StatusNotFound,
		fmt.Sprintf("there is no route for %.16s %.200s; /openapi.json lists them", r.Method, r.URL.Path)))
}
