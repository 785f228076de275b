package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/apiproxy"
	"github.com/remora-ray/remora/internal/shared/ray"
)

var (
	// ErrNoHead says that a cluster has no head in which Ray runs.
	ErrNoHead        = errors.New("its head does not run")
	errSharedAddress = errors.New("another of Ray's pods has the same address and port")
)

// A portOf gives the port of one of Ray's servers in a pod of a cluster, or 0 if the pod has none.
type portOf func(*rayv1.RayCluster, *corev1.Pod) int32

func agentPort(cluster *rayv1.RayCluster, pod *corev1.Pod) int32 {
	for _, group := range rayspec.Groups(&cluster.Spec) {
		if group.Name == pod.Labels[rayv1.LabelGroup] {
			return group.AgentPort()
		}
	}
	return rayspec.DefaultAgentPort
}

func dashboardPort(cluster *rayv1.RayCluster, pod *corev1.Pod) int32 {
	if !raypod.IsHead(pod) {
		return 0
	}
	return rayspec.HeadGroup(&cluster.Spec).DashboardPort()
}

// runningHead returns the cache's own pod, or nil.
func (o *Options) runningHead(ctx context.Context, cluster *rayv1.RayCluster) *corev1.Pod {
	pods := indexedIn[*corev1.Pod](ctx, o.Cache, &corev1.PodList{}, cluster.Namespace, byOwner, string(cluster.UID))
	if pod := raypod.Head(pods, cluster.UID); pod != nil && pod.DeletionTimestamp == nil && runs(pod) {
		return pod
	}
	return nil
}

// othersAt returns the other pods, of any namespace, that have this one's IP and have not ended.
func (o *Options) othersAt(ctx context.Context, pod *corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(indexedIn[*corev1.Pod](ctx, o.Cache, &corev1.PodList{}, "", byAddress, pod.Status.PodIP),
		func(other *corev1.Pod) bool { return other.UID == pod.UID || raypod.Finished(other) })
}

func (c *cluster) ownsPort(pod *corev1.Pod, port portOf) bool {
	return ownsPort(pod, c.recorder.othersAt(c.recorder.ctx, pod), func(other *corev1.Pod) bool {
		owner := c.recorder.clusterOf(other)
		return owner == nil || port(owner.latest(), other) == port(c.latest(), pod)
	})
}

// ownsPort reports whether what answers at a port of a pod's IP is that pod. Pods on a host's network share an
// IP, and that of a pod on a dead node may have been given to a younger one. Reading there could leak another
// tenant's logs into this record, and this cluster's token to that tenant.
func ownsPort(pod *corev1.Pod, others []*corev1.Pod, hasSamePort func(*corev1.Pod) bool) bool {
	if pod.Spec.HostNetwork {
		return !slices.ContainsFunc(others, hasSamePort)
	}
	return !slices.ContainsFunc(others, func(other *corev1.Pod) bool { return raypod.ByAge(other, pod) > 0 })
}

// sharesAddressWithin reports whether another of the cluster's own pods has this one's IP.
func (c *cluster) sharesAddressWithin(pod *corev1.Pod) bool {
	return slices.ContainsFunc(c.recorder.othersAt(c.recorder.ctx, pod), func(other *corev1.Pod) bool {
		return c.recorder.clusterOf(other) == c
	})
}

// urlOf returns where the paths of a pod's port begin.
func (o *Options) urlOf(pod *corev1.Pod, port int32) string {
	if o.Proxy != nil {
		return o.Proxy.URL(pod.Namespace, fmt.Sprintf("pods/%s:%d", pod.Name, port))
	}
	return "http://" + net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(port)))
}

func (c *cluster) agentOf(pod *corev1.Pod) *agent {
	a := &agent{cluster: c, url: c.recorder.urlOf(pod, agentPort(c.latest(), pod))}
	if c.recorder.Proxy != nil {
		a.transport = c.recorder.Proxy.Transport
	} else {
		a.transport = &http.Transport{
			DialContext: c.recorder.Dial, DisableCompression: true,
			IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: 16 << 10,
		}
	}
	return a
}

// dashboard is a client of one head's.
type dashboard struct {
	*ray.Client
	url string
}

// connect returns a client of the cluster's running head, which is the last one while that has not changed.
func (d *dashboard) connect(c *cluster, own *corev1.Pod) (*ray.Client, error) {
	var head *corev1.Pod
	if raypod.IsHead(own) {
		head = own
	} else {
		pods := indexed[*corev1.Pod](c.recorder, &corev1.PodList{}, c.namespace, byOwner, string(c.uid))
		head = raypod.Head(pods, c.uid)
	}
	if head == nil || !runs(head) {
		return nil, ErrNoHead
	}
	if !c.ownsPort(head, dashboardPort) {
		return nil, errSharedAddress
	}
	if url := c.recorder.urlOf(head, dashboardPort(c.latest(), head)); url != d.url {
		d.close()
		options := ray.Options{
			URL: url, Dial: c.recorder.Dial, Proxy: cmp.Or(c.recorder.Proxy, &apiproxy.Proxy{}).Transport,
			Token: c.readToken, Timeouts: ray.Timeouts{Request: agentTimeout},
		}
		d.Client, d.url = ray.New(options), url
	}
	return d.Client, nil
}

func (d *dashboard) close() {
	if d.Client != nil {
		d.Close()
	}
}
