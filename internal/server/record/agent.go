package record

import (
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/remora-ray/remora/internal/shared/ray"
)

const (
	// userAgent marks the lines that the agent logs about these very requests.
	userAgent    = "remora-server"
	agentTimeout = 5 * time.Second
	maxListing   = 4 << 20
)

var (
	errNoFile    = errors.New("the file has been removed")
	errForbidden = errors.New("Ray's agent may not read it") //nolint:staticcheck // Ray is a name.
	// errAgentFailed is, for one, the answer for a folder with a name that is not UTF-8.
	errAgentFailed = errors.New("it answers 500 Internal Server Error")
	// listedName takes a link's text, since the API server's proxy rewrites its address.
	listedName = regexp.MustCompile(`<li><a href="[^"]*">([^<]+)</a>`)
)

// source is a way to one node's log folder.
type source interface {
	// list returns the names in a folder, which is "" or ends in a slash. So does each folder in it.
	list(ctx context.Context, folder string) ([]string, error)
	// read returns up to length bytes of a file. Past its end there are none.
	read(ctx context.Context, path string, offset, length int64) ([]byte, error)
}

// agent reads from the process on each of Ray's nodes that serves its logs as static files. That is not a
// documented API, but it is the only one that reads from an offset, and it spares the head.
type agent struct {
	cluster   *cluster
	url       string
	transport http.RoundTripper
}

func (a *agent) list(ctx context.Context, folder string) (names []string, err error) {
	page, err := a.get(ctx, folder, "", maxListing)
	for _, match := range listedName.FindAllSubmatch(page, -1) {
		names = append(names, html.UnescapeString(string(match[1])))
	}
	return names, err
}

func (a *agent) read(ctx context.Context, path string, offset, length int64) ([]byte, error) {
	return a.get(ctx, path, fmt.Sprintf("bytes=%d-%d", offset, offset+length-1), length)
}

func (a *agent) get(ctx context.Context, path, byteRange string, limit int64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, agentTimeout)
	defer cancel()
	address := a.url + (&url.URL{Path: "/logs/" + path}).EscapedPath()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", userAgent)
	if token, _ := a.cluster.readToken(ctx); token != "" {
		request.Header.Set(ray.TokenHeader, "Bearer "+token)
	}
	wanted := http.StatusOK
	if byteRange != "" {
		request.Header.Set("Range", byteRange)
		wanted = http.StatusPartialContent
	}
	response, err := a.transport.RoundTrip(request) // It follows no redirect, which would take the token along.
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, limit))
	switch response.StatusCode {
	case wanted:
		return body, err
	case http.StatusRequestedRangeNotSatisfiable:
		return nil, nil
	case http.StatusNotFound:
		return nil, errNoFile
	case http.StatusInternalServerError:
		return nil, errAgentFailed
	case http.StatusUnauthorized, http.StatusForbidden:
		a.cluster.token.markRefused()
		// That is also the answer to a wrong token, which the folder's listing would get too.
		if response.StatusCode == http.StatusForbidden && path != "" {
			if _, err := a.list(ctx, ""); err == nil {
				return nil, errForbidden
			}
		}
	}
	if response.StatusCode == http.StatusOK && len(body) == 0 { // A range of an empty file.
		return nil, err
	}
	return nil, fmt.Errorf("it answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
}
