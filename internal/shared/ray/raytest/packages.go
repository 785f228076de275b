package raytest

import (
	"io"
	"net/http"
)

func (d *Dashboard) routePackages() {
	d.routes.HandleFunc("GET /api/packages/gcs/{name}", func(w http.ResponseWriter, r *http.Request) {
		if d.Package(r.PathValue("name")) == nil {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	d.routes.HandleFunc("PUT /api/packages/gcs/{name}", func(_ http.ResponseWriter, r *http.Request) {
		if content, err := io.ReadAll(r.Body); err == nil {
			d.change(func() { d.packages[r.PathValue("name")] = content })
		}
	})
}

// Package returns what was uploaded under a name, or nil.
func (d *Dashboard) Package(name string) []byte {
	return read(d, func() []byte { return d.packages[name] })
}
