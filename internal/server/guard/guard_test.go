package guard

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/web"
)

// fixture is a real HTTP server on pipes, so that time is the test's.
type fixture struct {
	*testing.T
	guard  *Guard
	client *http.Client
	conns  chan net.Conn

	mu  sync.Mutex
	log strings.Builder
}

func (f *fixture) Accept() (net.Conn, error) {
	if conn, open := <-f.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (f *fixture) Close() error { close(f.conns); return nil }

func (f *fixture) Addr() net.Addr { return &net.TCPAddr{} }

func (f *fixture) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(line)
}

func (f *fixture) dial() net.Conn {
	ours, theirs := net.Pipe()
	f.conns <- theirs
	f.Cleanup(func() { _ = ours.Close() })
	return ours
}

// logIn takes a token for USER or USER/ANYTHING.
func logIn(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := r.Header.Get("Authorization")
		if token == "" {
			web.WriteError(w, apierrors.NewUnauthorized("log in"))
			return
		}
		user, _, _ := strings.Cut(token, "/")
		caller := &access.Caller{UserInfo: authenticationv1.UserInfo{Username: user}, ID: token}
		next.ServeHTTP(w, r.WithContext(access.WithCaller(r.Context(), caller)))
	})
}

var (
	count = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, err := io.Copy(io.Discard, r.Body)
		if err != nil {
			http.Error(w, "unreadable", http.StatusBadRequest)
			return
		}
		fmt.Fprint(w, size)
	})
	hold = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
)

func reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func serving(t *testing.T, version string, routes web.Routes, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, conns: make(chan net.Conn)}
		f.guard = New(slog.New(slog.NewJSONHandler(f, nil)))
		protocols := &http.Protocols{}
		protocols.SetHTTP1(version == "HTTP1")
		protocols.SetUnencryptedHTTP2(version == "HTTP2")
		server := &http.Server{
			Handler: f.guard.All(f.guard.Routes(web.Routes{"POST /login": count}, logIn, routes)), Protocols: protocols,
		}
		go func() { _ = server.Serve(f) }()
		f.client = &http.Client{Transport: &http.Transport{
			Protocols:   protocols,
			DialContext: func(context.Context, string, string) (net.Conn, error) { return f.dial(), nil },
		}}
		t.Cleanup(func() { _ = server.Close(); time.Sleep(time.Hour) })
		test(f)
	})
}

func overBoth(t *testing.T, routes web.Routes, test func(*fixture)) {
	for _, version := range []string{"HTTP1", "HTTP2"} {
		t.Run(version, func(t *testing.T) { serving(t, version, routes, test) })
	}
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

type response struct{ *http.Response }

// open leaves the reply to be read. A size of -1 is not declared.
func (f *fixture) open(token, route string, size int64, body io.Reader) response {
	f.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(f.Context(), method, "http://server"+path, body)
	f.must(err)
	request.ContentLength = size
	request.Header.Set("Authorization", token)
	got, err := f.client.Do(request) //nolint:bodyclose // It ends with the test.
	f.must(err)
	return response{got}
}

// String reads the reply, and of a Status gives the message.
func (r response) String() string {
	defer r.Body.Close()
	content, _ := io.ReadAll(r.Body)
	if status := (metav1.Status{}); json.Unmarshal(content, &status) == nil && status.Kind == "Status" {
		content = []byte(status.Message)
	}
	if wait := r.Header.Get("Retry-After"); wait != "" {
		return fmt.Sprintf("%d %s; retry in %s", r.StatusCode, content, wait)
	}
	return fmt.Sprintf("%d %s", r.StatusCode, content)
}

func (f *fixture) call(token, route string) response { return f.open(token, route, 0, nil) }

func (f *fixture) want(got fmt.Stringer, want string) {
	f.Helper()
	if text := got.String(); text != want {
		f.Errorf("got %q, want %q", text, want)
	}
}

func zeros(size int64) io.Reader { return strings.NewReader(strings.Repeat("0", int(size))) }

// drip is a body of some pieces, each after a pause.
func drip(pieces int, size int64, pause time.Duration) io.Reader {
	body, pipe := io.Pipe()
	go func() {
		defer pipe.Close()
		for range pieces {
			time.Sleep(pause)
			if _, err := io.Copy(pipe, zeros(size)); err != nil {
				return
			}
		}
	}()
	return body
}

func TestOnlyUploadsMayHaveALargeBody(t *testing.T) {
	overBoth(t, web.Routes{"PUT /": count, "POST /": count}, func(f *fixture) {
		const refused, taken = "413 the request's body is over the limit of 4MiB", "200 4194305"
		for route, want := range map[string]string{
			"PUT /ray/a/b/api/packages/gcs/x.zip":                                 taken,
			"PUT /api/v1/namespaces/a/services/b:8265/proxy/api/packages/gcs/x.z": taken,
			"POST /remora/v1/namespaces/a/submissions":                            taken,
			"POST /ray/a/b/api/packages/gcs/x.zip":                                refused,
			"PUT /ray/a/b/api/jobs/api/packages/":                                 refused,
			"POST /apis/ray.io/v1/namespaces/a/rayjobs":                           refused,
			"POST /login": "413 the request's body is over the limit of 64KiB",
		} {
			f.want(f.open("ann", route, maxBody+1, zeros(maxBody+1)), want)
			f.want(f.open("ann", route, -1, zeros(maxBody+1)), want)
		}
		f.want(f.open("ann", "POST /x", maxBody, zeros(maxBody)), "200 4194304")
	})
}

func TestARefusalDoesNotWaitForTheBody(t *testing.T) {
	overBoth(t, web.Routes{"POST /": count}, func(f *fixture) {
		began := time.Now()
		large, unknown := f.open("ann", "POST /x", maxBody+1, drip(1, 1, time.Minute)),
			f.open("", "POST /x", 10, drip(1, 10, time.Minute))
		if large.StatusCode != http.StatusRequestEntityTooLarge || unknown.StatusCode != http.StatusUnauthorized ||
			time.Since(began) > 0 {
			f.Errorf("got %d and %d after %s", large.StatusCode, unknown.StatusCode, time.Since(began))
		}
	})
}

func TestASlowSenderIsRefusedButNotForTheHandlersOwnDelay(t *testing.T) {
	late := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = r.Body.Read(make([]byte, 1))
		time.Sleep(5 * time.Minute)
		size, _ := io.Copy(io.Discard, r.Body)
		time.Sleep(5 * time.Minute)
		fmt.Fprint(w, size, r.Context().Err())
	})
	overBoth(t, web.Routes{"POST /count": count, "POST /late": late}, func(f *fixture) {
		const refused = "408 the request's body paused for 30s, or came at under 8 KiB a second"
		f.want(f.open("ann", "POST /count", -1, drip(2, 1<<20, 31*time.Second)), refused)
		// At whole seconds the refusal would fall on a write, and the client could report either.
		f.want(f.open("ann", "POST /count", -1, drip(100, 4<<10, 1010*time.Millisecond)), refused)
		f.want(f.open("ann", "POST /count", -1, drip(100, 9<<10, time.Second)), "200 921600")
		f.want(f.open("ann", "POST /late", 2<<20, zeros(2<<20)), "200 2097151 <nil>")
	})
}

func TestAReplyThatIsNotReadEndsButAQuietOneLasts(t *testing.T) {
	var took time.Duration
	routes := web.Routes{
		"GET /flood": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			began := time.Now()
			_, _ = io.Copy(w, io.LimitReader(zeros(16<<20), 16<<20))
			took = time.Since(began)
		}),
		"GET /quiet": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for range 2 {
				fmt.Fprint(w, "tick ")
				_ = http.NewResponseController(w).Flush()
				time.Sleep(10 * time.Minute)
			}
		}),
		"GET /strict": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			began := time.Now()
			_ = http.NewResponseController(w).SetWriteDeadline(began.Add(time.Second))
			_, _ = io.Copy(w, zeros(16<<20))
			took = time.Since(began)
		}),
	}
	overBoth(t, routes, func(f *fixture) {
		f.want(f.call("ann", "GET /quiet"), "200 tick tick ")
		for route, want := range map[string]string{"GET /flood": "1m0s", "GET /strict": "1s"} {
			f.call("ann", route)
			time.Sleep(time.Hour)
			synctest.Wait()
			f.want(took, want)
		}
	})
}

func TestASocketLastsUntilItIsNotRead(t *testing.T) {
	ended := make(chan error, 1)
	socket := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, err := w.(http.Hijacker).Hijack()
		for err == nil {
			time.Sleep(10 * time.Minute)
			_, _ = buffered.WriteString("tick\n")
			err = buffered.Flush()
		}
		ended <- errors.Join(err, conn.Close())
	})
	serving(t, "HTTP1", web.Routes{"GET /socket": socket}, func(f *fixture) {
		conn := f.dial()
		fmt.Fprint(conn, "GET /socket HTTP/1.1\r\nHost: server\r\nAuthorization: ann\r\nUpgrade: websocket\r\n\r\n")
		line, err := bufio.NewReader(conn).ReadString('\n')
		f.must(err)
		time.Sleep(10*time.Minute + readPause)
		synctest.Wait()
		if len(ended) == 0 || line != "tick\n" || !errors.Is(<-ended, os.ErrDeadlineExceeded) {
			f.Errorf("read %q, and the socket has not timed out", line)
		}
	})
}

func TestAUsersRateIsSharedByTheirTokensAndByNobodyElse(t *testing.T) {
	serving(t, "HTTP1", web.Routes{"GET /x": count}, func(f *fixture) {
		for i := range rateAtOnce {
			f.want(f.call(fmt.Sprint("ann/", i), "GET /x"), "200 0")
		}
		f.want(f.call("ann/new", "GET /x"), "429 you have sent over 100 requests a second; retry in 1")
		f.want(f.call("bob", "GET /x"), "200 0")
		if !f.guard.rateOf(account{"ann", true}).Allow() {
			f.Error("the user's dashboards have no rate of their own")
		}
		time.Sleep(time.Second)
		f.want(f.call("ann", "GET /x"), "200 0")

		for i := range 2 * maxRates {
			f.guard.rateOf(account{user: fmt.Sprint(i)})
		}
		if f.guard.rates.Len() != maxRates {
			f.Errorf("%d rates are kept", f.guard.rates.Len())
		}
	})
}

func TestEachKindOfOpenRequestHasItsOwnPlaces(t *testing.T) {
	serving(t, "HTTP1", web.Routes{"/hold": hold}, func(f *fixture) {
		var held []response
		for _, kind := range []struct {
			route, words string
			size         int64
			limit        int
		}{
			{"GET /hold?watch=true", "streams", 0, 256},
			{"GET /hold?watch=false", "requests", 0, 128},
			{"POST /hold", "requests with large bodies", smallBody + 1, 8},
		} {
			open := func(user string) response {
				if kind.size == 0 {
					return f.call(user, kind.route)
				}
				return f.open(user, kind.route, kind.size, zeros(kind.size))
			}
			for range kind.limit {
				held = append(held, open("ann"))
			}
			f.want(open("ann/other"),
				fmt.Sprintf("429 you have %d %s open, which is the limit; retry in 1", kind.limit, kind.words))
			held = append(held, open("bob"))
		}
		for _, open := range held {
			if _ = open.Body.Close(); open.StatusCode != http.StatusOK {
				f.Fatalf("one within the limits got %d", open.StatusCode)
			}
		}
		synctest.Wait()
		if left := len(f.guard.streams.byUser) + len(f.guard.requests.byUser) + len(f.guard.bodies.byUser); left > 0 {
			f.Errorf("%d counters are left", left)
		}
	})
}

func TestBusyUsersLeaveTheServersLastPlacesToOthers(t *testing.T) {
	streams := New(slog.Default()).streams
	var got []int
	for user := range 23 {
		taken := 0
		for ; ; taken++ {
			if _, refused := streams.take(account{user: fmt.Sprint(user)}); refused != nil {
				break
			}
		}
		got = append(got, taken)
	}
	if got[5] != 256 || got[6] != 32 || got[21] != 32 || got[22] != 0 || streams.total != 2048 {
		t.Errorf("the users got %v", got)
	}
}

func TestOneNamespacesAccountsCannotTakeTheLastPlaces(t *testing.T) {
	bodies := New(slog.Default()).bodies
	for i := range 100 {
		_, _ = bodies.take(account{user: fmt.Sprint("system:serviceaccount:team:", i)})
	}
	if _, refused := bodies.take(account{user: "system:serviceaccount:other:a"}); refused != nil || bodies.total != 25 {
		t.Errorf("another got %v, with %d open", refused, bodies.total)
	}
}

func (f *fixture) auditLines() (lines []string) {
	synctest.Wait()
	for line := range strings.Lines(f.log.String()) {
		_, rest, _ := strings.Cut(line, `"msg":"Audit",`)
		lines = append(lines, strings.ReplaceAll(strings.TrimSuffix(rest, "}\n"), `"`, ""))
	}
	return lines
}

func TestChangesAreLoggedWithoutSecrets(t *testing.T) {
	serving(t, "HTTP1", web.Routes{
		"POST /jobs":              reply(201, `{"metadata": {"name": "train-x", "namespace": "a"}, "spec": "secret"}`),
		"POST /apis/yaml":         reply(201, "metadata: {name: train-y}"),
		"POST /ray/a/b/api/jobs/": reply(200, `{"submission_id": "raysubmit_1"}`),
		"POST /api/create/{kind}": reply(200, `{"kind": "job", "namespace": "a", "name": "form"}`),
		"DELETE /jobs/{name}":     reply(403, `{"name": "no"}`),
		"POST /api/new":           count, "POST /api/runs": count, "GET /jobs": count,
		"GET /dashboard/{name}": reply(200, ""), "DELETE /apis/x": count,
		"PUT /broken": http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			panic(http.ErrAbortHandler)
		}),
	}, func(f *fixture) {
		for _, route := range []string{
			"POST /jobs?key=secret", "POST /apis/yaml?dryRun=All",
			// These are no dry runs, whatever they say.
			"POST /ray/a/b/api/jobs/?dryRun=All", "POST /api/create/job?dryRun=All", "DELETE /apis/x?dryRun=All",
			"DELETE /jobs/x", "POST /api/new", "POST /api/runs", "GET /jobs", "GET /dashboard/x", "POST /login",
		} {
			_ = f.open("ann/secret", route, 6, strings.NewReader("secret")).String()
		}
		_ = f.open("ann", "POST /jobs", maxBody+1, zeros(maxBody+1)).String()
		_, _ = f.call("", "POST /jobs").String(), f.call("", "POST /api/runs").String()
		f.want(f.call("ann", "PATCH /nothing"), "404 there is no route for PATCH /nothing; /openapi.json lists them")
		fmt.Fprint(f.dial(), "PUT /broken HTTP/1.1\r\nHost: server\r\nAuthorization: ann\r\n\r\n")
		if diff := cmp.Diff([]string{
			"user:ann,method:POST,path:/jobs,status:201,name:train-x,namespace:a",
			"user:ann,method:POST,path:/apis/yaml,status:201,name:train-y,dryRun:true",
			"user:ann,method:POST,path:/ray/a/b/api/jobs/,status:200,name:raysubmit_1",
			"user:ann,method:POST,path:/api/create/job,status:200,name:form,namespace:a",
			"user:ann,method:DELETE,path:/apis/x,status:200",
			"user:ann,method:DELETE,path:/jobs/x,status:403",
			"user:ann,method:POST,path:/api/new,status:200",
			"user:ann,method:GET,path:/dashboard/x,status:200",
			"user:,method:POST,path:/login,status:200",
			"user:ann,method:POST,path:/jobs,status:413",
			"user:,method:POST,path:/jobs,status:401",
			"user:ann,method:PATCH,path:/nothing,status:404",
			"user:ann,method:PUT,path:/broken,status:500",
		}, f.auditLines()); diff != "" {
			f.Error(diff)
		}
	})
}

func TestAFloodByNobodyHidesNoUsersChangeAndNamesNothingInTheMetrics(t *testing.T) {
	serving(t, "HTTP1", web.Routes{"DELETE /teams/{namespace}": count}, func(f *fixture) {
		requestsTotal.Reset()
		for i := range 300 {
			_ = f.call("", fmt.Sprint("DELETE /teams/", i)).String()
		}
		_ = f.call("ann", "DELETE /teams/vision").String()
		lines := f.auditLines()
		if len(lines) != 101 || lines[100] != "user:ann,method:DELETE,path:/teams/vision,status:200" {
			f.Errorf("%d lines, the last being %s", len(lines), lines[len(lines)-1])
		}
		registry := prometheus.NewRegistry()
		registry.MustRegister(requestsTotal)
		families, err := registry.Gather()
		f.must(err)
		var got []string
		for _, series := range families[0].Metric {
			code, route := series.Label[0].GetValue(), series.Label[1].GetValue()
			got = append(got, fmt.Sprintln(code, route, series.Counter.GetValue()))
		}
		want := []string{"200 DELETE /teams/{namespace} 1\n", "401 DELETE /teams/{namespace} 300\n"}
		if diff := cmp.Diff(want, got); diff != "" {
			f.Error(diff)
		}
	})
}
