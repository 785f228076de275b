package fakeapi

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	rayAPI    = "/apis/ray.io/v1"
	reviewAPI = "/apis/authorization.k8s.io/v1"
	whoAmIAPI = "/apis/authentication.k8s.io/v1"
	remoraAPI = "/apis/remora.ray.io/v1alpha1"
)

var servedKinds = map[string][]string{
	"/api/v1": {"Pod", "Secret", "Event"},
	rayAPI:    {"RayCluster", "RayJob", "RayService", "RayCronJob"},
	reviewAPI: {"SelfSubjectAccessReview", "SelfSubjectRulesReview"},
	whoAmIAPI: {"SelfSubjectReview"},
	remoraAPI: {"Ticket", "RayClusterPool"},
}

func resourceOf(kind string) string { return strings.ToLower(kind) + "s" }

func (s *Server) routes() http.Handler {
	routes := http.NewServeMux()
	serveFixed := func(path string, body any) {
		routes.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { reply(w, body) })
	}
	var groups metav1.APIGroupList
	for prefix, kinds := range servedKinds {
		resources := metav1.APIResourceList{GroupVersion: "v1"}
		if groupVersion, named := strings.CutPrefix(prefix, "/apis/"); named {
			resources.GroupVersion = groupVersion
			versions := []metav1.GroupVersionForDiscovery{{GroupVersion: groupVersion, Version: path.Base(prefix)}}
			groups.Groups = append(groups.Groups, metav1.APIGroup{Name: path.Dir(groupVersion), Versions: versions})
		}
		for _, kind := range kinds {
			namespaced := !strings.HasSuffix(kind, "Review")
			resource := metav1.APIResource{Name: resourceOf(kind), Kind: kind, Namespaced: namespaced}
			resources.APIResources = append(resources.APIResources, resource)
			read := func(w http.ResponseWriter, r *http.Request) { s.serveRead(w, r, kind) }
			routes.HandleFunc("GET "+prefix+"/"+resource.Name, read)
			routes.HandleFunc("GET "+prefix+"/namespaces/{namespace}/"+resource.Name, read)
			routes.HandleFunc("GET "+prefix+"/namespaces/{namespace}/"+resource.Name+"/{name}", read)
		}
		serveFixed(prefix, resources)
	}
	serveFixed("/api", metav1.APIVersions{Versions: []string{"v1"}})
	serveFixed("/apis", groups)
	routes.HandleFunc("GET /api/v1/namespaces/{namespace}/pods/{name}/log", s.serveLog)
	routes.HandleFunc("POST "+reviewAPI+"/selfsubjectaccessreviews", s.serveReview)
	s.routeHistory(routes)
	return routes
}

func reply(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body)
}

func replyError(w http.ResponseWriter, err error) {
	status := statusOf(err)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	reply(w, status)
}

func statusOf(err error) metav1.Status {
	apiErr, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		apiErr = apierrors.NewInternalError(err)
	}
	status := apiErr.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return status
}

// Forbidden is RBAC's answer to a request.
func Forbidden(request Request) error {
	reason := errors.New("the user cannot " + request.Verb + " it")
	return apierrors.NewForbidden(schema.GroupResource{Resource: request.Resource}, "", reason)
}

func (s *Server) rejection(request Request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reject == nil {
		return nil
	}
	return s.reject(request)
}

func (s *Server) serveReview(w http.ResponseWriter, r *http.Request) {
	var review authorizationv1.SelfSubjectAccessReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		replyError(w, err)
		return
	}
	wanted := review.Spec.ResourceAttributes
	request := Request{wanted.Verb, path.Join(wanted.Resource, wanted.Subresource), wanted.Namespace}
	review.Status.Allowed = !apierrors.IsForbidden(s.rejection(request))
	reply(w, review)
}

func (s *Server) serveRead(w http.ResponseWriter, r *http.Request, kind string) {
	request := Request{"list", resourceOf(kind), r.PathValue("namespace")}
	if r.PathValue("name") != "" {
		request.Verb = "get"
	} else if r.FormValue("watch") == "true" {
		request.Verb = "watch"
	}
	if err := s.rejection(request); err != nil {
		replyError(w, err)
		return
	}
	objects, version := s.current(r, kind)
	switch {
	case request.Verb == "watch":
		s.serveWatch(w, r, kind, objects, version)
	case request.Verb == "list":
		serveList(w, r, kind, objects, version)
	case len(objects) == 0:
		replyError(w, apierrors.NewNotFound(schema.GroupResource{Resource: request.Resource}, r.PathValue("name")))
	default:
		reply(w, objects[0])
	}
}

func selects(r *http.Request, kind string, object client.Object) bool {
	byLabel, _ := labels.Parse(r.FormValue("labelSelector"))
	byField := fields.ParseSelectorOrDie(r.FormValue("fieldSelector"))
	return object.GetObjectKind().GroupVersionKind().Kind == kind &&
		slices.Contains([]string{"", object.GetNamespace()}, r.PathValue("namespace")) &&
		slices.Contains([]string{"", object.GetName()}, r.PathValue("name")) &&
		byLabel.Matches(labels.Set(object.GetLabels())) &&
		byField.Matches(fields.Set{"metadata.name": object.GetName()})
}

// current returns the objects that a request selects, sorted by namespace and name.
func (s *Server) current(r *http.Request, kind string) (objects []client.Object, version int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := map[string]write{}
	for _, write := range s.history {
		if selects(r, kind, write.Object) {
			last[client.ObjectKeyFromObject(write.Object).String()] = write
		}
	}
	for _, key := range slices.Sorted(maps.Keys(last)) {
		if last[key].Type != watch.Deleted {
			objects = append(objects, last[key].Object)
		}
	}
	return objects, len(s.history)
}

func serveList(w http.ResponseWriter, r *http.Request, kind string, objects []client.Object, version int) {
	start, _ := strconv.Atoi(r.FormValue("continue"))
	limit, _ := strconv.Atoi(r.FormValue("limit"))
	page, metadata := objects[start:], metav1.ListMeta{ResourceVersion: strconv.Itoa(version)}
	if limit > 0 && len(page) > limit {
		page, metadata.Continue = page[:limit], strconv.Itoa(start+limit)
	}
	apiVersion := kindOf(kind).GroupVersion().String()
	reply(w, map[string]any{"apiVersion": apiVersion, "kind": kind + "List", "metadata": metadata, "items": page})
}

// serveWatch begins with the current objects if the request names no resource version.
func (s *Server) serveWatch(w http.ResponseWriter, r *http.Request, kind string, objects []client.Object, sent int) {
	w.Header().Set("Content-Type", "application/json")
	if from, err := strconv.Atoi(r.FormValue("resourceVersion")); err == nil {
		objects, sent = nil, from
	}
	for _, object := range objects {
		reply(w, write{watch.Added, object})
	}
	for {
		s.mu.Lock()
		unsent, expired, changed := s.history[sent:], sent < s.compacted, s.changed
		s.mu.Unlock()
		if expired {
			gone := statusOf(apierrors.NewResourceExpired("too old resource version"))
			reply(w, map[string]any{"type": watch.Error, "object": gone})
			return
		}
		for _, write := range unsent {
			if selects(r, kind, write.Object) {
				reply(w, write)
			}
		}
		sent += len(unsent)
		if !flushAndWait(w, r, changed) {
			return
		}
	}
}

// serveLog ends a followed log only when the connection ends.
func (s *Server) serveLog(w http.ResponseWriter, r *http.Request) {
	if err := s.rejection(Request{"get", "pods/log", r.PathValue("namespace")}); err != nil {
		replyError(w, err)
		return
	}
	for sent := 0; ; {
		s.mu.Lock()
		text, changed := s.logs[r.PathValue("name")], s.changed
		s.mu.Unlock()
		_, _ = io.WriteString(w, text[sent:])
		sent = len(text)
		if r.FormValue("follow") != "true" || !flushAndWait(w, r, changed) {
			return
		}
	}
}

func flushAndWait(w http.ResponseWriter, r *http.Request, changed <-chan struct{}) (connected bool) {
	_ = http.NewResponseController(w).Flush()
	select {
	case <-changed:
		return true
	case <-r.Context().Done():
		return false
	}
}
