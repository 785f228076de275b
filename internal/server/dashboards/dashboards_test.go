package dashboards

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

type fakeSession struct {
	session
	ctx context.Context
}

func (f fakeSession) Context() context.Context { return f.ctx }

func TestACodeIsGoodOnceAndBrieflyForItsClusterAndItsCookieEndsWithTheSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, logOut := context.WithCancel(t.Context())
		gs, ann := newGrants(), fakeSession{ctx: ctx}
		code, late := gs.offer(&grant{session: ann, cluster: "a"}), gs.offer(&grant{session: ann, cluster: "a"})
		redeems := func(code string, cluster types.UID) bool {
			_, ok := gs.redeem(code, cluster)
			return ok
		}
		if gs.find(code, "a") != nil || redeems(code, "b") {
			t.Error("a code serves as a cookie, or for another cluster")
		}
		cookie, _ := gs.redeem(code, "a")
		if redeems(code, "a") || redeems(cookie, "a") || gs.find(cookie, "b") != nil {
			t.Error("a code serves twice, or a cookie as a code or for another cluster")
		}
		time.Sleep(codeLifetime)
		if redeems(late, "a") || gs.find(cookie, "a") == nil {
			t.Error("the code has not expired, or the cookie has")
		}
		logOut()
		synctest.Wait()
		if len(gs.bySecret)+len(gs.bySession) > 0 {
			t.Errorf("%d grants outlast their session", len(gs.bySecret))
		}
	})
}

func TestASessionsGrantsAreBoundedAndPushOutNoOthers(t *testing.T) {
	gs := newGrants()
	ann, bob := &fakeSession{ctx: t.Context()}, &fakeSession{ctx: t.Context()}
	open := func(by session, cluster types.UID) string {
		cookie, _ := gs.redeem(gs.offer(&grant{session: by, cluster: cluster}), cluster)
		return cookie
	}
	anns, bobs := open(ann, "a"), open(bob, "a")
	for range 100 {
		open(ann, "b")
	}
	if gs.find(anns, "a") == nil {
		t.Error("opening one dashboard again and again has closed another")
	}
	for i := range 100 {
		open(ann, types.UID(fmt.Sprint(i)))
	}
	if gs.find(bobs, "a") == nil || len(gs.bySecret) != maxGrantsOfSession+1 {
		t.Errorf("another's grant is lost, or %d are kept", len(gs.bySecret))
	}
}

func TestWithoutADomainThePageSaysWhyAndWhatToDo(t *testing.T) {
	for pattern, handler := range New(Options{}, "", nil, nil).Routes() {
		page := httptest.NewRecorder()
		handler.ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
		for _, want := range []string{"a host name of its own", "server.dashboardDomain", "kubectl ray console"} {
			if page.Code != http.StatusBadRequest || !strings.Contains(page.Body.String(), want) {
				t.Errorf("%s gives %d, and must say %q: %s", pattern, page.Code, want, page.Body)
			}
		}
	}
}

func TestTheDomainMustNotCoverTheServersOwnNames(t *testing.T) {
	for _, c := range []struct{ domain, url, want string }{
		{"", "", "<nil>"},
		{"dashboards.example.com", "https://ray.example.com", "<nil>"},
		{"d.ray.example.com", "https://ray.example.com:8443", "<nil>"},
		{"example.com", "https://notexample.com", "<nil>"},
		{"example.com", "https://ray.example.com", "must not cover the server's own name ray.example.com"},
		{"example.com", "https://a.b.Example.com.:8443", "must not cover"},
		{"ray.example.com", "https://ray.example.com", "must not cover"},
		{"svc", "https://ray.example.com", "must not cover the server's own name server.ray.svc"},
		{"*.example.com", "https://ray.example.org", "--dashboard-domain must be a name"},
		{"example.com", "", "--url must be set"},
	} {
		if got := fmt.Sprint((&Options{c.domain}).Check(c.url, "server.ray.svc")); !strings.Contains(got, c.want) {
			t.Errorf("%s with %s: got %s, want %s", c.domain, c.url, got, c.want)
		}
	}
}
