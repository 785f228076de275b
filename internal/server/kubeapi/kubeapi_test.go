package kubeapi

import (
	"bufio"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/user/ops"
)

const jobs = "/apis/ray.io/v1/namespaces/team/rayjobs"

// apiServer stands for its transport, and for its authorizer.
type apiServer struct {
	client.WithWatch
	got     []*http.Request
	asked   []authorizationv1.ResourceAttributes
	refuses atomic.Bool
	// endless has a reply last as long as its request.
	endless bool
}

func (s *apiServer) Create(_ context.Context, object client.Object, _ ...client.CreateOption) error {
	review := object.(*authorizationv1.SelfSubjectAccessReview)
	s.asked, review.Status.Allowed = append(s.asked, *review.Spec.ResourceAttributes), !s.refuses.Load()
	return nil
}

func (s *apiServer) RoundTrip(r *http.Request) (*http.Response, error) {
	s.got = append(s.got, r)
	const busy = "HTTP/1.1 503 Busy\r\nSet-Cookie: a=b\r\nLocation: /there\r\nWarning: 299 - old\r\n\r\n"
	reply, err := http.ReadResponse(bufio.NewReader(strings.NewReader(busy)), r)
	if s.endless {
		body, pipe := io.Pipe()
		context.AfterFunc(r.Context(), func() { _ = pipe.CloseWithError(context.Cause(r.Context())) })
		reply.Body = body
	}
	return reply, err
}

func (s *apiServer) call(t *testing.T, r *http.Request) *httptest.ResponseRecorder {
	t.Helper()
	c, err := ops.New(&rest.Config{Host: "http://kubernetes/prefix", BearerToken: "callers", Transport: s})
	if err != nil {
		t.Error(err)
	}
	c.Kube = s
	mux, w := http.NewServeMux(), httptest.NewRecorder()
	for pattern, handler := range (&API{Rights: access.NewRights(nil)}).Routes() {
		mux.Handle(pattern, handler)
	}
	mux.ServeHTTP(w, r.WithContext(access.WithCaller(r.Context(), &access.Caller{Client: c})))
	return w
}

func request(t *testing.T, method, path, body string) *http.Request {
	return httptest.NewRequestWithContext(t.Context(), method, path, strings.NewReader(body))
}

func TestARequestGoesOnOnceWithOnlyHarmlessHeaders(t *testing.T) {
	s, r := &apiServer{}, request(t, "POST", jobs+"?dryRun=All", "{}")
	for _, name := range []string{
		"Authorization", "Impersonate-User", "Impersonate-Extra-Scopes", "Cookie", "X-Remote-User", "Idempotency-Key",
		"Upgrade", "X-Forwarded-For", "Content-Type", "Accept", "User-Agent",
	} {
		r.Header.Set(name, "sent")
	}
	r.Header.Set("Connection", "Upgrade")
	w := s.call(t, r)
	if len(s.got) != 1 || w.Code != http.StatusServiceUnavailable {
		t.Fatalf("%d requests led to %d", len(s.got), w.Code)
	}
	got, want := s.got[0], []string{"Accept", "Authorization", "Content-Type", "User-Agent"}
	if !slices.Equal(slices.Sorted(maps.Keys(got.Header)), want) ||
		got.Header.Get("Authorization") != "Bearer callers" ||
		got.URL.String() != "http://kubernetes/prefix"+jobs+"?dryRun=All" {
		t.Errorf("%s got %v", got.URL, got.Header)
	}
	if reply := w.Header(); reply.Get("Set-Cookie")+reply.Get("Location") != "" || reply.Get("Warning") != "299 - old" {
		t.Errorf("the reply has %v", reply)
	}
}

func TestNoPathLeadsToAnythingElse(t *testing.T) {
	s := &apiServer{}
	for path, want := range map[string]int{
		jobs + "/%2e%2e": 400, jobs + "/a%2F..%2F..%2Fsecrets": 400, jobs + "/a%3Fwatch=1": 400,
		"/apis/ray.io/v1/namespaces/%2e%2e/rayjobs": 400, "/apis/ray.io/v1/namespaces/a%2Fb/rayjobs": 400,
		"/apis/events.k8s.io/v1/namespaces/%2e%2e/events": 400, jobs + "?watch=1;a": 400,
		"/apis/ray.io/v1/..%2F..%2F..%2Fapi%2Fv1%2Fsecrets": 404, "/apis/ray.io/v1/watch/rayjobs": 404,
		"/apis/ray.io/v1/watch/namespaces/team/rayjobs": 404, jobs + "/a/scale": 404,
		"/apis/ray.io/v1/rayclusterpools": 404, "/apis/remora.ray.io/v1alpha1/namespaces/team/tickets": 404,
		"/apis/v1/namespaces/team/clusters": 410,
	} {
		if w := s.call(t, request(t, "GET", path, "")); w.Code != want || len(s.got) > 0 {
			t.Fatalf("%s: %d %s, after %d requests", path, w.Code, w.Body, len(s.got))
		}
	}
}

func TestEverySpellingOfAWatchIsAskedAbout(t *testing.T) {
	for query, want := range map[string]string{
		"": "none", "watch=false": "none", "watch=FALSE": "none", "watch=0&watch=1": "none",
		"watch=true": "", "watch=1": "", "watch": "", "watch=": "", "watch=no": "", "%77atch=f&watch=false": "",
		"watch=True&fieldSelector=metadata.name%3D%3Dtrain": "train",
		"watch=True&fieldSelector=metadata.name%21%3Dtrain": "",
	} {
		s, got := &apiServer{}, "none"
		s.call(t, request(t, "GET", jobs+"?"+query, ""))
		for _, asked := range s.asked {
			got, asked.Name = asked.Name, ""
			if asked != (authorizationv1.ResourceAttributes{
				Verb: "watch", Group: "ray.io", Resource: "rayjobs", Namespace: "team",
			}) {
				t.Errorf("%s: it asked for %+v", query, asked)
			}
		}
		if got != want || len(s.got) != 1 {
			t.Errorf("%s: it asked about %q, want %q", query, got, want)
		}
	}
}

func TestAWatchEndsWithItsRight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := &apiServer{endless: true}, time.Now()
		time.AfterFunc(time.Hour, func() { s.refuses.Store(true) })
		s.call(t, request(t, "GET", jobs+"?watch=1", ""))
		if late := time.Since(start) - time.Hour; late < 0 || late > 30*time.Second {
			t.Errorf("it ended %s after its right", late)
		}
	})
}

func TestAComputeTemplateIsRefusedByItsPath(t *testing.T) {
	for _, test := range [][2]string{
		{"spec.headGroupSpec", `{"a": "\ud83d\ude00", "spec": {"headGroupSpec": {"computeTemplate": "s"}}}`},
		{"spec.a.workerGroupSpecs[1]", "---\nspec:\n  a:\n    workerGroupSpecs:\n    - {}\n    - computeTemplate: s"},
		{"spec.headGroupSpec", `[{"op": "add", "path": "/spec/headGroupSpec/computeTemplate", "value": "s"}]`},
		{"spec.workerGroupSpecs[-]", `[{"path": "/spec/workerGroupSpecs/-", "value": {"computeTemplate": "s"}}]`},
		{"", `{"metadata": {"labels": {"computeTemplate": "s"}}}`},
		{"", `{"spec": {"headGroupSpec": {"rayStartParams": {"computeTemplate": "s"}}}}`},
	} {
		want, body := test[0], test[1]
		s := &apiServer{}
		w := s.call(t, request(t, "PATCH", jobs+"/train", body))
		refused := w.Code == 422 && strings.Contains(w.Body.String(), `"`+want+".computeTemplate: Forbidden")
		if refused != (want != "") || refused == (len(s.got) == 1) {
			t.Errorf("%s: %d %s", body, w.Code, w.Body)
		}
	}
}
