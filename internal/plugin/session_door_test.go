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
	own, another := door{isOwn: func(net.Conn) bool { return true }}, door{isOwn: func(net.Conn) bool { return false }}
	for name, test := range map[string]struct {
		door               door
		path, origin, want string
	}{
		"its user":                   {own, "/api/jobs/", "", "token /api/jobs/"},
		"its user, for another site": {own, "/api/jobs/", "https://elsewhere.example", "This session answers no other"},
		"another user":               {another, "/api/jobs/", "", "This session answers only the user"},
		"the secret":                 {door{secret: "S3"}, "/S3/api/jobs/", "", "token /api/jobs/"},
		"the secret alone":           {door{secret: "S3"}, "/S3", "", "token /"},
		"no secret":                  {door{secret: "S3"}, "/api/jobs/", "", "plain /api/jobs/"},
		"a wrong secret":             {door{secret: "S3"}, "/S4/api/jobs/", "", "plain /S4/api/jobs/"},
		"--no-token":                 {door{}, "//api/jobs/", "", "plain //api/jobs/"},
	} {
		test.door.withToken, test.door.plain = answer("token"), answer("plain")
		server := httptest.NewUnstartedServer(nil)
		server.Config = test.door.server()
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
