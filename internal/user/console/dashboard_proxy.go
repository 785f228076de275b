package console

import (
	"context"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
)

// Only these headers pass. Others carry cookies and tokens, or instruct the browser or an Ingress.
var (
	headersToRay = regexp.MustCompile(`^(Accept(-Encoding|-Language)?|Range|If-[\w-]+|` +
		`Connection|Upgrade|Sec-Websocket-\w+)$`)
	headersFromRay = regexp.MustCompile(`^(Content-(Type|Length|Encoding|Range|Disposition)|Accept-Ranges|` +
		`Etag|Last-Modified|Vary|Connection|Upgrade|Sec-Websocket-\w+)$`)
	// ownPath matches no address that a browser would take for another origin's.
	ownPath = regexp.MustCompile(`^(/|/?[\w.~-][\w.~/%?&=#+-]*)$`)
)

// IsolateDashboard keeps the pages of other origins from holding on to a dashboard, framing it or loading its files.
func IsolateDashboard(header http.Header) {
	header.Set("Content-Security-Policy", "frame-ancestors 'self'")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Origin-Agent-Cluster", "?1") // Else two dashboards could agree on a document.domain.
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "private, no-cache")
}

// DashboardProxy serves a head's dashboard, for reading only. It trusts neither the caller nor the head.
func DashboardProxy(head http.RoundTripper) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		IsolateDashboard(w.Header())
		switch upgrade := r.Header.Get("Upgrade"); {
		case r.Method != http.MethodGet && r.Method != http.MethodHead, r.ContentLength != 0,
			upgrade != "" && !strings.EqualFold(upgrade, "websocket"):
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "Refused: Ray's dashboard is only for reading.", http.StatusMethodNotAllowed)
		case r.Header.Get("Service-Worker") != "": // It would outlast the page, and see the next visit's address.
			http.Error(w, "Refused: Ray's dashboard may have no service worker.", http.StatusForbidden)
		default:
			(&httputil.ReverseProxy{
				Transport: filteredHead{r.Context(), head}, Rewrite: asBrowser,
				FlushInterval: -1, ErrorLog: discardLog, ErrorHandler: serveUnreachable,
			}).ServeHTTP(w, r)
		}
	})
}

func asBrowser(r *httputil.ProxyRequest) {
	r.SetURL(&url.URL{Scheme: "http", Host: "localhost"})
	keepOnly(headersToRay, r.Out.Header)
	r.Out.Header.Set("User-Agent", "Mozilla/5.0") // By this Ray refuses what no browser may do.
}

func keepOnly(names *regexp.Regexp, header http.Header) {
	maps.DeleteFunc(header, func(name string, _ []string) bool { return !names.MatchString(name) })
}

// filteredHead lets through a reply's status, body and harmless headers.
type filteredHead struct {
	// ctx lacks the hook by which ReverseProxy passes on 1xx replies with all their headers.
	ctx  context.Context
	head http.RoundTripper
}

func (f filteredHead) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := f.head.RoundTrip(request.WithContext(f.ctx))
	if err != nil {
		return nil, err
	}
	filtered := *response // Trailers are added to the original.
	filtered.Trailer = nil
	location := response.Header.Get("Location")
	if keepOnly(headersFromRay, filtered.Header); ownPath.MatchString(location) {
		filtered.Header.Set("Location", location)
	}
	return &filtered, nil
}

func serveUnreachable(w http.ResponseWriter, _ *http.Request, err error) {
	http.Error(w, "Ray's dashboard cannot be reached: "+explain(err), statusOf(err))
}
