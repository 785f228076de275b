package integration

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/ray"
	"github.com/remora-ray/remora/internal/ray/raytest"
	"github.com/remora-ray/remora/test/harness"
)

// labelStranger marks what only looks like the operator's. Nothing runs it.
const labelStranger = "stranger"

// fakeNode plays the kubelet, Ray, and the Job and EndpointSlice controllers, all by itself. It
// ignores errors, as it tries again in its next round.
type fakeNode struct {
	atNextSubmission atomic.Pointer[func()]

	env    *Env
	cache  cache.Cache
	ledger *ledger
	// running waits for the node's goroutines.
	running sync.WaitGroup

	mu         sync.Mutex
	heads      map[types.UID]*fakeHead
	submitters map[types.UID]*fakeSubmitter
}

type fakeHead struct {
	*raytest.Dashboard
	cluster, ip, image string
	listeners          []net.Listener
	restarts           int32
	gone               bool
}

func startFakeNode(env *Env, ledger *ledger) *fakeNode {
	n := &fakeNode{env: env, ledger: ledger, heads: map[types.UID]*fakeHead{}, submitters: map[types.UID]*fakeSubmitter{}}
	ctx := env.T.Context()
	var err error
	n.cache, err = cache.New(AdminConfig(), cache.Options{Scheme: env.Client.Scheme(), DefaultNamespaces: map[string]cache.Config{env.Name: {}}})
	env.Must(err)
	n.running.Go(func() { _ = n.cache.Start(ctx) })
	n.cache.WaitForCacheSync(ctx)
	n.running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			var pods corev1.PodList
			if n.cache.List(ctx, &pods) == nil {
				n.runPods(ctx, pods.Items)
				n.runJobs(ctx, pods.Items)
				n.publishEndpoints(ctx, pods.Items)
			}
		}
	})
	env.T.Cleanup(n.running.Wait)
	return n
}

func (n *fakeNode) locked(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do()
}

func (n *fakeNode) runPods(ctx context.Context, pods []corev1.Pod) {
	exists := map[types.UID]bool{}
	for i := range pods {
		pod := &pods[i]
		exists[pod.UID] = true
		var changed bool
		switch {
		case pod.Labels[labelStranger] != "":
		case pod.Labels[rayv1.LabelNodeType] == rayv1.NodeTypeHead:
			n.locked(func() { changed = n.runHead(ctx, pod) })
		case pod.Labels[rayv1.LabelNodeType] == "":
			n.locked(func() { changed = n.runSubmitter(ctx, pod) })
		case !harness.PodReady(pod):
			setRunning(pod, true)
			changed = true
		}
		if changed {
			_ = n.env.Client.Status().Update(ctx, pod)
		}
	}
	n.locked(func() {
		for uid, head := range n.heads {
			if !exists[uid] && !head.gone {
				head.end()
			}
		}
		for uid, submitter := range n.submitters {
			if !exists[uid] {
				submitter.kill()
			}
		}
	})
}

// runHead reports whether it has changed the pod's status.
func (n *fakeNode) runHead(ctx context.Context, pod *corev1.Pod) bool {
	if n.heads[pod.UID] == nil {
		n.heads[pod.UID] = n.startHead(ctx, pod)
	}
	head := n.heads[pod.UID]
	if harness.PodReady(pod) && pod.Status.ContainerStatuses[0].RestartCount == head.restarts {
		return false
	}
	pod.Status.PodIP, pod.Status.PodIPs = head.ip, []corev1.PodIP{{IP: head.ip}}
	setRunning(pod, true)
	pod.Status.ContainerStatuses[0].RestartCount = head.restarts
	return true
}

func (n *fakeNode) startHead(ctx context.Context, pod *corev1.Pod) *fakeHead {
	head := &fakeHead{cluster: pod.Labels[rayv1.LabelCluster], ip: NewPodIP(), image: pod.Spec.Containers[0].Image}
	serve := func(port string, options raytest.Options) *raytest.Dashboard {
		listener, err := (&net.ListenConfig{}).Listen(context.WithoutCancel(ctx), "tcp", net.JoinHostPort(head.ip, port))
		if err != nil {
			panic(err)
		}
		head.listeners, options.Listener = append(head.listeners, listener), listener
		return raytest.Start(n.env.T, options)
	}
	head.Dashboard = serve("8265", raytest.Options{OnSubmit: func(_ *raytest.Dashboard, job ray.Submission) { n.playJob(head, job) }})
	serve("8000", raytest.Options{}) // Serve's proxy.
	return head
}

func (h *fakeHead) end() {
	h.gone = true
	h.SetFault(raytest.Drop)
	h.CutStreams()
	for _, listener := range h.listeners {
		_ = listener.Close()
	}
}

// playJob runs an entrypoint such as "sleep 700ms && false".
func (n *fakeNode) playJob(head *fakeHead, submission ray.Submission) {
	fire(&n.atNextSubmission)
	words := strings.Fields(submission.Entrypoint)
	duration, _ := time.ParseDuration(words[1])
	result := ray.JobSucceeded
	if words[3] == "false" {
		result = ray.JobFailed
	}
	time.Sleep(duration)
	n.locked(func() {
		if job, known := head.Job(submission.ID); known && !job.Status.Terminal() && !head.gone {
			n.ledger.noteResult(submission.ID, result)
			head.SetJob(submission.ID, ray.Job{Status: result})
		}
	})
}

// headsWhere returns heads that run or ran.
func (n *fakeNode) headsWhere(match func(*fakeHead) bool) (heads []*fakeHead) {
	n.locked(func() {
		for _, head := range n.heads {
			if match(head) {
				heads = append(heads, head)
			}
		}
	})
	return heads
}

func (n *fakeNode) headsOf(cluster string) []*fakeHead {
	return n.headsWhere(func(h *fakeHead) bool { return h.cluster == cluster && !h.gone })
}

func (n *fakeNode) publishEndpoints(ctx context.Context, pods []corev1.Pod) {
	var services corev1.ServiceList
	_ = n.cache.List(ctx, &services, client.HasLabels{rayv1.LabelServe})
	for _, service := range services.Items {
		slice := &discoveryv1.EndpointSlice{AddressType: discoveryv1.AddressTypeIPv4, ObjectMeta: metav1.ObjectMeta{
			Namespace: service.Namespace, Name: string(service.UID),
			Labels:          map[string]string{discoveryv1.LabelServiceName: service.Name, rayv1.LabelServe: service.Labels[rayv1.LabelServe]},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(&service, corev1.SchemeGroupVersion.WithKind("Service"))},
		}}
		exists := n.cache.Get(ctx, client.ObjectKeyFromObject(slice), slice) == nil
		wanted := endpointsOf(&service, pods)
		stale := !sameTargets(slice.Endpoints, wanted)
		if slice.Endpoints = wanted; !exists {
			_ = n.env.Client.Create(ctx, slice)
		} else if stale {
			_ = n.env.Client.Update(ctx, slice)
		}
	}
}

func endpointsOf(service *corev1.Service, pods []corev1.Pod) (endpoints []discoveryv1.Endpoint) {
	for _, pod := range pods {
		if harness.PodReady(&pod) && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)) {
			endpoints = append(endpoints, discoveryv1.Endpoint{
				Addresses: []string{"192.0.2.1"}, // The API server refuses loopback, and nothing dials it.
				TargetRef: &corev1.ObjectReference{Kind: "Pod", Name: pod.Name, UID: pod.UID},
			})
		}
	}
	return endpoints
}

func sameTargets(a, b []discoveryv1.Endpoint) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(x discoveryv1.Endpoint) bool {
		return !slices.ContainsFunc(b, func(y discoveryv1.Endpoint) bool { return x.TargetRef.UID == y.TargetRef.UID })
	})
}
