package raywatch

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/remora-ray/remora/internal/model/history"
)

const maxServerSentence = 900

var errNoServer = errors.New("the job's packages are in a server's store, but the operator has no --history-server")

// deliver asks the server to give a job's packages to Ray, and returns once Ray has them.
func (o *Options) deliver(ctx context.Context, job history.Delivery) error {
	if o.IntakeURL == "" {
		return errNoServer
	}
	body, _ := json.Marshal(job) // It has only strings.
	url := o.IntakeURL + history.DeliverPath
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	// It uses no proxy, and keeps no connection: one to a server that has gone would hang.
	reply, err := (&http.Transport{DialContext: o.Dial, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		if cause, ok := errors.AsType[*net.OpError](err); ok && cause.Source != nil {
			err = cause.Err // The local port differs on each try, and each new text costs a status write.
		}
		return &unavailableError{"the server, which has the job's packages", err.Error()}
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(reply.Body, maxServerSentence))
	sentence := cmp.Or(strings.TrimSpace(strings.ToValidUTF8(string(text), "")), reply.Status)
	switch reply.StatusCode {
	case http.StatusNoContent:
		return nil
	case http.StatusGone:
		return errors.New(sentence)
	default:
		return &unavailableError{"the server to upload the job's packages to Ray", sentence}
	}
}
