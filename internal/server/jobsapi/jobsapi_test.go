package jobsapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/google/go-cmp/cmp"

	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/record"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
)

// inMemory serves a handler, and returns the way to it.
func inMemory(t *testing.T, handler http.Handler) *record.Route {
	pipe, server := raytest.NewPipe(), &http.Server{Handler: handler}
	go func() { _ = server.Serve(pipe) }()
	t.Cleanup(func() { _ = server.Close() })
	return routeOver(pipe)
}

func routeOver(pipe *raytest.Pipe) *record.Route {
	transport := &http.Transport{DialContext: pipe.Dial, DisableKeepAlives: true}
	return &record.Route{URL: "http://pipe", Transport: transport}
}

func callTo(head *record.Route, request *http.Request) (*call, *httptest.ResponseRecorder) {
	w := httptest.NewRecorder()
	return &call{request: request, out: &reply{w: w}, head: head, path: request.URL.Path}, w
}

func TestAHeadThatHangsCostsOneBoundedRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests := 0
		head := inMemory(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			requests++
			<-r.Context().Done()
		}))
		c, _ := callTo(head, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/api/jobs/a/stop", nil))
		start := time.Now()
		err := c.pass()
		if synctest.Wait(); !errors.Is(err, errTimeout) || time.Since(start) != headSilence || requests != 1 {
			t.Errorf("got %v after %s and %d requests", err, time.Since(start), requests)
		}
	})
}

// drip gives a byte every 20 s.
type drip struct{ left int }

func (d *drip) Read([]byte) (int, error) {
	if d.left--; d.left < 0 {
		return 0, io.EOF
	}
	time.Sleep(20 * time.Second)
	return 1, nil
}

func TestAnUploadMayBeSlowButNotEndless(t *testing.T) {
	for bytes, want := range map[int]error{10: nil, 100: errTimeout} {
		synctest.Test(t, func(t *testing.T) {
			head := inMemory(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
			}))
			c, _ := callTo(head, httptest.NewRequestWithContext(t.Context(), http.MethodPut, "/", &drip{bytes}))
			if err := c.pass(); !errors.Is(err, want) {
				t.Errorf("%d bytes: got %v, want %v", bytes, err, want)
			}
			time.Sleep(time.Minute)
		})
	}
}

func TestAFollowedLogEndsWithTheRightToReadItAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pipe := raytest.NewPipe()
		fake := raytest.Start(t, raytest.Options{Listener: pipe})
		fake.SetJob("a", ray.Job{Status: ray.JobRunning})
		fake.AppendLog("a", "one\n")
		rights, withdraw := context.WithCancelCause(t.Context())
		server := inMemory(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.SetPathValue("job", "a")
			c := &call{request: r.WithContext(rights), out: &reply{w: w}, head: routeOver(pipe)}
			c.out.end(c.tailLog())
		}))
		time.AfterFunc(time.Hour+time.Second, func() { withdraw(access.Forbidden("reading", access.ReadLogs, "team")) })

		pings, log := 0, ""
		//nolint:bodyclose // It has none.
		socket, _, err := websocket.Dial(t.Context(), server.URL, &websocket.DialOptions{
			HTTPClient:     &http.Client{Transport: server.Transport},
			OnPingReceived: func(context.Context, []byte) bool { pings++; return true },
		})
		for err == nil {
			var text []byte
			_, text, err = socket.Read(t.Context())
			log += string(text)
		}
		_ = socket.CloseNow()
		want := "one\n\nremora-server: the log breaks off: you may not get pods/log in the namespace team, " +
			"which reading takes\n"
		if log != want || pings != 180 || websocket.CloseStatus(err) != -1 {
			t.Errorf("got %q and %d pings, and then %v", log, pings, err)
		}
	})
}

func TestALogIsCutNeitherInACharacterNorInASecret(t *testing.T) {
	const log = "größe 日本語 swordfish-42 🙂\nthe end, swordfish-42"
	for size := 1; size <= len(log); size++ {
		for masked, want := range map[bool]string{false: log, true: strings.ReplaceAll(log, "swordfish-42", "***")} {
			got := ""
			w := &logWriter{masked: masked, secrets: redact.Secrets{"swordfish-42"}}
			w.send = func(text []byte) error { got += string(text); return nil }
			for at := 0; at < len(log); at += size {
				_, _ = w.Write([]byte(log[at:min(at+size, len(log))]))
			}
			if _ = w.flush(len(w.held)); got != want {
				t.Errorf("in pieces of %d: got %q, want %q", size, got, want)
			}
		}
	}
}

func TestAReaderGetsAJobWithoutItsSecrets(t *testing.T) {
	var got, want job
	err := errors.Join(json.Unmarshal([]byte(`{
		"entrypoint": "python train.py --epochs 3 --password hunter2", "start_time": 1767225600000,
		"message": "KeyError: plain-looking-value, cluster-token-1",
		"metadata": {"team": "vision", "api_key": "k-123456789"},
		"runtime_env": {"env_vars": {"PIN": "1234", "NAME": "plain-looking-value"},
			"pip": ["https://u:p@index/x"], "uv": null}
	}`), &got), json.Unmarshal([]byte(`{
		"entrypoint": "python train.py --epochs 3 --password ***", "start_time": 1767225600000,
		"message": "KeyError: ***, ***", "metadata": {"team": "vision", "api_key": "***"},
		"runtime_env": {"env_vars": {"PIN": "***", "NAME": "***"}, "pip": ["***"], "uv": null}
	}`), &want))
	if err != nil {
		t.Fatal(err)
	}
	got.mask(redact.Secrets{"cluster-token-1"})
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAReadersListIsWholeOrAnError(t *testing.T) {
	const empty = `{"entrypoint":null,"message":null,"metadata":null,"runtime_env":null}`
	for list, want := range map[string]string{
		"[]": "[]", "[{}, {}]": "[" + empty + "," + empty + "]", "[{}": "", "[null]": "", "{}": "", "<html>": "",
		`[{"message": "` + strings.Repeat("x", maxJob) + `"}]`: "",
	} {
		head := inMemory(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, list)
		}))
		c, w := callTo(head, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/api/jobs/", nil))
		c.masked = true
		if err := c.listJobs(); want == "" && !errors.Is(err, errNotRay) || want != "" && w.Body.String() != want {
			t.Errorf("%.20s: got %q and %v", list, w.Body, err)
		}
	}
}

func TestOnlyHarmlessHeadersGoToAService(t *testing.T) {
	in := http.Header{
		"Authorization": {"Bearer own"}, "Cookie": {"session=1"}, "Impersonate-User": {"admin"},
		"Upgrade": {"websocket"}, "Accept": {"text/csv"}, ray.TokenHeader: {"Bearer rays"},
	}
	want := http.Header{"Accept": {"text/csv"}, ray.TokenHeader: {"Bearer rays"}}
	if diff := cmp.Diff(want, harmlessHeaders(in)); diff != "" {
		t.Error(diff)
	}
}

func TestAServicesReplyHasNoTypeThatABrowserRuns(t *testing.T) {
	for given, want := range map[string]string{
		"application/json; charset=utf-8": jsonType, "TEXT/HTML": textType, "text/javascript": textType,
		"image/svg+xml": "application/octet-stream", "": "application/octet-stream",
	} {
		if got := inertType(given); got != want {
			t.Errorf("%q becomes %q, want %q", given, got, want)
		}
	}
}

func TestAPackageAtRaysLimitIsRefusedBeforeItIsSent(t *testing.T) {
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPut, "/", nil)
	request.ContentLength = ray.MaxPackage
	c, w := callTo(&record.Route{}, request)
	if c.out.end(c.pass()); w.Code != 413 || !strings.Contains(w.Body.String(), "100 MiB") {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}
