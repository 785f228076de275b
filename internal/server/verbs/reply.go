package verbs

import (
	"encoding/json"
	"io"
	"mime"
	"net/http"

	"github.com/remora-ray/remora/internal/model/history"
)

const (
	typeJSON = "application/json"
	typeText = "text/plain; charset=utf-8"
)

// reply is a success. Until it has started, an error can still be sent instead.
type reply struct {
	w           http.ResponseWriter
	contentType string
	// fileName, if set, has a browser save it.
	fileName string

	started, midLine bool
}

func (r *reply) start(status int) {
	if r.started {
		return
	}
	if r.contentType != "" {
		r.w.Header().Set("Content-Type", r.contentType)
	}
	if r.fileName != "" {
		disposition := mime.FormatMediaType("attachment", map[string]string{"filename": r.fileName})
		r.w.Header().Set("Content-Disposition", disposition)
	}
	r.w.WriteHeader(status)
	r.started = true
}

// Write sends at once, as a log may pause for hours.
func (r *reply) Write(data []byte) (int, error) {
	r.start(http.StatusOK)
	n, err := r.w.Write(data)
	if n > 0 {
		r.midLine = data[n-1] != '\n'
	}
	if err == nil {
		err = http.NewResponseController(r.w).Flush()
	}
	return n, err
}

// remark puts a line of the server's own into a log.
func (r *reply) remark(text string) {
	line := history.GapLine(text)
	if r.midLine {
		line = "\n" + line
	}
	_, _ = io.WriteString(r, line) // The next write fails too.
}

func (r *reply) json(value any, err error) error {
	if err != nil {
		return err
	}
	r.contentType = typeJSON
	return json.NewEncoder(r).Encode(value)
}

// finish sends the headers of an empty success.
func (r *reply) finish(err error) error {
	if err == nil {
		r.start(http.StatusOK)
	}
	return err
}

// finishLog says in a log why it breaks off.
func (r *reply) finishLog(err error) error {
	if err != nil && r.started {
		r.remark("the log breaks off here: " + wordsOf(err))
	}
	return r.finish(err)
}
