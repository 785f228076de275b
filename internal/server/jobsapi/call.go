package jobsapi

import (
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/server/record"
	"github.com/remora-ray/remora/internal/shared/ray"
)

const (
	// headSilence is above the 10 s for which Ray may await its own agent.
	headSilence   = 30 * time.Second
	maxErrorReply = 64 << 10
)

// call is a request that may go to a head.
type call struct {
	request *http.Request
	out     *reply
	head    *record.Route
	// path is Ray's, escaped.
	path string
	// masked says that the caller may only read, and so must learn no secret.
	masked bool
}

// rayError is a refusal of Ray's own, which its client knows by the code.
type rayError struct {
	code int
	text string
}

func (e rayError) Error() string { return e.text }

// pass streams the request to Ray, and its reply back.
func (c *call) pass() error {
	return c.ask(c.path, func(body io.Reader) error {
		_, err := io.Copy(c.out, body)
		return err
	})
}

// ask gives read the body of a 200. None of the caller's headers goes on, nor their query.
func (c *call) ask(path string, read func(io.Reader) error) error {
	to := upstream{transport: c.head.Transport, url: c.head.URL + path, header: http.Header{}, silence: headSilence}
	if c.request.Method == http.MethodPost {
		to.header.Set("Content-Type", jsonType)
	}
	if c.head.Token != "" {
		to.header.Set(ray.TokenHeader, "Bearer "+c.head.Token)
	}
	return to.exchange(c.request, func(response *http.Response) error {
		if response.StatusCode == http.StatusOK {
			return read(response.Body)
		}
		text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorReply))
		return c.refused(response.StatusCode, string(text))
	})
}

// refused keeps the head's 401 and 403 from passing for a verdict on the caller.
func (c *call) refused(code int, text string) error {
	switch {
	case strings.HasPrefix(text, `{"kind":"Status"`) && code == http.StatusForbidden:
		return refusal(http.StatusBadGateway, "the server lacks a right on pods/proxy, by which it calls Ray")
	case strings.HasPrefix(text, `{"kind":"Status"`):
		return errNoAnswer
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return refusal(http.StatusBadGateway, "Ray does not accept the token that the server found for its cluster; "+
			"that must be in a Secret which the cluster's spec names")
	case code < http.StatusBadRequest:
		return errNotRay
	case c.masked:
		text = c.token().Message(text)
	}
	return rayError{code, text}
}

// token would let a reader run code.
func (c *call) token() redact.Secrets { return redact.Secrets{}.With(c.head.Token) }
