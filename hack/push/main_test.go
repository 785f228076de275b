package main

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachArchitecturePullsItsOwnImageByOneName(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()

	architectures := []string{"amd64", "arm64"}
	var archives []string
	for i, architecture := range architectures {
		image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: architecture})
		must(t, err)
		archives = append(archives, filepath.Join(t.TempDir(), "image.tar"))
		must(t, tarball.WriteToFile(archives[i], name.MustParseReference("remora/operator:v1.2.3"), image))
	}
	repository := strings.TrimPrefix(server.URL, "http://") + "/team/operator"
	_, err := push(repository, archives)
	must(t, err)

	tag, err := name.NewTag(repository + ":v1.2.3")
	must(t, err)
	for _, architecture := range architectures {
		image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))
		must(t, err)
		config, err := image.ConfigFile()
		must(t, err)
		if config.Architecture != architecture {
			t.Errorf("%s got the image for %s", architecture, config.Architecture)
		}
	}
}

func TestANameWithoutAHostIsRefused(t *testing.T) {
	if _, err := push("team/operator", nil); err == nil || !strings.Contains(err.Error(), "registry's host") {
		t.Errorf("got %v", err)
	}
}

// recorder stands in for the network.
type recorder struct{ sent bool }

func (r *recorder) RoundTrip(*http.Request) (*http.Response, error) {
	r.sent = true
	return &http.Response{Body: http.NoBody}, nil
}

func TestALoginCrossesNoNetworkInPlainText(t *testing.T) {
	for url, want := range map[string]bool{
		"https://10.0.0.1/v2/": true, "http://127.0.0.1:5000/v2/": true, "http://localhost:5000/v2/": true,
		"http://10.0.0.1/v2/": false, "http://registry.local/v2/": false,
	} {
		network := &recorder{}
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		response, err := encrypted{network}.RoundTrip(request)
		if err == nil {
			must(t, response.Body.Close())
		}
		if network.sent != want {
			t.Errorf("%s: sent = %t, %v", url, network.sent, err)
		}
	}
}
