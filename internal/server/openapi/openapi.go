// Package openapi serves the description of the server's API.
package openapi

import (
	_ "embed"
	"net/http"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/remora-ray/remora/internal/server/web"
)

//go:embed openapi.yaml
var source []byte

// JSON returns the description.
var JSON = sync.OnceValues(func() ([]byte, error) { return yaml.YAMLToJSON(source) })

// Routes has the description's own.
func Routes() web.Routes { return web.Routes{"GET /openapi.json": http.HandlerFunc(serve)} }

func serve(w http.ResponseWriter, _ *http.Request) {
	description, err := JSON()
	if err != nil {
		web.WriteError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(description)
}
