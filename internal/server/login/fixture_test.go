package login

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"

	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/web"
)

const ownOrigin = "https://remora.test"

// fakeKubernetes takes the token NAME, NAME/ANYTHING or NAME.PAYLOAD.SIGNATURE for a user of that name. It is
// reached through pipes, so that it works under synctest.
type fakeKubernetes struct {
	connections chan net.Conn

	mu      sync.Mutex
	groups  map[string][]string
	reviews int
	// lastToken is that of the last review.
	lastToken, barred string
	down              bool
}

func (k *fakeKubernetes) change(change func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change()
}

func (k *fakeKubernetes) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.lastToken = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	name, _, _ := strings.Cut(strings.ReplaceAll(k.lastToken, ".", "/"), "/")
	groups, known := k.groups[name]
	if name == "server" {
		name, groups, known = r.Header.Get("Impersonate-User"), r.Header.Values("Impersonate-Group"), true
	}
	asksRight := strings.HasSuffix(r.URL.Path, "/selfsubjectaccessreviews")
	if !asksRight {
		k.reviews++
	}
	switch {
	case k.down:
		w.WriteHeader(http.StatusInternalServerError)
	case !known:
		w.WriteHeader(http.StatusUnauthorized)
	case asksRight:
		review := authorizationv1.SelfSubjectAccessReview{}
		review.APIVersion, review.Kind = "authorization.k8s.io/v1", "SelfSubjectAccessReview"
		review.Status.Allowed = name != k.barred
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	default:
		review := authenticationv1.SelfSubjectReview{}
		review.APIVersion, review.Kind = "authentication.k8s.io/v1", "SelfSubjectReview"
		review.Status.UserInfo = authenticationv1.UserInfo{Username: name, Groups: groups,
			Extra: map[string]authenticationv1.ExtraValue{"authentication.kubernetes.io/credential-id": {k.lastToken}}}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}
}

func (k *fakeKubernetes) Accept() (net.Conn, error) {
	if connection, open := <-k.connections; open {
		return connection, nil
	}
	return nil, net.ErrClosed
}

func (k *fakeKubernetes) Close() error   { close(k.connections); return nil }
func (k *fakeKubernetes) Addr() net.Addr { return &net.UnixAddr{} }

func (k *fakeKubernetes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	k.connections <- far
	return near, nil
}

// fixture is a login in front of a handler that answers with its caller's name.
type fixture struct {
	*Login
	t       *testing.T
	kube    *fakeKubernetes
	handler *http.ServeMux
	// passed is the last request that got through.
	passed *http.Request
}

func newFixture(t *testing.T, options Options) *fixture {
	t.Helper()
	kube := &fakeKubernetes{
		connections: make(chan net.Conn),
		groups:      map[string][]string{"ann": {"a"}, "bob": nil, "system:anonymous": nil},
	}
	api := &http.Server{Handler: kube, ReadHeaderTimeout: time.Hour}
	go func() { _ = api.Serve(kube) }()
	t.Cleanup(func() { _ = api.Close() })
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(authenticationv1.SchemeGroupVersion.WithKind("SelfSubjectReview"), meta.RESTScopeRoot)
	mapper.Add(authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"), meta.RESTScopeRoot)
	options.URL, options.SessionLifetime = ownOrigin, time.Hour
	login, err := New(options, Server{
		Config: &rest.Config{Host: "http://127.0.0.1", BearerToken: "server", Dial: kube.dial},
		Mapper: mapper, Rights: access.NewRights(nil), Namespace: "system", Console: fstest.MapFS{},
	})
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{Login: login, t: t, kube: kube, handler: http.NewServeMux()}
	greet := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		kube.change(func() { f.passed = r })
		_, _ = io.WriteString(w, access.CallerOf(r.Context()).Username)
	})
	f.handler.Handle("/", login.Require(greet))
	f.handler.Handle("/apis/", login.Require(TokenOnly(web.Routes{"/apis/": greet})["/apis/"]))
	for pattern, handler := range login.Routes() {
		f.handler.Handle(pattern, handler)
	}
	return f
}

// send takes a request such as "GET /", and headers such as "Origin: null". "From" is the peer's address.
func (f *fixture) send(request string, body any, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(request, " ")
	encoded, _ := json.Marshal(body)
	r := httptest.NewRequestWithContext(f.t.Context(), method, ownOrigin+target, strings.NewReader(string(encoded)))
	r.Header.Set("Content-Type", "application/json")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if r.Header.Set(name, value); name == "From" {
			r.RemoteAddr = value + ":1"
		}
	}
	w := httptest.NewRecorder()
	f.handler.ServeHTTP(w, r)
	return w
}

func (f *fixture) expect(reply *httptest.ResponseRecorder, status int, text string) {
	f.t.Helper()
	if reply.Code != status || !strings.Contains(reply.Body.String(), text) {
		f.t.Fatalf("got %d %s, want %d with %q", reply.Code, reply.Body, status, text)
	}
}

func bearer(token string) string { return "Authorization: Bearer " + token }

// visitor is a browser that has logged in.
type visitor struct{ cookie, query string }

func (f *fixture) visitorOf(reply *httptest.ResponseRecorder) visitor {
	f.t.Helper()
	f.expect(reply, http.StatusOK, "key")
	var got welcome
	_ = json.Unmarshal(reply.Body.Bytes(), &got)
	pair, _, _ := strings.Cut(reply.Header().Get("Set-Cookie"), ";")
	return visitor{"Cookie: " + pair, "?pageKey=" + got.Key}
}

func (f *fixture) pasteToken(token string) visitor {
	f.t.Helper()
	return f.visitorOf(f.send("POST /login/token", pasted{token}))
}

func (f *fixture) call(v visitor) *httptest.ResponseRecorder {
	return f.send("POST /api/user"+v.query, nil, v.cookie)
}

// stream opens a lasting request in the session of one that got through.
func (f *fixture) stream(reply *httptest.ResponseRecorder) context.Context {
	f.t.Helper()
	f.expect(reply, http.StatusOK, "")
	ctx, leave, err := SessionOf(f.passed.Context()).Join(f.t.Context())
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(leave)
	return ctx
}

func (f *fixture) expectEnd(stream context.Context, within time.Duration, reason string) {
	f.t.Helper()
	select {
	case <-stream.Done():
	case <-time.After(within):
	}
	if cause := context.Cause(stream); cause == nil || !strings.Contains(cause.Error(), reason) {
		f.t.Fatalf("after %s the stream's end is %v, want %q", within, cause, reason)
	}
}

func (f *fixture) expectOpenAfter(stream context.Context, wait time.Duration) {
	f.t.Helper()
	if time.Sleep(wait); stream.Err() != nil {
		f.t.Fatalf("the stream has ended: %v", context.Cause(stream))
	}
}
