package dashboards

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/guard"
	"github.com/remora-ray/remora/internal/server/web"
	"github.com/remora-ray/remora/internal/user/console"
	"github.com/remora-ray/remora/internal/user/ops"
)

const (
	// cookieName has the prefix by which a browser keeps it to one host, and lets no other host set it.
	cookieName = "__Host-remora-dashboard"
	enterPath  = "/.remora/enter"
)

// Hosts serves the names under the domain, and leaves all others to the console and the API.
func (d *Dashboards) Hosts(limits *guard.Guard, others http.Handler) http.Handler {
	if d.options.Domain == "" {
		return others
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		label, covered := d.options.labelOf((&url.URL{Host: r.Host}).Hostname())
		if !covered {
			others.ServeHTTP(w, r)
			return
		}
		r.Pattern = "dashboard" // Its name in the metrics.
		console.IsolateDashboard(w.Header())
		switch cluster := types.UID(label); {
		case len(validation.IsDNS1123Label(label)) > 0:
			web.WriteError(w, errNoCluster)
		case r.URL.Path == enterPath && isNavigation(r):
			d.enter(w, r, cluster)
		case fromOwnPage(r), isNavigation(r) && r.URL.RequestURI() == "/":
			d.serve(w, r, limits, cluster)
		case isNavigation(r): // Some of Ray's other addresses act, as by starting a profiler.
			http.Redirect(w, r, "/", http.StatusSeeOther)
		default:
			http.Error(w, "Refused: the request does not come from this dashboard's page.", http.StatusForbidden)
		}
	})
}

// fromOwnPage needs a browser to say so, as all dashboards are on one site, within which SameSite does nothing.
// For a WebSocket it may send only the Origin.
func fromOwnPage(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site == "same-origin"
	}
	origin := r.Header.Get("Origin")
	return origin == "https://"+r.Host || r.TLS == nil && origin == "http://"+r.Host
}

// isNavigation is false for a frame.
func isNavigation(r *http.Request) bool {
	return r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
}

// enter always redirects, so that no page of the tenant's has the code in its address.
func (d *Dashboards) enter(w http.ResponseWriter, r *http.Request, cluster types.UID) {
	cookie, ok := d.grants.redeem(r.URL.Query().Get("code"), cluster)
	if ok {
		http.SetCookie(w, &http.Cookie{
			Name: cookieName, Value: cookie, Path: "/", Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		})
	}
	w.Header().Set("Cache-Control", "no-store")
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func (d *Dashboards) serve(w http.ResponseWriter, r *http.Request, limits *guard.Guard, cluster types.UID) {
	var held *grant
	if cookie, err := r.Cookie(cookieName); err == nil {
		held = d.grants.find(cookie.Value, cluster)
	}
	if held == nil {
		d.sendToConsole(w, r, cluster)
		return
	}
	ctx, leave, err := held.session.Join(r.Context())
	if err == nil {
		defer leave()
	}
	switch {
	case err != nil && !apierrors.IsUnauthorized(err):
		web.WriteError(w, err)
	case err != nil, access.CallerOf(ctx) != held.caller: // Their groups have changed.
		d.sendToConsole(w, r, cluster)
	default:
		limits.Dashboard(d.proxy(held)).ServeHTTP(w, r.WithContext(ctx))
	}
}

func (d *Dashboards) proxy(held *grant) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cluster := held.head.Cluster()
		need := access.Need{Action: "Ray's dashboard", Namespace: cluster.Namespace}
		for _, right := range ops.OpenDashboard.Rights(cluster) {
			need.Rights = append(need.Rights, access.Right(right))
		}
		ctx, done, err := d.rights.While(r.Context(), held.caller, need)
		if err != nil {
			web.WriteError(w, err)
			return
		}
		defer done()
		console.DashboardProxy(held.head.Transport()).ServeHTTP(w, r.WithContext(ctx))
	})
}

// leaveScript takes the fragment along, which names a page of the dashboard, and which no redirect could.
const leaveScript = `location.replace(document.links[0].href + encodeURIComponent(location.hash))`

// sendToConsole gives the same answer whether or not there is such a cluster.
func (d *Dashboards) sendToConsole(w http.ResponseWriter, r *http.Request, cluster types.UID) {
	if !isNavigation(r) {
		web.WriteError(w, apierrors.NewUnauthorized("reload the page to log in"))
		return
	}
	hash := sha256.Sum256([]byte(leaveScript))
	w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; "+
		"script-src 'sha256-"+base64.StdEncoding.EncodeToString(hash[:])+"'")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(http.StatusUnauthorized)
	fmt.Fprintf(w, `<!doctype html><title>Remora</title><a href="%s">Log in</a><script>%s</script>`,
		html.EscapeString(d.consoleURL+"/#/dashboard/"+string(cluster)+"/"), leaveScript)
}
