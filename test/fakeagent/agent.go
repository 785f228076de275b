// Package fakeagent serves a log folder from memory, as the agent on each of Ray's nodes serves it from disk.
package fakeagent

import (
	"bytes"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remora-ray/remora/internal/shared/ray"
)

const prefix = "/logs/"

// Agent is an http.Handler, and safe for concurrent use. Paths are relative to the log folder: "old/raylet.out".
type Agent struct {
	token    string
	requests atomic.Int64

	mutex sync.RWMutex
	// A file's bytes never change in place, so a response needs no copy of them.
	files map[string][]byte
}

// New returns an agent with an empty folder. Unless the token is "", each request must carry it.
func New(token string) *Agent {
	return &Agent{token: token, files: map[string][]byte{}}
}

// Append adds text to a file, and creates the file if need be.
func (a *Agent) Append(path, text string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.files[path] = append(a.files[path], text...)
}

// Write replaces a file.
func (a *Agent) Write(path, text string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.files[path] = []byte(text)
}

// Rename moves a file, if it exists, over any that has the new path.
func (a *Agent) Rename(from, to string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if content, found := a.files[from]; found {
		delete(a.files, from)
		a.files[to] = content
	}
}

// Remove deletes a file.
func (a *Agent) Remove(path string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	delete(a.files, path)
}

// Requests counts the requests so far, refused ones too.
func (a *Agent) Requests() int { return int(a.requests.Load()) }

func (a *Agent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.requests.Add(1)
	path, isLog := strings.CutPrefix(r.URL.Path, prefix)
	switch {
	case a.token != "" && r.Header.Get(ray.TokenHeader) != "Bearer "+a.token:
		http.Error(w, "Unauthorized", http.StatusUnauthorized)
	case !isLog:
		http.NotFound(w, r)
	case path == "" || strings.HasSuffix(path, "/"):
		a.serveFolder(w, r, path)
	default:
		a.serveFile(w, r, path)
	}
}

func (a *Agent) serveFile(w http.ResponseWriter, r *http.Request, path string) {
	a.mutex.RLock()
	content, found := a.files[path]
	a.mutex.RUnlock()
	if !found {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}

func (a *Agent) serveFolder(w http.ResponseWriter, r *http.Request, folder string) {
	names := a.names(folder)
	if len(names) == 0 && folder != "" {
		http.NotFound(w, r)
		return
	}
	page := []byte("<html>\n<body>\n<ul>\n")
	for _, name := range names {
		link := (&url.URL{Path: prefix + folder + strings.TrimSuffix(name, "/")}).EscapedPath()
		page = fmt.Appendf(page, "<li><a href=\"%s\">%s</a></li>\n", link, html.EscapeString(name))
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = w.Write(append(page, "</ul>\n</body>\n</html>"...))
}

// names lists a folder in order. The name of a folder in it ends in a slash.
func (a *Agent) names(folder string) []string {
	a.mutex.RLock()
	defer a.mutex.RUnlock()
	names := map[string]bool{}
	for path := range a.files {
		if below, inside := strings.CutPrefix(path, folder); inside {
			if end := strings.IndexByte(below, '/'); end >= 0 {
				below = below[:end+1]
			}
			names[below] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}
