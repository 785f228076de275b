// Package jobsapi serves Ray's Jobs API for each cluster, and the service proxy of KubeRay's API server.
package jobsapi

import (
	"net/http"

	"github.com/remora-ray/remora/internal/server/web"
)

const (
	clusterPrefix = "/ray/{namespace}/{cluster}"
	servicePrefix = "/api/v1/namespaces/{namespace}/services/{service}/proxy"
)

// endpoint is one of those that Ray's own client calls.
type endpoint struct {
	method, path string
	// runsCode says that the rights to read are not enough.
	runsCode bool
	serve    func(*call) error
}

var endpoints = []endpoint{
	{http.MethodGet, versionPath, false, (*call).pass},
	{http.MethodGet, "/api/jobs/{$}", false, (*call).listJobs},
	{http.MethodPost, "/api/jobs/{$}", true, (*call).pass},
	{http.MethodGet, "/api/jobs/{job}", false, (*call).getJob},
	{http.MethodDelete, "/api/jobs/{job}", true, (*call).pass},
	{http.MethodPost, "/api/jobs/{job}/stop", true, (*call).pass},
	{http.MethodGet, "/api/jobs/{job}/logs", false, (*call).wholeLog},
	{http.MethodGet, "/api/jobs/{job}/logs/tail", false, (*call).tailLog},
	// Asking for a package begins an upload, and makes Ray keep it.
	{http.MethodGet, "/api/packages/gcs/{package}", true, (*call).pass},
	{http.MethodPut, "/api/packages/gcs/{package}", true, (*call).pass},
}

// proxyVerbs has the verb on services/proxy that each method takes.
var proxyVerbs = map[string]string{
	http.MethodGet: "get", http.MethodPost: "create", http.MethodPut: "update",
	http.MethodPatch: "patch", http.MethodDelete: "delete",
}

// Routes works on a nil API too.
func (a *API) Routes() web.Routes {
	routes := web.Routes{}
	for _, e := range endpoints {
		routes[e.method+" "+clusterPrefix+e.path] = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			a.serveJobs(w, r, e, r.PathValue("cluster"))
		})
	}
	services := a.serviceProxy()
	for method := range proxyVerbs {
		routes[method+" "+servicePrefix+"/{path...}"] = services
	}
	return routes
}
