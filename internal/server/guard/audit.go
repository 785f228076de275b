package guard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"
)

const (
	// Callers who are unknown or past their rate could else push all other lines out of a rotated log.
	floodLinesPerSecond, floodLinesAtOnce = 5, 100
	// A reply names what was created. Ray's is short, unless a tenant has made it.
	keepOfObject, keepOfRay = 2 << 20, 4 << 10
)

// onlyReads matches the patterns of the routes that read by POST.
var onlyReads = regexp.MustCompile(`^POST /(login/(status|start)|api/(user|runs|usage|(consequences|preview)/.*|` +
	`run/\{namespace}/\{id}/(detail|files|tasks|search|diff)))$`)

// isChange reports whether a request belongs in the audit log. To open a dashboard counts.
func isChange(r *http.Request) bool {
	if r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions {
		return strings.HasPrefix(r.Pattern, "GET /dashboard/")
	}
	return !onlyReads.MatchString(r.Pattern)
}

// isDryRun believes the parameter only where it counts. Only Kubernetes knows it, and a DELETE's body overrides it.
func isDryRun(r *http.Request) bool {
	return r.URL.Query().Has("dryRun") && strings.HasPrefix(r.URL.Path, "/apis/") &&
		(r.Method != http.MethodDelete || r.ContentLength == 0)
}

func (e *exchange) keepReply(r *http.Request) {
	if r.Method != http.MethodPost {
		return
	}
	r.Header.Del("Accept-Encoding")
	if e.keep = keepOfObject; toRay.MatchString(r.URL.EscapedPath()) {
		e.keep = keepOfRay
	}
}

// Actor tells the audit log who has logged in or out.
func Actor(r *http.Request, user string) {
	if e, guarded := r.Context().Value(exchangeKey{}).(*exchange); guarded {
		e.user = user
	}
}

func (g *Guard) audit(r *http.Request, e *exchange) {
	if !isChange(r) {
		return
	}
	if (e.user == "" || e.status == http.StatusTooManyRequests) && !g.floodLines.Allow() {
		droppedLines.Inc()
		return
	}
	line := []any{
		"user", e.user, "method", fmt.Sprintf("%.16s", r.Method), "path", fmt.Sprintf("%.1024s", r.URL.Path),
		"status", e.status,
	}
	if e.object.Name == "" && e.status/100 == 2 {
		e.object = createdBy(e.reply)
	}
	if e.object.Name != "" {
		line = append(line, "name", fmt.Sprintf("%.253s", e.object.Name))
	}
	if e.object.Namespace != "" {
		line = append(line, "namespace", fmt.Sprintf("%.63s", e.object.Namespace))
	}
	if isDryRun(r) {
		line = append(line, "dryRun", true)
	}
	g.log.Info("Audit", line...)
}

type named struct{ Namespace, Name string }

// Name tells the audit log the object of a request whose path and reply do not.
func Name(r *http.Request, namespace, name string) { exchangeOf(r).object = named{namespace, name} }

// createdBy finds the name in a Kubernetes object, in the console's reference to one, or in Ray's reply to a job.
func createdBy(reply []byte) named {
	var found struct {
		named
		Metadata     named
		SubmissionID string `json:"submission_id"`
	}
	if json.Unmarshal(reply, &found) != nil {
		_ = yaml.Unmarshal(reply, &found) // Any other reply names nothing.
	}
	return cmp.Or(found.Metadata, named{Name: found.SubmissionID}, found.named)
}
