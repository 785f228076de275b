package login

import (
	"context"
	"net/http"
	"regexp"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/server/access"
)

const navigation = "Sec-Fetch-Dest: document"

func TestWhatACookieOpens(t *testing.T) {
	inBubble(t, func(f *fixture) {
		reply := f.send("POST /login/token", pasted{"ann"})
		want := regexp.MustCompile(`^__Host-remora=\w{26}; Path=/; Max-Age=3601; HttpOnly; Secure; SameSite=Lax$`)
		if got := reply.Header().Get("Set-Cookie"); !want.MatchString(got) {
			t.Errorf("the cookie is %q", got)
		}
		ann, bob := f.visitorOf(reply), f.pasteToken("bob")
		for _, c := range []struct {
			request string
			headers []string
			want    int
		}{
			{"GET /", nil, 200},
			{"GET /js/pages/run.js", nil, 200},
			{"GET /", []string{navigation, "Sec-Fetch-Site: cross-site"}, 200},
			{"GET /", []string{"Sec-Fetch-Dest: iframe", "Sec-Fetch-Site: same-site"}, 403},
			{"GET /api/fleet", nil, 401},
			{"GET /download/logs/team/id/a.js", nil, 401},
			{"GET /js/%2e%2e%2fapi%2ffleet.js", nil, 401},
			{"GET /dashboard/RayCluster/team/a", []string{navigation}, 303},
			{"GET /api/fleet" + bob.query, nil, 401},
			{"GET /api/fleet" + ann.query, []string{"Origin: " + ownOrigin, "Sec-Fetch-Site: same-origin"}, 200},
			{"GET /api/fleet" + ann.query, []string{"Cookie: none=1"}, 401},
			{"GET /api/fleet" + ann.query, []string{"Origin: " + ownOrigin + ":8265"}, 403},
			{"GET /api/fleet" + ann.query, []string{"Origin: http://remora.test"}, 403},
			{"GET /api/fleet" + ann.query, []string{"Origin: null"}, 403},
			{"GET /api/fleet" + ann.query, []string{"Sec-Fetch-Site: same-site"}, 403},
			{"GET /download/a" + ann.query, []string{navigation, "Sec-Fetch-Site: same-site"}, 303},
			{"GET /apis/" + ann.query, nil, 401},
			{"POST /logout" + ann.query, []string{"Sec-Fetch-Site: same-site"}, 403},
			{"POST /logout" + ann.query, []string{"Content-Type: text/plain"}, 400},
			{"POST /login/token", []string{"Origin: https://ray.remora.test"}, 403},
			{"POST /logout", nil, 200}, // It does nothing without the key.
		} {
			if got := f.send(c.request, nil, append([]string{ann.cookie}, c.headers...)...); got.Code != c.want {
				t.Errorf("%s with %q: got %d %s, want %d", c.request, c.headers, got.Code, got.Body, c.want)
			}
		}
		f.expect(f.send("GET /api/log"+ann.query+"&tail=5", nil, ann.cookie, "Impersonate-User: root"), 200, "ann")
		if f.passed.RequestURI != "/api/log?tail=5" || len(f.passed.Header) != 1 {
			t.Errorf("the handler got %s with %v, want no credentials", f.passed.URL, f.passed.Header)
		}
		if got := f.send("GET /?next=//elsewhere.test", nil, navigation).Header().Get("Location"); got != "/login" {
			t.Errorf("a stranger is sent to %q, want /login", got)
		}
	})
}

func TestBrowsersSessionsEnd(t *testing.T) {
	for name, c := range map[string]struct {
		tokenLife, lasts time.Duration
		end              func(*fixture, visitor)
		reason           string
	}{
		"with their lifetime": {2 * time.Hour, time.Hour, nil, "has expired"},
		"with their token":    {65 * time.Second, 65 * time.Second, nil, "has expired"},
		"at logout": {time.Hour, time.Minute, func(f *fixture, v visitor) {
			f.send("POST /logout"+v.query, nil, v.cookie)
		}, "logged out"},
		"at the next login": {time.Hour, time.Minute, func(f *fixture, v visitor) {
			f.send("POST /login/token"+v.query, pasted{"bob"}, v.cookie)
		}, "logged out"},
		"when their user has too many": {time.Hour, time.Minute, func(f *fixture, _ visitor) {
			for range maxBrowsersOfUser {
				f.pasteToken("ann")
			}
		}, "made room"},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(f *fixture) {
				ann := f.pasteToken(expiringToken("ann", c.tokenLife))
				stream := f.stream(f.call(ann))
				f.expectOpenAfter(stream, c.lasts-time.Second)
				f.expect(f.send("POST /login/status"+ann.query, nil, ann.cookie), http.StatusOK, `{"user":"ann"}`)
				if c.end != nil {
					c.end(f, ann)
				}
				f.expectEnd(stream, time.Second+time.Millisecond, c.reason)
				f.expectEnd(SessionOf(stream).Context(), 0, c.reason)
				f.expect(f.call(ann), http.StatusUnauthorized, "")
				f.expect(f.send("POST /login/status"+ann.query, nil, ann.cookie), http.StatusOK, `{}`)
			})
		})
	}
}

func TestAnOutageLogsNobodyOut(t *testing.T) {
	inBubble(t, func(f *fixture) {
		ann := f.pasteToken("ann")
		f.kube.change(func() { f.kube.down = true })
		time.Sleep(time.Minute)
		f.expect(f.call(ann), http.StatusInternalServerError, "")
		f.kube.change(func() { f.kube.down = false })
		time.Sleep(failureLifetime)
		f.expect(f.call(ann), http.StatusOK, "ann")
	})
}

func TestAStreamOutlivesTokensThatAreRefreshed(t *testing.T) {
	inBubble(t, func(f *fixture) {
		var failure error
		var next func(context.Context) (*proof, error)
		next = func(context.Context) (_ *proof, err error) {
			f.kube.change(func() { err = failure })
			now := time.Now()
			return &proof{
				token: "ann/" + now.UTC().Format("15:04"), expires: now.Add(5 * time.Minute),
				renew: next, renewAt: now.Add(4 * time.Minute),
			}, err
		}
		first, _ := next(f.t.Context())
		session := newSession(&f.server, first)
		stream, leave, err := session.Join(f.t.Context())
		if err != nil {
			f.t.Fatal(err)
		}
		defer leave()
		f.expectOpenAfter(stream, 21*time.Minute+time.Second)
		err = access.CallerOf(stream).Client.Kube.Create(stream, &authenticationv1.SelfSubjectReview{})
		if err != nil || f.kube.lastToken != "ann/00:20" {
			t.Errorf("the stream's client sent %q and got %v, want the token of 00:20", f.kube.lastToken, err)
		}

		f.kube.change(func() { failure = apierrors.NewServiceUnavailable("the provider is down") })
		f.expectOpenAfter(stream, 3*time.Minute+50*time.Second)
		f.expectEnd(stream, 2*pollInterval, "the provider is down")
		f.kube.change(func() { failure = nil })
		time.Sleep(failureLifetime)
		if _, err := session.confirm(); err != nil {
			t.Errorf("the session did not outlast the provider's outage: %v", err)
		}
	})
}
