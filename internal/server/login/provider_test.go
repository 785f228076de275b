package login

import (
	"encoding/json"
	"flag"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/test/oidcprovider"
)

type providerFixture struct {
	*fixture
	issuer *oidcprovider.Provider
}

func newProviderFixture(t *testing.T, prefix string) providerFixture {
	t.Helper()
	issuer, err := oidcprovider.Start(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(issuer.Close)
	issuer.AllowRedirect(ownOrigin + callbackPath)
	issuer.SetUser(oidcprovider.User{Email: "ann@example.com", Groups: []string{"system:masters", "a "}})
	return providerFixture{newFixture(t, Options{
		Issuer: issuer.URL, CAFile: issuer.CAFile,
		ClientID: oidcprovider.ClientID, ClientSecret: oidcprovider.ClientSecret,
		Scopes: "email,offline_access", ImpersonatePrefix: prefix, UsernameClaim: "email", GroupsClaim: "groups",
	}), issuer}
}

// signIn goes to the provider and back, as a browser does. A nonce replaces the flow's.
func (f providerFixture) signIn(nonce string) arrival {
	f.t.Helper()
	var leaving departure
	_ = json.Unmarshal(f.send("POST /login/start", nil).Body.Bytes(), &leaving)
	if nonce != "" {
		leaving.URL = strings.Replace(leaving.URL, leaving.Flow.nonce(), nonce, 1)
	}
	follow := func(method, address string) *url.URL {
		request, _ := http.NewRequestWithContext(f.t.Context(), method, address, nil)
		response, err := f.issuer.Client().Transport.RoundTrip(request)
		if err != nil {
			f.t.Fatal(err)
		}
		defer response.Body.Close()
		next, err := response.Location()
		if err != nil {
			f.t.Fatalf("%s answers %s", address, response.Status)
		}
		return next
	}
	form := follow("GET", leaving.URL).String() + "&email=ann@example.com&password=" + oidcprovider.Password
	back := follow("GET", follow("POST", form).String()).Query()
	return arrival{Flow: leaving.Flow, State: back.Get("state"), Code: back.Get("code")}
}

func TestOnlyTheTabThatBeganALoginFinishesIt(t *testing.T) {
	f := newProviderFixture(t, "oidc:")
	own, other := f.signIn(""), f.signIn("")
	for want, in := range map[string]arrival{
		"did not begin in this tab":        {Flow: own.Flow, State: other.State, Code: other.Code},
		"so log in again":                  {State: flow("").state(), Code: other.Code},
		"refused the login: invalid_grant": {Flow: own.Flow, State: own.State, Code: other.Code}, // By PKCE.
		"refused the login: access_denied": {Flow: own.Flow, State: own.State, Error: "access_denied"},
		"is that of another login":         f.signIn("planted"),
	} {
		reply := f.send("POST /login/finish", in)
		if !strings.Contains(reply.Body.String(), want) || reply.Header().Get("Set-Cookie") != "" {
			t.Errorf("got %d %s, want no cookie and %q", reply.Code, reply.Body, want)
		}
	}
	f.expect(f.call(f.visitorOf(f.send("POST /login/finish", own))), http.StatusOK, "oidc:ann@example.com")
	f.expect(f.send("POST /login/finish", own), http.StatusUnauthorized, "invalid_grant")
	f.expect(f.send("POST /login/token", pasted{"ann"}), http.StatusBadRequest, "takes no pasted token")
}

func TestARefreshFollowsTheProvider(t *testing.T) {
	f := newProviderFixture(t, "oidc:")
	ann := f.visitorOf(f.send("POST /login/finish", f.signIn("")))
	groupsAfterRefresh := func(want ...string) {
		t.Helper()
		session := SessionOf(f.passed.Context())
		session.proof.Load().renewAt, session.due = time.Time{}, time.Time{}
		if f.call(ann); !slices.Equal(access.CallerOf(f.passed.Context()).Groups, want) {
			t.Errorf("the groups are %q, want %q", access.CallerOf(f.passed.Context()).Groups, want)
		}
	}
	f.expect(f.call(ann), http.StatusOK, "oidc:ann@example.com")
	groupsAfterRefresh("oidc:system:masters")
	f.issuer.SetUser(oidcprovider.User{Email: "ann@example.com", Groups: []string{"b"}})
	groupsAfterRefresh("oidc:b")
	f.issuer.RemoveUser("ann@example.com")
	groupsAfterRefresh("oidc:b")
	f.expect(f.call(ann), http.StatusUnauthorized, "")
}

func TestTheLoginSaysWhatIsWrong(t *testing.T) {
	f := newProviderFixture(t, "")
	f.expect(f.send("POST /login/finish", f.signIn("")), http.StatusUnauthorized,
		"Kubernetes does not trust the issuer "+f.issuer.URL+" for the client remora")

	f = newProviderFixture(t, "oidc:")
	f.issuer.SetUser(oidcprovider.User{Email: "ann@example.com", Unverified: true})
	f.expect(f.send("POST /login/finish", f.signIn("")), http.StatusUnauthorized, "has not verified your email address")

	f = newProviderFixture(t, "")
	f.issuer.Close()
	f.expect(f.send("POST /login/start", nil), http.StatusServiceUnavailable, f.issuer.URL+" does not answer")
	f.expect(f.send("GET /apis/", nil, bearer("ann")), http.StatusOK, "ann")
}

func TestFlags(t *testing.T) {
	const provider = "--url=https://a.test --oidc-client-id=a --oidc-issuer=https://b.test "
	for args, want := range map[string]string{
		"--url=https://A.test:443/":                      "https://a.test",
		"--url=http://localhost:8888":                    "http://localhost:8888",
		provider + "--oidc-impersonate-prefix=oidc:":     "https://a.test",
		"--url=http://a.test":                            "--url must be https://",
		"--url=https://a.test/remora":                    "--url must be https://",
		"--session-lifetime=0":                           "--session-lifetime must",
		"--oidc-impersonate-prefix=oidc:":                "--oidc-issuer must be set",
		provider + "--url=":                              "--url must be set",
		provider + "--oidc-client-id=":                   "--oidc-client-id must",
		provider + "--oidc-issuer=http://b.test":         "--oidc-issuer must be an https",
		provider + "--oidc-impersonate-prefix=sys":       "--oidc-impersonate-prefix must",
		provider + "--oidc-impersonate-prefix=system:a:": "--oidc-impersonate-prefix must",
	} {
		var options Options
		flags := flag.NewFlagSet("", flag.PanicOnError)
		options.AddFlags(flags)
		_ = flags.Parse(strings.Fields(args))
		err := options.Check()
		if err == nil && options.URL != want || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %q and %v, want %q", args, options.URL, err, want)
		}
	}
}
