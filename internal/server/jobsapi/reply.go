package jobsapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora-ray/remora/internal/server/web"
)

const (
	jsonType, textType = "application/json", "text/plain; charset=utf-8"
	// versionPath is what Ray's client asks for first.
	versionPath = "/api/version"
)

func refusal(code int32, format string, args ...any) error {
	return web.Failure(code, fmt.Sprintf(format, args...))
}

// reply carries what a tenant has made. It gets none of the tenant's headers, and cannot run as a page.
type reply struct {
	w     http.ResponseWriter
	begun bool
}

func (r *reply) begin(code int, contentType string) {
	if r.begun {
		return
	}
	r.begun = true
	r.w.Header().Set("Content-Type", contentType)
	web.Sandbox(r.w.Header())
	r.w.WriteHeader(code)
}

// Write begins a 200 of JSON, unless something else has begun.
func (r *reply) Write(data []byte) (int, error) {
	r.begin(http.StatusOK, jsonType)
	return r.w.Write(data)
}

// end breaks off a reply that fails midway, so that it cannot pass for a whole one.
func (r *reply) end(err error) {
	switch failure, isRays := errors.AsType[rayError](err); {
	case err == nil:
		r.begin(http.StatusOK, jsonType)
	case r.begun:
		panic(http.ErrAbortHandler)
	case isRays:
		r.begin(failure.code, textType)
		_, _ = io.WriteString(r, failure.text)
	default:
		web.WriteError(r.w, err)
	}
}

// failInStatusLine repeats a refusal's sentence as the reason phrase, which is all that Ray's client shows of a
// failure at versionPath. It reports false if it has not answered: HTTP/2 has no such phrase.
func failInStatusLine(w http.ResponseWriter, err error) bool {
	failure, known := errors.AsType[*apierrors.StatusError](err)
	if !known {
		return false
	}
	status := failure.ErrStatus
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	if status.Code == http.StatusNotFound { // The client would say that Ray is too old.
		status.Code, status.Reason = http.StatusGone, metav1.StatusReasonGone
	}
	header := w.Header().Clone()
	connection, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return false
	}
	defer connection.Close()
	phrase := strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, status.Message)
	body, _ := json.Marshal(status) // It has only strings and numbers.
	header.Set("Content-Type", jsonType)
	_ = connection.SetWriteDeadline(time.Now().Add(headSilence))
	_ = (&http.Response{
		ProtoMajor: 1, ProtoMinor: 1, StatusCode: int(status.Code), Status: phrase, Close: true,
		Header: header, ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}).Write(connection)
	return true
}
