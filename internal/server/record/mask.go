package record

import (
	"bytes"
	"strings"

	"github.com/remora-ray/remora/internal/model/redact"
)

// isAccessLog reports whether each line is one by which the agent or the dashboard logs a request.
func isAccessLog(file string, text []byte) bool {
	if !strings.HasPrefix(file, "dashboard") {
		return false
	}
	for line := range bytes.Lines(text) {
		if !bytes.Contains(line, []byte("\tINFO web_log.py:")) {
			return false
		}
	}
	return true
}

// withoutOwnRequests leaves out the lines that the agent has logged about being read.
func withoutOwnRequests(text []byte) (kept []byte) {
	for line := range bytes.Lines(text) {
		if !bytes.HasSuffix(line, []byte(`"`+userAgent+"\"\n")) {
			kept = append(kept, line...)
		}
	}
	return kept
}

func (r *logReader) mask(file string, text []byte) []byte {
	switch {
	case len(text) == 0:
		return nil
	case file == "dashboard_agent.log":
		text = withoutOwnRequests(text)
	}
	if key := r.node.key; key != "" && bytes.Contains(text, []byte(key)) {
		text = bytes.ReplaceAll(text, []byte(key), []byte(redact.Mask))
	}
	return MaskLog(file, text, r.cluster.knownSecrets())
}

// MaskLog masks some whole lines of a file of Ray's log folder.
func MaskLog(file string, text []byte, secrets redact.Secrets) []byte {
	if strings.HasPrefix(file, "runtime_env") { // A package index or a working directory may have credentials.
		text = []byte(redact.URLs(string(text)))
	}
	return secrets.Log(text)
}
