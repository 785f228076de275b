package ray

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// Kind says why a call failed.
type Kind string

const (
	// Unreachable means that Ray did not answer: a network error, a timeout, or a proxy's own reply.
	// A write may have taken effect all the same.
	Unreachable Kind = "unreachable"
	// Unauthorized means that the token is missing, wrong or cannot be read.
	Unauthorized Kind = "unauthorized"
	// UnknownJob means that Ray itself said that it has no such job.
	UnknownJob Kind = "unknown_job"
	// AlreadyExists means that Ray has a job with the submission's ID.
	AlreadyExists Kind = "already_exists"
	// Rejected means that Ray refused the request, and would refuse it again.
	Rejected Kind = "rejected"
	// Faulty means any other error, or a reply that makes no sense.
	Faulty Kind = "faulty"
)

// maxErrorText keeps an error short enough for a condition or an event.
const maxErrorText = 900

// Error is the error of every failed call.
type Error struct {
	Kind Kind
	// Code is the HTTP status, or 0 if there was no reply.
	Code int
	// Text explains the failure, in Ray's words where it gave any. It never holds the token.
	Text string
}

func (e *Error) Error() string { return e.Text }

// errNoToken is Ray's own refusal. One of a proxy in front of the dashboard says nothing of Ray's other ports.
var errNoToken = &Error{Unauthorized, http.StatusUnauthorized, "Ray requires a token (HTTP 401)"}

// KindOf returns the kind of a call's error, or "" for nil.
func KindOf(err error) Kind {
	if err == nil {
		return ""
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return Faulty
}

// CodeOf returns the HTTP status of a failed call, or 0 if there was no reply.
func CodeOf(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return 0
}

// badReply is the error for a reply that cannot be used although its status is 200.
func badReply(text string) *Error { return &Error{Faulty, http.StatusOK, text} }

// networkError leaves out the URL and the local port, so that one fault always reads the same.
func networkError(err error) *Error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	text := err.Error()
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Source != nil {
		text = e.Err.Error()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		text = "no answer in time"
	}
	return &Error{Kind: Unreachable, Text: clip(text, maxErrorText)} // It may quote a malformed reply.
}

// replyError interprets any reply but 200. Ray's errors are plain text, so they are recognised by
// their words: a proxy's 404 must never pass for "no such job".
func replyError(code int, body string) *Error {
	status := "HTTP " + strconv.Itoa(code)
	var proxy struct{ Kind, Message string }
	if json.Unmarshal([]byte(body), &proxy) == nil && proxy.Kind == "Status" {
		return &Error{Unreachable, code, status + " from the Kubernetes API server: " + summarize(proxy.Message)}
	}
	text := summarize(body)
	switch {
	case code == http.StatusUnauthorized && strings.Contains(body, "Missing authentication token"):
		return errNoToken
	case code == http.StatusUnauthorized:
		return &Error{Unauthorized, code, "Ray requires a token (" + status + ")"}
	case code == http.StatusForbidden:
		return &Error{Unauthorized, code, "the token was refused (" + status + "): " + text}
	case code == http.StatusNotFound && strings.HasPrefix(body, "Job ") && strings.Contains(body, "does not exist"):
		return &Error{UnknownJob, code, text}
	case strings.Contains(body, "Please use a different submission_id"):
		return &Error{AlreadyExists, code, text}
	case code == http.StatusBadRequest, code == http.StatusRequestEntityTooLarge, code == http.StatusNotImplemented,
		// The dashboard wraps its agent's refusal in a 500.
		code == http.StatusInternalServerError && strings.Contains(body, "failed with status code 400"):
		return &Error{Rejected, code, strings.TrimSpace(status + ": " + text)}
	case code >= http.StatusBadGateway && code <= http.StatusGatewayTimeout:
		return &Error{Unreachable, code, status + ": " + text}
	default:
		return &Error{Faulty, code, status + ": " + text}
	}
}

// summarize reduces a Python traceback to the exception that ends it, and bounds the text.
func summarize(text string) string {
	if frame := strings.LastIndex(text, "\n  File \""); frame >= 0 {
		rest := text[frame+1:]
		for strings.HasPrefix(rest, " ") {
			_, rest, _ = strings.Cut(rest, "\n")
		}
		if rest != "" {
			text = strings.TrimSuffix(rest, "\n.\n")
		}
	}
	return clip(strings.TrimSpace(text), maxErrorText)
}

// clip makes a text of Ray's fit for a status: valid UTF-8, and cut off after limit bytes.
func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.Clone(strings.ToValidUTF8(text, "")) // A part of a reply would keep all of it in memory.
}

// clipMiddle is clip for a text whose end matters too.
func clipMiddle(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit/2] + "\n...\n" + text[len(text)-limit/2:]
	}
	return strings.ToValidUTF8(text, "")
}
