package record

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
)

const maxKeptTokens = 1000

// Heads finds the way to dashboards, by the Recorder's rules. Unlike a Recorder it needs no store.
type Heads struct {
	Options
	// tokens are by the head's UID.
	tokens *cache.LRUExpireCache
	direct http.RoundTripper
}

// NewHeads takes a cache that IndexPods has prepared.
func NewHeads(options Options) *Heads {
	// A connection that is kept could outlast the pod that had its address.
	return &Heads{options, cache.NewLRUExpireCache(maxKeptTokens), &http.Transport{
		DialContext: options.Dial, DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 16 << 10,
	}}
}

// Route is the way to one head's dashboard. It is good for one request.
type Route struct {
	// URL is where the dashboard's paths begin.
	URL       string
	Transport http.RoundTripper
	// Token goes in ray.TokenHeader, unless it is empty.
	Token string
}

// Client returns one that takes the route.
func (r *Route) Client(timeouts ray.Timeouts) *ray.Client {
	token := func(context.Context) (string, error) { return r.Token, nil }
	return ray.New(ray.Options{URL: r.URL, Proxy: r.Transport, Token: token, Timeouts: timeouts})
}

// RouteTo returns the way to the head that runs in a cluster. Anyone who may see the cluster may see its errors.
func (h *Heads) RouteTo(ctx context.Context, cluster *rayv1.RayCluster) (*Route, error) {
	pod := h.runningHead(ctx, cluster)
	if pod == nil {
		return nil, ErrNoHead
	}
	port := dashboardPort(cluster, pod)
	owns := ownsPort(pod, h.othersAt(ctx, pod), func(other *corev1.Pod) bool {
		owner := h.cachedClusterOf(ctx, other)
		return owner == nil || dashboardPort(owner, other) == port
	})
	switch {
	case ctx.Err() != nil: // The cache has not said who else is there.
		return nil, ctx.Err()
	case !owns:
		return nil, errSharedAddress
	}
	route := &Route{URL: h.urlOf(pod, port), Transport: h.direct}
	if h.Proxy != nil {
		route.Transport = h.Proxy.Transport
	}
	if kept, found := h.tokens.Get(pod.UID); found {
		route.Token = kept.(string)
		return route, nil
	}
	token, err := h.tokenFrom(ctx, cluster.Namespace, rayspec.TokenSourceOf(cluster))
	if _, isNone := errors.AsType[rayspec.NoTokenError](err); isNone || apierrors.IsNotFound(err) {
		return route, nil // Ray says whether that will do.
	} else if err != nil {
		slog.Error("Cannot read a cluster's token",
			"namespace", cluster.Namespace, "cluster", cluster.Name, "error", err)
		return nil, errors.New("its token cannot be read; the server's log says more")
	}
	h.tokens.Add(pod.UID, token, tokenRereadInterval)
	route.Token = token
	return route, nil
}

// cachedClusterOf returns the cache's own cluster that controls a pod, or nil.
func (h *Heads) cachedClusterOf(ctx context.Context, pod *corev1.Pod) *rayv1.RayCluster {
	owner, cluster := metav1.GetControllerOfNoCopy(pod), &rayv1.RayCluster{}
	if owner == nil {
		return nil
	}
	key := client.ObjectKey{Namespace: pod.Namespace, Name: owner.Name}
	if h.Cache.Get(ctx, key, cluster, client.UnsafeDisableDeepCopy) != nil || cluster.UID != owner.UID {
		return nil
	}
	return cluster
}
