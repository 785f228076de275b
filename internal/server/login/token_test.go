package login

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/remora-ray/remora/internal/server/access"
)

func inBubble(t *testing.T, test func(*fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newFixture(t, Options{})) })
}

func expiringToken(name string, after time.Duration) string {
	payload := fmt.Appendf(nil, `{"exp": %d}`, time.Now().Add(after).Unix())
	return name + "." + base64.RawURLEncoding.EncodeToString(payload) + ".signature"
}

func TestStrangersAreRefused(t *testing.T) {
	inBubble(t, func(f *fixture) {
		for _, header := range []string{
			"Accept: */*", "Authorization: Basic ann", bearer(""), bearer(" "), bearer("ann/\n"), bearer("wrong"),
			bearer("system:anonymous"), bearer("ann/" + strings.Repeat("x", maxTokenSize)),
			bearer(expiringToken("ann", 0)),
		} {
			reply := f.send("GET /apis/", nil, header)
			f.expect(reply, http.StatusUnauthorized, `"reason":"Unauthorized"`)
			if got := reply.Header().Get("WWW-Authenticate"); got != `Bearer realm="remora"` {
				t.Errorf("WWW-Authenticate is %q", got)
			}
		}
		f.kube.change(func() { f.kube.barred = "bob" })
		f.expect(f.send("GET /apis/", nil, bearer("bob")), http.StatusForbidden,
			"you may not create tickets.remora.ray.io in the namespace system, which using this server "+
				"(the chart's server.readers) takes")
	})
}

func TestATokenIsReviewedOnceAndNotPassedOn(t *testing.T) {
	inBubble(t, func(f *fixture) {
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() { f.expect(f.send("GET /apis/", nil, bearer("ann")), http.StatusOK, "ann") })
		}
		callers.Wait()
		token := access.CallerOf(f.passed.Context()).Client.Config().BearerToken
		if header := f.passed.Header.Get("Authorization"); f.kube.reviews != 1 || header != "" || token != "ann" {
			t.Errorf("%d reviews, header %q, client with %q; want 1, none, ann", f.kube.reviews, header, token)
		}
	})
}

func TestStreamsEndWithTheirToken(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*fakeKubernetes)
		reason string
		then   int
	}{
		"revoked":      {func(k *fakeKubernetes) { delete(k.groups, "ann") }, "does not accept", 401},
		"not a reader": {func(k *fakeKubernetes) { k.barred = "ann" }, "server.readers", 403},
		"other groups": {func(k *fakeKubernetes) { k.groups["ann"] = nil }, "have changed", 200},
		"outage":       {func(k *fakeKubernetes) { k.down = true }, "error on the server", 500},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(f *fixture) {
				stream := f.stream(f.send("GET /apis/", nil, bearer("ann")))
				f.expectOpenAfter(stream, 10*time.Minute+time.Second)
				f.kube.change(func() { c.change(f.kube) })
				f.expectEnd(stream, 25*time.Second, c.reason)
				f.expect(f.send("GET /apis/", nil, bearer("ann")), c.then, "")
			})
		})
	}
	t.Run("expired", func(t *testing.T) {
		inBubble(t, func(f *fixture) {
			stream := f.stream(f.send("GET /apis/", nil, bearer(expiringToken("ann", 65*time.Second))))
			f.expectOpenAfter(stream, 64*time.Second)
			f.expectEnd(stream, pollInterval, "has expired")
		})
	})
}

func TestBadTokensFloodNobodyOut(t *testing.T) {
	inBubble(t, func(f *fixture) {
		behindProxy := func(token string, sender int) *httptest.ResponseRecorder {
			forwarded := fmt.Sprint("X-Forwarded-For: 127.9.9.9, 127.0.1.", sender)
			return f.send("GET /apis/", nil, bearer(token), "From: 127.0.0.2", forwarded)
		}
		for range 200 {
			behindProxy("stale", 0)
		}
		if f.kube.reviews != 1 {
			t.Errorf("one bad token took %d reviews, want 1", f.kube.reviews)
		}
		f.expect(behindProxy("ann", 0), http.StatusOK, "ann")
		began, before := time.Now(), f.kube.reviews
		for sender := range 20 {
			for i := range 200 {
				behindProxy(fmt.Sprint("bad/", sender, "/", i), sender)
			}
			f.expect(behindProxy("bob", sender), http.StatusTooManyRequests, "failed")
			f.expect(behindProxy("ann", sender), http.StatusOK, "ann")
			f.expect(behindProxy(fmt.Sprint("bob/", sender), 99), http.StatusOK, "bob")
		}
		if rate := float64(f.kube.reviews-before) / time.Since(began).Seconds(); rate < 50 || rate > 60 {
			t.Errorf("the flood took %.0f reviews a second, want a little over 50", rate)
		}
		time.Sleep(time.Second)
		f.expect(behindProxy("bob/new", 19), http.StatusOK, "bob")
	})
}

func TestAFullTableDropsFromWhoeverFilledIt(t *testing.T) {
	table := newTable(6, 2)
	add := func(user, secret string) {
		session := newSession(nil, nil)
		session.caller.Store(&access.Caller{UserInfo: authenticationv1.UserInfo{Username: user}})
		table.add(secret, session)
	}
	add("bob", "bob")
	add("ann", "ann-1")
	add("ann", "ann-2")
	table.get("ann-1")
	add("ann", "ann-3")
	for i := range 10 {
		add(fmt.Sprint("system:serviceaccount:team:", i), fmt.Sprint(i))
	}
	for _, secret := range []string{"bob", "ann-1", "ann-3", "7", "8", "9"} {
		if table.get(secret) == nil {
			t.Errorf("%s was dropped", secret)
		}
	}
	if len(table.entries) != 6 {
		t.Errorf("the table holds %d, want 6", len(table.entries))
	}
}

func TestNoOtherHeaderCarriesATokenOn(t *testing.T) {
	inBubble(t, func(f *fixture) {
		for value, want := range map[string]string{"Bearer ann/own": "", "ann/own": "", "Bearer rays": "Bearer rays"} {
			f.expect(f.send("GET /apis/", nil, bearer("ann/own"), "X-Ray-Authorization: "+value), http.StatusOK, "ann")
			if got := f.passed.Header.Get("X-Ray-Authorization"); got != want {
				t.Errorf("%q goes on as %q, want %q", value, got, want)
			}
		}
	})
}
