package past_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/past"
	"github.com/remora-ray/remora/test/fakeapi"
)

var train = history.Query{Namespace: "team", Run: "id", Attempt: 1}

func withClient(t *testing.T, test func(*testing.T, *fakeapi.Server, *past.Client)) {
	synctest.Test(t, func(t *testing.T) {
		api := fakeapi.Start(t)
		client, err := ops.New(api.Config())
		if err != nil {
			t.Fatal(err)
		}
		test(t, api, client.History)
	})
}

func record(api *fakeapi.Server, log *fakeapi.Log) {
	run := &fakeapi.Run{Logs: []*fakeapi.Log{log}}
	run.ID, run.Namespace = train.Run, train.Namespace
	api.EditHistory(func(h *fakeapi.History) { h.Runs = []*fakeapi.Run{run} })
}

func TestTheServerIsTheOneThatWatchesTheNamespace(t *testing.T) {
	for _, c := range []struct{ names, namespace, want string }{
		{"", "team", ""},
		{"remora/server", "team", "remora/https:server:8443"},
		{"remora/server", "", "remora/https:server:8443"},
		{"a/one/other b/two/team", "team", "b/https:two:8443"},
		{"a/one/other", "team", ""},
		{"a/one/other a/one/team", "", "a/https:one:8443"},
		{"a/one/other b/two", "", "b/https:two:8443"},
		{"../x a/../b a/b?c", "team", ""},
	} {
		withClient(t, func(t *testing.T, api *fakeapi.Server, client *past.Client) {
			api.EditHistory(func(h *fakeapi.History) { h.Names = strings.Fields(c.names) })
			_, err := client.Runs(t.Context(), history.Filter{Namespace: c.namespace})
			var wantErr error
			if c.want == "" {
				wantErr = past.ErrNoServer
			}
			api.EditHistory(func(h *fakeapi.History) {
				if h.Reached != c.want || !errors.Is(err, wantErr) {
					t.Errorf("%+v: it reached %q, with the error %v", c, h.Reached, err)
				}
			})
		})
	}
}

func TestATicketIsUsedUntilItAgesOrTheServerRestarts(t *testing.T) {
	withClient(t, func(t *testing.T, api *fakeapi.Server, client *past.Client) {
		wantTickets := func(want int) {
			t.Helper()
			if _, err := client.Detail(t.Context(), train); err != nil {
				t.Fatal(err)
			}
			api.EditHistory(func(h *fakeapi.History) {
				if len(h.Tickets) != want {
					t.Errorf("got %d tickets, want %d", len(h.Tickets), want)
				}
			})
		}
		record(api, fakeapi.DriverLog(1))
		wantTickets(1)
		wantTickets(1)
		time.Sleep(v1alpha1.TicketLifetime - time.Second)
		wantTickets(2)
		api.EditHistory(func(h *fakeapi.History) { h.Tickets = nil })
		wantTickets(1)
	})
}

func TestAFailureOfTheServerIsNamed(t *testing.T) {
	withClient(t, func(t *testing.T, api *fakeapi.Server, client *past.Client) {
		record(api, fakeapi.DriverLog(1, "one\n"))
		api.EditHistory(func(h *fakeapi.History) { h.Fault = fakeapi.CutShort })
		_, logErr := client.Log(t.Context(), train, io.Discard, nil)
		for _, err := range []error{logErr, client.Download(t.Context(), train, io.Discard)} {
			if err == nil || !strings.Contains(err.Error(), "cut short") {
				t.Errorf("a reply that was cut short gave %v", err)
			}
		}
		api.EditHistory(func(h *fakeapi.History) { h.Fault = fakeapi.Down })
		if _, err := client.Files(t.Context(), train); !apierrors.IsServiceUnavailable(err) ||
			!strings.Contains(err.Error(), "history cannot be read from remora/server") {
			t.Errorf("a server that is down gave %v", err)
		}
		api.EditHistory(func(h *fakeapi.History) { h.Fault = fakeapi.Hanging })
		_, filesErr := past.Within(t.Context(), time.Second, client.Files, train)
		_, logErr = (&past.LogReader{Client: client, Query: train, Timeout: time.Second}).Read(t.Context())
		if !errors.Is(filesErr, past.ErrNoAnswer) || !errors.Is(logErr, past.ErrNoAnswer) {
			t.Errorf("a server that hangs gave %v and %v", filesErr, logErr)
		}
	})
}

// slowWriter is a pager whose user takes their time.
type slowWriter struct{ strings.Builder }

func (w *slowWriter) Write(text []byte) (int, error) {
	time.Sleep(time.Hour)
	return w.Builder.Write(text)
}

func TestALogReaderWritesEachByteAndGapOnce(t *testing.T) {
	withClient(t, func(t *testing.T, api *fakeapi.Server, client *past.Client) {
		log := fakeapi.DriverLog(1, "a", "gap: 1", "b", "gap: 2")
		record(api, log)
		var out slowWriter
		gap := func(text string) { out.WriteString("[" + text + "]") }
		reader := &past.LogReader{Client: client, Query: train, Out: &out, Gap: gap, Timeout: time.Second}
		for _, step := range []struct {
			fault fakeapi.Fault
			more  string
		}{{fakeapi.CutShort, "gap: 2"}, {fakeapi.CutShort, "c"}, {fakeapi.NoFault, "d"}, {fakeapi.NoFault, "e"}} {
			api.EditHistory(func(h *fakeapi.History) {
				h.Fault, log.Pieces = step.fault, append(log.Pieces, step.more)
			})
			if _, err := reader.Read(t.Context()); (err == nil) != (step.fault == fakeapi.NoFault) {
				t.Errorf("%+v gave %v", step, err)
			}
		}
		if want := "a[1]b[2]cde"; out.String() != want {
			t.Errorf("got %q, want %q", &out, want)
		}
	})
}
