package integration

import (
	"context"
	"net"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
)

const storageVariable = "RAY_external_storage_namespace"

type fakeHead struct {
	*raytest.Dashboard
	cluster, ip, image, token string
	// keys is its storage namespace in Redis, if it has one.
	keys string
	// keysLost says that a restore has left nothing that names them.
	keysLost  bool
	processID int
	// jobs has the ID of each job that it has taken, or has found in Redis.
	jobs        []string
	listeners   []net.Listener
	restartable bool
	restarts    int32
	gone        bool
}

// runHead needs the lock.
func (n *fakeNode) runHead(
	ctx context.Context, pod *corev1.Pod, container *corev1.Container, variables map[string]string,
) *fakeHead {
	if head := n.heads[pod.UID]; head != nil {
		return head
	}
	head := &fakeHead{
		cluster:     pod.Labels[rayv1.LabelCluster],
		ip:          NewPodIP(),
		image:       container.Image,
		token:       variables["RAY_AUTH_TOKEN"],
		keys:        variables[storageVariable],
		processID:   len(n.heads),
		restartable: pod.Spec.RestartPolicy != corev1.RestartPolicyNever,
	}
	earlier := n.redis[head.keys]
	if earlier != nil { // Ray keeps the session's name in Redis.
		head.processID = earlier.processID
	}
	serve := func(port string, options raytest.Options) *raytest.Dashboard {
		address := net.JoinHostPort(head.ip, port)
		listener, err := (&net.ListenConfig{}).Listen(context.WithoutCancel(ctx), "tcp", address)
		if err != nil {
			panic(err)
		}
		head.listeners, options.Listener = append(head.listeners, listener), listener
		return raytest.Start(n.env.T, options)
	}
	head.Dashboard = serve("8265", raytest.Options{
		Token: head.token, ProcessID: head.processID,
		OnSubmit: func(_ *raytest.Dashboard, job ray.Submission) { n.runJob(head, job) },
	})
	serve("8000", raytest.Options{}) // Serve's proxy.
	if earlier != nil {
		n.takeOverKeys(head, earlier)
	}
	if head.keys != "" {
		n.redis[head.keys] = head
	}
	n.heads[pod.UID] = head
	return head
}

// takeOverKeys leaves a job that was running as RUNNING, as Ray does although its driver has died.
func (n *fakeNode) takeOverKeys(head, earlier *fakeHead) {
	if !earlier.gone {
		n.history.locked(func() {
			n.history.addViolation("heads of %s and %s share the keys %s", earlier.cluster, head.cluster, head.keys)
		})
	}
	head.jobs = slices.Clone(earlier.jobs)
	for _, submission := range earlier.Submissions() {
		head.jobs = append(head.jobs, submission.ID)
	}
	for _, id := range head.jobs {
		job, _ := earlier.Job(id)
		head.SetJob(id, job)
	}
}

// clearKeys needs the lock.
func (n *fakeNode) clearKeys(keys string, by *corev1.Pod) {
	if head := n.redis[keys]; head != nil && !head.gone {
		n.history.locked(func() {
			n.history.addViolation("pod %s cleared the keys %s under the head of %s", by.Name, keys, head.cluster)
		})
	}
	delete(n.redis, keys)
}

// keysLeft names the keys that the operator could have cleared, and has not.
func (n *fakeNode) keysLeft() (left []string) {
	for _, head := range n.headsWhere(func(h *fakeHead) bool { return n.redis[h.keys] == h && !h.keysLost }) {
		left = append(left, head.keys+" of "+head.cluster)
	}
	return left
}

// crash needs the node's lock.
func (h *fakeHead) crash() {
	switch {
	case !h.restartable:
		h.end()
	case h.keys == "":
		h.Restart()
		h.restarts++
	default:
		h.CutStreams()
		h.restarts++
	}
}

func (h *fakeHead) end() {
	h.gone = true
	h.SetFault(raytest.Drop)
	h.CutStreams()
	for _, listener := range h.listeners {
		_ = listener.Close()
	}
}

// client calls the head as one of its users. It gives up soon, as no fault can end while the test waits.
func (h *fakeHead) client() *ray.Client {
	return ray.New(ray.Options{
		URL: h.Address(), Timeouts: ray.Timeouts{Request: 500 * time.Millisecond, Submit: time.Second},
		Token: func(context.Context) (string, error) { return h.token, nil },
	})
}

// runJob runs an entrypoint such as "sleep 700ms && false".
func (n *fakeNode) runJob(head *fakeHead, submission ray.Submission) {
	var restarts int32
	n.locked(func() { restarts = head.restarts })
	callOnce(&n.atNextSubmission)
	words := strings.Fields(submission.Entrypoint)
	duration, _ := time.ParseDuration(words[1])
	result := ray.JobSucceeded
	if words[3] == "false" {
		result = ray.JobFailed
	}
	time.Sleep(duration)
	n.locked(func() {
		job, known := head.Job(submission.ID)
		if known && !job.Status.Terminal() && !head.gone && head.restarts == restarts {
			n.history.recordResult(submission.ID, result)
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
