package jobsapi

import (
	"context"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/shared/apiproxy"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// serviceSilence is enough for the first config of Serve, which starts it.
const serviceSilence = 2 * time.Minute

// inertTypes are those that no browser runs.
var inertTypes = []string{jsonType, "application/x-ndjson", "text/event-stream"}

// serviceProxy passes requests to the API server's proxy as the caller, except those of a head's Jobs API.
func (a *API) serviceProxy() http.Handler {
	routes := http.NewServeMux()
	serve := func(e *endpoint) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			out := &reply{w: w}
			service, port, err := serviceOf(r)
			if err != nil {
				out.end(err)
			} else if cluster := a.clusterAt(r.Context(), service, port); e != nil && cluster != "" {
				a.serveJobs(w, r, *e, cluster)
			} else {
				out.end(a.passToService(out, r))
			}
		}
	}
	routes.Handle(servicePrefix+"/", serve(nil))
	for _, e := range endpoints {
		routes.Handle(e.method+" "+servicePrefix+e.path, serve(&e))
	}
	return routes
}

// serviceOf reads as the caller, who so learns nothing of a namespace that is not theirs.
func serviceOf(r *http.Request) (_ *corev1.Service, port string, _ error) {
	key := client.ObjectKey{Namespace: r.PathValue("namespace")}
	var valid bool
	_, key.Name, port, valid = utilnet.SplitSchemeNamePort(r.PathValue("service"))
	switch {
	case len(validation.IsDNS1123Label(key.Namespace)) > 0:
		return nil, "", apierrors.NewBadRequest("namespace: must be the name of one")
	case !valid, len(validation.IsDNS1123Label(key.Name)) > 0, port != "" && len(validation.IsDNS1123Label(port)) > 0:
		return nil, "", apierrors.NewBadRequest("service: must be NAME, NAME:PORT or SCHEME:NAME:PORT")
	}
	ctx, cancel := context.WithTimeout(r.Context(), lookupTimeout)
	defer cancel()
	service := &corev1.Service{}
	err := access.CallerOf(ctx).Client.Kube.Get(ctx, key, service)
	if apierrors.IsNotFound(err) || err == nil && service.Labels[rayv1.LabelApplicationName] != rayv1.ApplicationName {
		err = refusal(http.StatusNotFound, "there is no Service %s with the label %s=%s in the namespace %s",
			key.Name, rayv1.LabelApplicationName, rayv1.ApplicationName, key.Namespace)
	}
	return service, port, err
}

// clusterAt names the cluster whose dashboard is at a Service's port, if the server can add its token.
func (a *API) clusterAt(ctx context.Context, service *corev1.Service, port string) string {
	selector := service.Spec.Selector
	if selector[rayv1.LabelNodeType] != rayv1.NodeTypeHead {
		return ""
	}
	cluster, err := a.cluster(ctx, client.ObjectKey{Namespace: service.Namespace, Name: selector[rayv1.LabelCluster]})
	if err != nil || rayspec.KubernetesAuth(cluster) {
		return ""
	}
	for _, p := range service.Spec.Ports {
		named := p.Name == port || strconv.Itoa(int(p.Port)) == port
		if named && p.TargetPort.IntVal == rayspec.HeadGroup(&cluster.Spec).DashboardPort() {
			return cluster.Name
		}
	}
	return ""
}

func (a *API) passToService(out *reply, r *http.Request) error {
	caller, namespace, service := access.CallerOf(r.Context()), r.PathValue("namespace"), r.PathValue("service")
	right := access.Right{Verb: "get", Resource: "services", Subresource: "proxy", Name: service}
	if r.Method != http.MethodHead {
		right.Verb = proxyVerbs[r.Method]
	}
	ctx, cancel, err := a.Rights.While(r.Context(), caller,
		access.Need{Action: "calling a Service", Namespace: namespace, Rights: []access.Right{right}})
	if err != nil {
		return err
	}
	defer cancel()
	// Escaped dots have passed the mux, and could lead out of the Service.
	path := strings.TrimPrefix(r.URL.Path, "/api/v1/namespaces/"+namespace+"/services/"+service+"/proxy")
	if slices.ContainsFunc(strings.Split(path, "/"), isDots) {
		return apierrors.NewBadRequest("path: must not have . or .. in it")
	}
	proxy, err := apiproxy.New(caller.Client.Config())
	if err != nil {
		return err
	}
	rest := &url.URL{Path: path, RawQuery: r.URL.RawQuery}
	to := upstream{proxy.Transport, proxy.URL(namespace, "services/"+service) + rest.RequestURI(),
		harmlessHeaders(r.Header), serviceSilence}
	return to.exchange(r.WithContext(ctx), func(response *http.Response) error {
		if code := response.StatusCode; code < http.StatusOK || code/100 == 3 {
			return errNotRay
		}
		out.begin(response.StatusCode, inertType(response.Header.Get("Content-Type")))
		_, err := io.Copy(flushing{out}, response.Body)
		return err
	})
}

// harmlessHeaders include a token that the caller has for Ray. The login has dropped it if it is their own.
func harmlessHeaders(in http.Header) http.Header {
	out := http.Header{}
	for _, name := range []string{"Accept", "Content-Type", ray.TokenHeader} {
		if value := in.Get(name); value != "" {
			out.Set(name, value)
		}
	}
	return out
}

func inertType(contentType string) string {
	switch given, _, _ := mime.ParseMediaType(contentType); {
	case slices.Contains(inertTypes, given):
		return given
	case strings.HasPrefix(given, "text/"):
		return textType
	}
	return "application/octet-stream"
}

// flushing holds back nothing of a stream.
type flushing struct{ *reply }

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.reply.Write(data)
	_ = http.NewResponseController(f.w).Flush() // The next write fails too.
	return n, err
}
