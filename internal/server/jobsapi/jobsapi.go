package jobsapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/record"
)

// lookupTimeout bounds the search for a head and its token.
const lookupTimeout = 10 * time.Second

var createJobs = access.OnKind("create", rayv1.KindRayJob, "")

// API needs no store.
type API struct {
	Rights *access.Rights
	Heads  *record.Heads
}

// serveJobs answers a request of the Jobs API for a cluster of the request's namespace.
func (a *API) serveJobs(w http.ResponseWriter, r *http.Request, e endpoint, cluster string) {
	out := &reply{w: w}
	err := a.callHead(out, r, e, client.ObjectKey{Namespace: r.PathValue("namespace"), Name: cluster})
	if err != nil && e.path == versionPath && !out.begun && failInStatusLine(w, err) {
		return
	}
	out.end(err)
}

func (a *API) callHead(out *reply, r *http.Request, e endpoint, cluster client.ObjectKey) error {
	caller := access.CallerOf(r.Context())
	need := access.Need{
		Action: "reading Ray's jobs", Namespace: cluster.Namespace,
		Rights: []access.Right{access.OnKind("get", rayv1.KindRayCluster, cluster.Name), access.ReadLogs},
	}
	mayRun, err := a.Rights.May(r.Context(), caller, cluster.Namespace, createJobs)
	if err != nil {
		return err
	}
	if e.runsCode {
		need.Action = "running code on a cluster"
	}
	if e.runsCode || mayRun { // A stream that is not masked ends with the right to that.
		need.Rights = append(need.Rights, createJobs)
	}
	ctx, cancel, err := a.Rights.While(r.Context(), caller, need)
	if err != nil {
		return err
	}
	defer cancel()
	path, err := pathOf(e, r)
	if err != nil {
		return err
	}
	head, err := a.findHead(ctx, cluster)
	if err != nil {
		return err
	}
	return e.serve(&call{request: r.WithContext(ctx), out: out, head: head, path: path, masked: !mayRun})
}

// pathOf builds Ray's path anew, so that nothing but the endpoint's own can be reached.
func pathOf(e endpoint, r *http.Request) (string, error) {
	path := strings.TrimSuffix(e.path, "{$}")
	for _, name := range []string{"job", "package"} {
		before, after, found := strings.Cut(path, "{"+name+"}")
		if !found {
			continue
		}
		value := r.PathValue(name)
		if isDots(value) || strings.ContainsAny(value, `/\%`) || strings.ContainsFunc(value, unicode.IsControl) {
			return "", apierrors.NewBadRequest(
				name + `: must not be . or .., or hold /, \, % or a control character`)
		}
		return before + url.PathEscape(value) + after, nil
	}
	return path, nil
}

func isDots(segment string) bool { return segment == "." || segment == ".." }

// cluster returns the cache's own object.
func (a *API) cluster(ctx context.Context, key client.ObjectKey) (*rayv1.RayCluster, error) {
	if watched := a.Heads.Namespaces; len(watched) > 0 && !slices.Contains(watched, key.Namespace) {
		return nil, refusal(http.StatusNotFound, "the server does not watch the namespace %s", key.Namespace)
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	cluster := &rayv1.RayCluster{}
	switch err := a.Heads.Cache.Get(ctx, key, cluster, client.UnsafeDisableDeepCopy); {
	case apierrors.IsNotFound(err):
		return nil, refusal(http.StatusNotFound, "there is no RayCluster %s in the namespace %s",
			key.Name, key.Namespace)
	case err != nil:
		return nil, fmt.Errorf("read the cluster: %v", err) //nolint:errorlint // Its status is not the caller's.
	}
	return cluster, nil
}

func (a *API) findHead(ctx context.Context, key client.ObjectKey) (*record.Route, error) {
	cluster, err := a.cluster(ctx, key)
	switch {
	case err != nil:
		return nil, err
	case rayspec.KubernetesAuth(cluster):
		// Its head could keep whichever token it is shown, and act as the caller or as the server.
		return nil, refusal(http.StatusNotImplemented, "the RayCluster %s has enableK8sTokenAuth, and the server "+
			"sends no Kubernetes token to Ray; reach it with kubectl ray session", key.Name)
	case cluster.DeletionTimestamp != nil:
		return nil, refusal(http.StatusServiceUnavailable, "the RayCluster %s is being deleted", key.Name)
	case ptr.Deref(cluster.Spec.Suspend, false):
		return nil, refusal(http.StatusServiceUnavailable, "the RayCluster %s is suspended; resume it first", key.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	head, err := a.Heads.RouteTo(ctx, cluster)
	switch {
	case errors.Is(err, record.ErrNoHead):
		return nil, refusal(http.StatusServiceUnavailable, "the head of the RayCluster %s does not run yet", key.Name)
	case err != nil:
		return nil, refusal(http.StatusServiceUnavailable,
			"the server cannot call the RayCluster %s: %v", key.Name, err)
	}
	return head, nil
}
