package plugin

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestASessionAddsTheTokenOnlyForItsOwnUser(t *testing.T) {
	answer := func(name string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, name, " ", r.URL.Path) })
	}
	own := authorizer{isOwn: func(net.Conn) bool { return true }}
	another := authorizer{isOwn: func(net.Conn) bool { return false }}
	for name, test := range map[string]struct {
		auth               authorizer
		path, origin, want string
	}{
		"its user":                   {own, "/api/jobs/", "", "token /api/jobs/"},
		"its user, for another site": {own, "/api/jobs/", "https://elsewhere.example", "This session answers no other"},
		"another user":               {another, "/api/jobs/", "", "This session answers only the user"},
		"the secret":                 {authorizer{secret: "S3"}, "/S3/api/jobs/", "", "token /api/jobs/"},
		"the secret alone":           {authorizer{secret: "S3"}, "/S3", "", "token /"},
		"no secret":                  {authorizer{secret: "S3"}, "/api/jobs/", "", "plain /api/jobs/"},
		"a wrong secret":             {authorizer{secret: "S3"}, "/S4/api/jobs/", "", "plain /S4/api/jobs/"},
		"--no-token":                 {authorizer{}, "//api/jobs/", "", "plain //api/jobs/"},
	} {
		test.auth.withToken, test.auth.plain = answer("token"), answer("plain")
		server := httptest.NewUnstartedServer(nil)
		server.Config = test.auth.server()
		server.Start()
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+test.path, nil)
		request.Header.Set("Origin", test.origin)
		response, err := server.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := io.ReadAll(response.Body); !strings.HasPrefix(string(got), test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
		_ = response.Body.Close()
		server.Close()
	}
}

func TestASessionLendsItsTokenToNoOtherSite(t *testing.T) {
	for _, c := range []struct {
		host    string
		headers []string
		foreign bool
	}{
		{"127.0.0.1:8265", nil, false},
		{"localhost:8265", []string{"Origin", "http://localhost:8265", "Sec-Fetch-Site", "same-origin"}, false},
		{"localhost:8265", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}, false},
		{"rebound.example:8265", nil, true},
		{"localhost:8265", []string{"Origin", "http://localhost:9999"}, true},
		{"localhost:8265", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "script"}, true},
	} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+c.host+"/api/jobs/", nil)
		for i := 0; i < len(c.headers); i += 2 {
			request.Header.Set(c.headers[i], c.headers[i+1])
		}
		if got := fromAnotherSite(request); got != c.foreign {
			t.Errorf("%s with %q: foreign is %v", c.host, c.headers, got)
		}
	}
}
