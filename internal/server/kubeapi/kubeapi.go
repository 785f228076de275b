// Package kubeapi passes requests about Ray's objects to the API server, with the caller's own credentials.
// Its routes include those of version 2 of KubeRay's API server.
package kubeapi

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/web"
	"github.com/remora-ray/remora/internal/user/view"
)

const (
	rayPath    = "/apis/ray.io/v1"
	remoraPath = "/apis/remora.ray.io/v1alpha1"
	eventsPath = "/apis/events.k8s.io/v1"
)

// discoveryPaths are what client-go, kubectl and the Python client read before their first request.
var discoveryPaths = []string{
	"/version", "/version/{$}", "/api", "/apis", "/apis/{$}", rayPath, remoraPath, eventsPath,
	"/openapi/v3", "/openapi/v3" + rayPath, "/openapi/v3" + remoraPath,
}

// API has no access of its own to the API server, but for asking about a watcher's rights.
type API struct{ Rights *access.Rights }

// A handler returns an error only before it has answered.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := web.CheckNames(r)
	if err == nil {
		err = h(w, r)
	}
	if err != nil {
		web.WriteError(w, err)
	}
}

// Routes names each method and path, so that nothing else of the API server can be reached.
func (a *API) Routes() web.Routes {
	routes := web.Routes{"GET " + eventsPath + "/namespaces/{namespace}/events": handler(a.listEvents)}
	for _, path := range discoveryPaths {
		routes["GET "+path] = handler(discover)
	}
	for _, method := range []string{"GET", "POST", "PUT", "DELETE"} {
		routes[method+" /apis/v1/{path...}"] = handler(refuseVersion1)
	}
	for pattern, serve := range a.objectRoutes(rayPath, "{resource}", a.listRay) {
		routes[pattern] = onlyRayKinds(serve)
	}
	for pattern, serve := range a.objectRoutes(remoraPath, view.Pool.Resource(), a.listPools) {
		routes[pattern] = serve
	}
	return routes
}

func (a *API) objectRoutes(prefix, resource string, list handler) map[string]handler {
	collection := prefix + "/namespaces/{namespace}/" + resource
	routes := map[string]handler{
		"GET " + prefix + "/" + resource: list, "GET " + collection: list, "POST " + collection: write,
		"DELETE " + collection: pass, "DELETE " + collection + "/{name}": pass,
	}
	for _, path := range []string{collection + "/{name}", collection + "/{name}/status"} {
		routes["GET "+path], routes["PUT "+path], routes["PATCH "+path] = pass, write, write
	}
	return routes
}

func onlyRayKinds(next handler) handler {
	var resources []string
	for _, kind := range view.Kinds {
		if kind.GroupVersionKind().GroupVersion() == rayv1.GroupVersion {
			resources = append(resources, kind.Resource())
		}
	}
	return func(w http.ResponseWriter, r *http.Request) error {
		if !slices.Contains(resources, r.PathValue("resource")) {
			return web.Failure(http.StatusNotFound, "resource: it must be one of "+strings.Join(resources, ", "))
		}
		return next(w, r)
	}
}

func (a *API) listRay(w http.ResponseWriter, r *http.Request) error {
	return a.list(w, r, collection{group: rayv1.GroupVersion.Group, resource: r.PathValue("resource")})
}

func (a *API) listPools(w http.ResponseWriter, r *http.Request) error {
	return a.list(w, r, collection{group: v1alpha1.GroupVersion.Group, resource: view.Pool.Resource()})
}

func (a *API) listEvents(w http.ResponseWriter, r *http.Request) error {
	return a.list(w, r, collection{"events.k8s.io", "events", "regarding.apiVersion=" + rayv1.GroupVersion.String()})
}

// discover drops the query, as a stale hash in it would be answered with a redirect.
func discover(w http.ResponseWriter, r *http.Request) error { return forward(w, r, "") }

func pass(w http.ResponseWriter, r *http.Request) error { return forward(w, r, r.URL.RawQuery) }

func refuseVersion1(http.ResponseWriter, *http.Request) error {
	return web.Failure(http.StatusGone, fmt.Sprintf("KubeRay's deprecated v1 API is left out: use %s for clusters, "+
		"jobs and services, and /ray/NAMESPACE/CLUSTER for job submissions. /openapi.json describes both", rayPath))
}
