package ops

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/view"
)

// Timeouts suit calls to Ray from a laptop, each of which may first have to open a tunnel.
var Timeouts = ray.Timeouts{Request: 30 * time.Second, Submit: 5 * time.Minute}

// Head reaches the head of an object's cluster. Each new connection goes to the head that the object
// has then, so a Head outlasts a restart, a retry or an upgrade. It is safe for concurrent use.
type Head struct {
	client    *Client
	ref       view.Ref
	readToken tokenReader
	transport *http.Transport

	mu      sync.Mutex
	cluster *rayv1.RayCluster
	token   string
}

// ClusterOf returns a cluster itself, a job's cluster, or the one that serves for a service.
func (c *Client) ClusterOf(ctx context.Context, ref view.Ref) (*rayv1.RayCluster, error) {
	object, err := c.Get(ctx, ref)
	if cluster, ok := object.(*rayv1.RayCluster); ok || err != nil {
		return cluster, err
	}
	names := view.Summarize(object).Clusters
	if len(names) == 0 {
		return nil, view.Refuse("%s has no cluster", ref)
	}
	cluster, err := GetAs[*rayv1.RayCluster](ctx, c, clusterRef(ref.Namespace, names[0]))
	job, isJob := object.(*rayv1.RayJob)
	// A pool may give the name of a cluster that is gone to another job's.
	if apierrors.IsNotFound(err) || err == nil && isJob && job.Spec.Pool() != "" && !pool.BelongsTo(cluster, job) {
		return nil, view.Refuse("%s has no cluster: %s does not exist", ref, names[0])
	}
	return cluster, err
}

func clusterRef(namespace, name string) view.Ref {
	return view.Ref{Kind: view.Cluster, Namespace: namespace, Name: name}
}

// headPod names the pod of a cluster's head.
func headPod(cluster *rayv1.RayCluster) (types.NamespacedName, error) {
	pod := types.NamespacedName{Namespace: cluster.Namespace, Name: cluster.Status.Head.PodName}
	if pod.Name == "" {
		summary := view.Summarize(cluster)
		return pod, view.Refuse("%s has no head pod; its state is %s", summary.Ref, summary.State)
	}
	return pod, nil
}

// Connect finds an object's head and its token. The caller closes the Head.
func (c *Client) Connect(ctx context.Context, ref view.Ref) (*Head, error) {
	return c.connect(ctx, ref, c.Token)
}

// ConnectWithoutToken is Connect for callers that bring their own.
func (c *Client) ConnectWithoutToken(ctx context.Context, ref view.Ref) (*Head, error) {
	return c.connect(ctx, ref, func(context.Context, *rayv1.RayCluster) (string, error) { return "", nil })
}

type tokenReader func(context.Context, *rayv1.RayCluster) (string, error)

func (c *Client) connect(ctx context.Context, ref view.Ref, readToken tokenReader) (*Head, error) {
	h := &Head{client: c, ref: ref, readToken: readToken}
	h.transport = &http.Transport{
		DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return h.Dial(ctx, 0) },
		DisableCompression: true, MaxIdleConnsPerHost: 8, IdleConnTimeout: time.Minute,
		MaxResponseHeaderBytes: 64 << 10,
	}
	cluster, err := h.refresh(ctx)
	if apierrors.IsForbidden(err) {
		return nil, c.explainForbidden(ctx, ref, err)
	} else if err != nil {
		return nil, err
	}
	if _, err := headPod(cluster); err != nil {
		return nil, err
	}
	return h, c.Permitted(ctx, ref.Namespace, forwardRight)
}

// explainForbidden replaces the first Forbidden error on the way to a head with one that names every
// missing right, so that the user need ask an administrator only once.
func (c *Client) explainForbidden(ctx context.Context, ref view.Ref, forbidden error) error {
	cluster, err := c.ClusterOf(ctx, ref)
	if err != nil {
		return forbidden
	}
	if missing := c.Permitted(ctx, ref.Namespace, OpenDashboard.Rights(cluster)...); apierrors.IsForbidden(missing) {
		return missing
	}
	return forbidden
}

// refresh reads the cluster again, and the token too if the head has changed.
func (h *Head) refresh(ctx context.Context) (*rayv1.RayCluster, error) {
	cluster, err := h.client.ClusterOf(ctx, h.ref)
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.cluster == nil || h.cluster.UID != cluster.UID || h.cluster.Status.Head != cluster.Status.Head {
		token, err := h.readToken(ctx, cluster)
		if err != nil {
			return nil, err
		}
		h.cluster, h.token = cluster, token
		h.transport.CloseIdleConnections()
	}
	return cluster, nil
}

// Cluster returns the cluster that was last reached.
func (h *Head) Cluster() *rayv1.RayCluster {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.cluster
}

// Token returns that cluster's token, if it has one.
func (h *Head) Token() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.token
}

// Dial connects to a port of the head. Port 0 stands for the dashboard's.
func (h *Head) Dial(ctx context.Context, port int32) (net.Conn, error) {
	cluster, err := h.refresh(ctx)
	if err != nil {
		return nil, err
	}
	pod, err := headPod(cluster)
	if err != nil {
		return nil, err
	}
	if port == 0 {
		port = rayspec.DashboardPort(&cluster.Spec)
	}
	return h.client.DialPod(ctx, pod, port)
}

// Ray returns a client of the dashboard.
func (h *Head) Ray() *ray.Client {
	token := func(context.Context) (string, error) { return h.Token(), nil }
	return ray.New(ray.Options{URL: "localhost", Proxy: h.transport, Token: token, Timeouts: Timeouts})
}

// Transport carries any http:// request to the dashboard, with the token in place of the caller's own.
func (h *Head) Transport() http.RoundTripper { return tokenTransport{h} }

// PlainTransport is Transport for callers that bring their own token.
func (h *Head) PlainTransport() http.RoundTripper { return h.transport }

// Close releases the idle connections.
func (h *Head) Close() { h.transport.CloseIdleConnections() }

// tokenTransport adds the token, and sends a rejected request once more if the token has changed meanwhile.
type tokenTransport struct{ *Head }

func (h tokenTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	token := h.Token()
	response, err := h.send(request, token)
	// Connecting may have found a new cluster, with another token.
	if now := h.Token(); err == nil && now != token && request.Body == nil &&
		(response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden) {
		_ = response.Body.Close()
		return h.send(request, now)
	}
	return response, err
}

func (h tokenTransport) send(request *http.Request, token string) (*http.Response, error) {
	if token != "" {
		request = request.Clone(request.Context())
		request.Header.Del("Authorization") // Ray would try it, and no other.
		request.Header.Set(ray.TokenHeader, "Bearer "+token)
	}
	return h.transport.RoundTrip(request)
}
