package integration

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
)

// labelForeign marks objects that only look like the operator's. The fake node does not run them.
const labelForeign = "foreign"

func withoutForeign() client.ListOption {
	return &client.ListOptions{Raw: &metav1.ListOptions{LabelSelector: "!" + labelForeign}}
}

// fakeNode plays the kubelet, Ray, Redis, and the Job and EndpointSlice controllers, all by itself.
// It ignores errors, as it tries again in its next round.
type fakeNode struct {
	atNextSubmission atomic.Pointer[func()]
	// paused keeps pods from starting.
	paused atomic.Bool

	env     *Env
	cache   cache.Cache
	history *history
	// running waits for the node's goroutines.
	running sync.WaitGroup

	mu            sync.Mutex
	heads         map[types.UID]*fakeHead
	submitters    map[types.UID]*fakeSubmitter
	proxyRestarts map[types.UID]int32
	// redis has the last head of each storage namespace that has not been cleared.
	redis map[string]*fakeHead
}

func startFakeNode(env *Env, history *history) *fakeNode {
	n := &fakeNode{
		env: env, history: history, heads: map[types.UID]*fakeHead{}, submitters: map[types.UID]*fakeSubmitter{},
		proxyRestarts: map[types.UID]int32{}, redis: map[string]*fakeHead{},
	}
	ctx := env.T.Context()
	var err error
	n.cache, err = cache.New(AdminConfig(),
		cache.Options{Scheme: env.Client.Scheme(), DefaultNamespaces: map[string]cache.Config{env.Name: {}}})
	env.Must(err)
	n.running.Go(func() { _ = n.cache.Start(ctx) })
	n.cache.WaitForCacheSync(ctx)
	n.running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			var pods corev1.PodList
			if !n.paused.Load() && n.cache.List(ctx, &pods) == nil {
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
	n.locked(func() { n.stopDeletedPods(pods) })
	for i := range pods {
		pod := &pods[i]
		was := pod.Status.DeepCopy()
		switch {
		case pod.Labels[labelForeign] != "":
		case pod.Spec.NodeName == DeadNode:
			setNodeLost(pod)
		default:
			n.locked(func() { n.runPod(ctx, pod) })
		}
		if !equality.Semantic.DeepEqual(was, &pod.Status) {
			_ = n.env.Client.Status().Update(ctx, pod)
		}
	}
}

func (n *fakeNode) stopDeletedPods(pods []corev1.Pod) {
	lives := map[types.UID]bool{}
	for _, pod := range pods {
		lives[pod.UID] = pod.Spec.NodeName != DeadNode
	}
	for uid, head := range n.heads {
		if !lives[uid] && !head.gone {
			head.end()
		}
	}
	for uid, submitter := range n.submitters {
		if !lives[uid] {
			submitter.kill()
		}
	}
}

// runPod starts what can start, and writes each container's state into the pod's status.
func (n *fakeNode) runPod(ctx context.Context, pod *corev1.Pod) {
	if pod.Status.PodIP == "" {
		pod.Status.PodIP = NewPodIP()
	}
	var statuses []corev1.ContainerStatus
	for _, container := range pod.Spec.Containers {
		status := n.runContainer(ctx, pod, &container)
		// The operator sets it to stop the pod.
		if pod.Spec.ActiveDeadlineSeconds != nil && status.State.Terminated == nil {
			if submitter := n.submitters[pod.UID]; submitter != nil {
				submitter.kill()
			}
			status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 143}}
		}
		status.Name, status.Image = container.Name, container.Image
		status.Ready = status.State.Running != nil
		statuses = append(statuses, status)
	}
	slices.SortFunc(statuses, func(a, b corev1.ContainerStatus) int { return cmp.Compare(a.Name, b.Name) })
	pod.Status.PodIPs, pod.Status.ContainerStatuses = []corev1.PodIP{{IP: pod.Status.PodIP}}, statuses
	pod.Status.Phase, pod.Status.StartTime = phaseOf(statuses), &pod.CreationTimestamp
	setReadiness(pod, !slices.ContainsFunc(statuses, func(c corev1.ContainerStatus) bool { return !c.Ready }))
}

// runContainer tells containers apart by name, so that it shares no logic with the operator.
func (n *fakeNode) runContainer(
	ctx context.Context, pod *corev1.Pod, container *corev1.Container,
) corev1.ContainerStatus {
	status := corev1.ContainerStatus{
		State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: pod.CreationTimestamp}},
	}
	started := slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == container.Name && c.State.Waiting == nil
	})
	variables, complete := n.environment(ctx, container)
	switch nodeType := pod.Labels[rayv1.LabelNodeType]; {
	case !complete && !started:
		status.State = corev1.ContainerState{
			Waiting: &corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError"},
		}
	case container.Name == ProxyContainer:
		status.RestartCount = n.proxyRestarts[pod.UID]
	case container.Name == manifest.SubmitterContainer:
		if exit := n.runSubmitter(ctx, pod, variables); exit != nil {
			status.State = corev1.ContainerState{Terminated: exit}
		}
	case nodeType == rayv1.NodeTypeHead:
		head := n.runHead(ctx, pod, container, variables)
		if pod.Status.PodIP, status.RestartCount = head.ip, head.restarts; head.gone {
			status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}
		}
	case nodeType == rayv1.NodeTypeRedisCleanup:
		if !started {
			n.clearKeys(variables[storageVariable], pod)
		}
		status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
	}
	return status
}

// environment returns a container's variables, and whether the Secrets that they need exist.
func (n *fakeNode) environment(
	ctx context.Context, container *corev1.Container,
) (variables map[string]string, complete bool) {
	variables = map[string]string{}
	for _, variable := range container.Env {
		variables[variable.Name] = variable.Value
		if variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil {
			var secret corev1.Secret
			key := client.ObjectKey{Namespace: n.env.Name, Name: variable.ValueFrom.SecretKeyRef.Name}
			if n.cache.Get(ctx, key, &secret) != nil {
				return nil, false
			}
			variables[variable.Name] = string(secret.Data[variable.ValueFrom.SecretKeyRef.Key])
		}
	}
	return variables, true
}

func phaseOf(containers []corev1.ContainerStatus) corev1.PodPhase {
	some := func(is func(corev1.ContainerState) bool) bool {
		return slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return is(c.State) })
	}
	switch {
	case some(func(s corev1.ContainerState) bool { return s.Waiting != nil }):
		return corev1.PodPending
	case some(func(s corev1.ContainerState) bool { return s.Running != nil }):
		return corev1.PodRunning
	case some(func(s corev1.ContainerState) bool { return s.Terminated.ExitCode != 0 }):
		return corev1.PodFailed
	}
	return corev1.PodSucceeded
}
