package record

import (
	"cmp"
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
	"github.com/remora-ray/remora/internal/shared/ray"
)

var errSharedAddress = errors.New("another of Ray's pods has the same address")

// atAddressOf returns the pods, of any namespace, that have this one's IP.
func (r *Recorder) atAddressOf(pod *corev1.Pod) []*corev1.Pod {
	return indexed[*corev1.Pod](r, &corev1.PodList{}, "", byAddress, pod.Status.PodIP)
}

// ownsAgent reports whether the agent at a pod's IP is that pod's. Pods on a host's network share an IP, and
// that of a pod on a dead node may have been given to a younger one. Reading there could leak another
// tenant's logs into this record, and this cluster's token to that tenant.
func ownsAgent(pod *corev1.Pod, atAddress []*corev1.Pod) bool {
	return !slices.ContainsFunc(atAddress, func(other *corev1.Pod) bool {
		return other.UID != pod.UID && !raypod.Finished(other) && (pod.Spec.HostNetwork || raypod.ByAge(other, pod) > 0)
	})
}

// ownsDashboard is ownsAgent for a head's dashboard, which workers on its host do not have.
func ownsDashboard(head *corev1.Pod, atAddress []*corev1.Pod) bool {
	isWorkerBeside := func(other *corev1.Pod) bool { return head.Spec.HostNetwork && !raypod.IsHead(other) }
	return ownsAgent(head, slices.DeleteFunc(slices.Clone(atAddress), isWorkerBeside))
}

// urlOf returns where the paths of a pod's port begin.
func (r *Recorder) urlOf(pod *corev1.Pod, port int32) string {
	if r.Proxy != nil {
		return fmt.Sprintf("%s/api/v1/namespaces/%s/pods/%s:%d/proxy", r.Proxy.URL, pod.Namespace, pod.Name, port)
	}
	return "http://" + net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(port)))
}

func (c *cluster) agentOf(pod *corev1.Pod) *agent {
	port := int32(rayspec.DefaultAgentPort)
	for _, group := range rayspec.Groups(&c.latest().Spec) {
		if group.Name == pod.Labels[rayv1.LabelGroup] {
			port = group.AgentPort()
		}
	}
	a := &agent{cluster: c, url: c.urlOf(pod, port)}
	if c.Proxy != nil {
		a.transport = c.Proxy.Transport
	} else {
		a.transport = &http.Transport{
			DialContext: c.Dial, DisableCompression: true, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: 16 << 10,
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
		head = raypod.Head(indexed[*corev1.Pod](c.Recorder, &corev1.PodList{}, c.namespace, byOwner, string(c.uid)), c.uid)
	}
	if head == nil || !runs(head) {
		return nil, errors.New("its head does not run")
	}
	if !ownsDashboard(head, c.atAddressOf(head)) {
		return nil, errSharedAddress
	}
	if url := c.urlOf(head, rayspec.HeadGroup(&c.latest().Spec).DashboardPort()); url != d.url {
		d.close()
		options := ray.Options{URL: url, Dial: c.Dial, Token: c.readToken, Timeouts: ray.Timeouts{Request: agentTimeout}}
		options.Proxy = cmp.Or(c.Proxy, &Proxy{}).Transport
		d.Client, d.url = ray.New(options), url
	}
	return d.Client, nil
}

func (d *dashboard) close() {
	if d.Client != nil {
		d.Close()
	}
}
