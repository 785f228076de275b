package raytest

import (
	"io"
	"net/http"
)

func (d *Dashboard) routePackages() {
	d.routes.HandleFunc("GET /api/packages/gcs/{name}", func(w http.ResponseWriter, r *http.Request) {
		if !read(d, func() bool { return d.packages[r.PathValue("name")] }) {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	d.routes.HandleFunc("PUT /api/packages/gcs/{name}", func(_ http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err == nil {
			d.change(func() { d.packages[r.PathValue("name")] = true })
		}
	})
}
