package kubeapi

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"

	"k8s.io/client-go/rest"

	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/web"
)

// Only these headers go on. Others could impersonate, upgrade the connection, or make a request count as safe to
// send again.
var (
	requestHeaders = []string{"Accept", "Accept-Encoding", "Content-Type", "User-Agent"}
	replyHeaders   = []string{
		"Audit-Id", "Content-Encoding", "Content-Length", "Content-Type", "Retry-After", "Vary", "Warning",
	}
)

// forward sends a request to the API server once, and streams the reply. The path's wildcards must have been checked.
func forward(w http.ResponseWriter, r *http.Request, query string) error {
	config := access.CallerOf(r.Context()).Client.Config()
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return fmt.Errorf("find the API server: %w", err)
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return fmt.Errorf("connect to the API server: %w", err)
	}
	var failure error
	(&httputil.ReverseProxy{
		Transport: transport,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL = &url.URL{Path: r.URL.Path, RawQuery: query}
			p.SetURL(server)
			p.Out.Header, p.Out.Trailer = only(requestHeaders, r.Header), nil
		},
		ModifyResponse: func(reply *http.Response) error {
			reply.Header = only(replyHeaders, reply.Header)
			web.Sandbox(w.Header())
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			failure = web.UnlessEnded(r.Context(), fmt.Errorf("call the API server: %w", err))
		},
		// A watch that is cut off is no news.
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}).ServeHTTP(w, r)
	return failure
}

func only(names []string, header http.Header) http.Header {
	kept := http.Header{}
	for _, name := range names {
		if values := header[name]; values != nil {
			kept[name] = values
		}
	}
	return kept
}
