package guard

import (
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
var onlyReads = regexp.MustCompile(`^POST /api/(user|runs|usage|(consequences|preview)/.*|` +
	`run/\{namespace}/\{id}/(detail|files|tasks|search|diff))$`)

// isChange reports whether a request belongs in the audit log. To open a dashboard counts.
func isChange(r *http.Request) bool {
	if r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions {
		return strings.HasPrefix(r.Pattern, "GET /dashboard/")
	}
	return !onlyReads.MatchString(r.Pattern)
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

// audit logs a change. The login logs its own routes, as only it knows their user.
func (g *Guard) audit(r *http.Request, e *exchange) {
	if e.anonymous || !isChange(r) {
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
	if namespace, name := createdBy(e.reply); name != "" && e.status/100 == 2 {
		line = append(line, "name", fmt.Sprintf("%.253s", name))
		if namespace != "" {
			line = append(line, "namespace", fmt.Sprintf("%.63s", namespace))
		}
	}
	if r.URL.Query().Has("dryRun") {
		line = append(line, "dryRun", true)
	}
	g.log.Info("Audit", line...)
}

// createdBy finds the name in a Kubernetes object, in the console's reference to one, or in Ray's reply to a job.
func createdBy(reply []byte) (namespace, name string) {
	type named struct{ Namespace, Name string }
	var found struct {
		named
		Metadata     named
		SubmissionID string `json:"submission_id"`
	}
	if json.Unmarshal(reply, &found) != nil {
		_ = yaml.Unmarshal(reply, &found) // Any other reply names nothing.
	}
	switch {
	case found.Metadata.Name != "":
		return found.Metadata.Namespace, found.Metadata.Name
	case found.SubmissionID != "":
		return "", found.SubmissionID
	}
	return found.Namespace, found.Name
}
