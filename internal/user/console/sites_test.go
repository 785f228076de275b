package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
)

func TestOnlyARequestWithTheSecretFromTheSiteItselfIsAdmitted(t *testing.T) {
	const own = "127.0.0.1:8266"
	router := newSiteRouter()
	router.add(http.HandlerFunc(ServePage), "127.0.0.1", "localhost").secret = "SECRET"
	router.add(http.HandlerFunc(ServePage), "tenant.localhost").secret = "TENANT"
	for name, c := range map[string]struct {
		host, origin, path string
		want               int
	}{
		"the page":                  {own, "", "/SECRET/", http.StatusOK},
		"its own script":            {own, "http://" + own, "/SECRET/js/main.js", http.StatusOK},
		"through a tunnel":          {"localhost:9000", "http://localhost:9000", "/SECRET/", http.StatusOK},
		"copied without the slash":  {own, "", "/SECRET", http.StatusFound},
		"no secret":                 {own, "", "/", http.StatusUnauthorized},
		"a part of the secret":      {own, "", "/SECRE/", http.StatusUnauthorized},
		"more than the secret":      {own, "", "/SECRETS/", http.StatusUnauthorized},
		"the secret elsewhere":      {own, "", "/js/main.js?SECRET", http.StatusUnauthorized},
		"a foreign host":            {"foreign.test:8266", "", "/SECRET/", http.StatusForbidden},
		"a host that looks like it": {"127.0.0.1.foreign.test:8266", "", "/SECRET/", http.StatusForbidden},
		"another port's origin":     {own, "http://127.0.0.1:8265", "/SECRET/", http.StatusForbidden},
		"a sandbox's origin":        {own, "null", "/SECRET/", http.StatusForbidden},
		"a file beside the page":    {own, "", "/SECRET/../server.go", http.StatusNotFound},
		"a tenant's own page":       {"tenant.localhost:8266", "", "/TENANT/", http.StatusOK},
		"a tenant's secret":         {own, "", "/TENANT/", http.StatusUnauthorized},
		"a tenant's origin":         {own, "http://tenant.localhost:8266", "/SECRET/", http.StatusForbidden},
		"a folder":                  {own, "", "/SECRET/js/", http.StatusNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+c.host+c.path, nil)
			request.Header.Set("Origin", c.origin)
			response := httptest.NewRecorder()
			router.ServeHTTP(response, request)
			if response.Code != c.want {
				t.Errorf("got the status %d, want %d", response.Code, c.want)
			}
			if c.want >= http.StatusBadRequest && strings.Contains(response.Body.String(), "SECRET") {
				t.Errorf("the refusal holds the secret: %s", response.Body)
			}
		})
	}
}

func TestEveryFileOfThePageHasAContentType(t *testing.T) {
	err := fs.WalkDir(embedded, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && contentTypes[path.Ext(name)] == "" {
			t.Errorf("%s has none", name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
