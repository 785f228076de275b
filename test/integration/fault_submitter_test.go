package integration

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/submitter"
)

// fakeSubmitter is a container in which the small submitter runs, within the test's process. It also
// stands in for a sidecar's script, which reads the same variables.
type fakeSubmitter struct {
	kill        context.CancelFunc
	releaseFile string
	released    bool
	exit        *corev1.ContainerStateTerminated
}

// runSubmitter needs the lock. It returns nil until the submitter has exited.
func (n *fakeNode) runSubmitter(
	ctx context.Context, pod *corev1.Pod, variables map[string]string,
) *corev1.ContainerStateTerminated {
	if n.submitters[pod.UID] == nil {
		n.submitters[pod.UID] = n.startSubmitter(ctx, pod, variables)
	}
	s := n.submitters[pod.UID]
	if release := pod.Annotations[rayv1.AnnotationRelease]; release != "" && !s.released {
		// By a rename, as the kubelet does it, so that no half of it is ever read.
		s.released = os.WriteFile(s.releaseFile+".new", []byte(release), 0o600) == nil &&
			os.Rename(s.releaseFile+".new", s.releaseFile) == nil
	}
	return s.exit
}

func (n *fakeNode) startSubmitter(ctx context.Context, pod *corev1.Pod, variables map[string]string) *fakeSubmitter {
	ctx, kill := context.WithCancel(ctx)
	s := &fakeSubmitter{kill: kill, releaseFile: filepath.Join(plane.scratch, string(pod.UID))}
	cluster, _, _ := strings.Cut(variables["RAY_DASHBOARD_ADDRESS"], "-head-svc.")
	uid, isSidecar := pod.UID, pod.Labels[rayv1.LabelNodeType] == rayv1.NodeTypeHead
	service := n.startHeadService(func(head *fakeHead) bool {
		return !head.gone && (isSidecar && head == n.heads[uid] || head.cluster == cluster)
	})
	variables["RAY_DASHBOARD_ADDRESS"] = service.Listener.Addr().String()
	variables["REMORA_RELEASE_FILE"] = s.releaseFile
	n.running.Go(func() {
		defer service.Close()
		code := submitter.Main(ctx, nil, func(name string) string { return variables[name] }, io.Discard, io.Discard)
		n.locked(func() {
			s.exit = &corev1.ContainerStateTerminated{ExitCode: int32(code), FinishedAt: metav1.Now().Rfc3339Copy()}
		})
	})
	return s
}

// startHeadService leads to whichever head matches at the time, as a Service's name does.
func (n *fakeNode) startHeadService(match func(*fakeHead) bool) *httptest.Server {
	return httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			for _, head := range n.headsWhere(match) {
				r.SetURL(&url.URL{Scheme: "http", Host: head.Address()})
			}
		},
		Transport:    &http.Transport{DisableKeepAlives: true},
		ErrorHandler: dropConnection,
		ErrorLog:     log.New(io.Discard, "", 0),
	})
}

// runJobs gives each Job one pod at a time, and ends the Job as that pod ends.
func (n *fakeNode) runJobs(ctx context.Context, pods []corev1.Pod) {
	var jobs batchv1.JobList
	_ = n.cache.List(ctx, &jobs)
	for _, job := range jobs.Items {
		own := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool {
			return !metav1.IsControlledBy(&pod, &job)
		})
		i := slices.IndexFunc(own, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil })
		deadline := job.Spec.ActiveDeadlineSeconds
		overdue := deadline != nil && time.Since(job.CreationTimestamp.Time) >= time.Duration(*deadline)*time.Second
		switch {
		case len(job.Status.Conditions) > 0 || job.Labels[labelForeign] != "":
		case i < 0 && overdue:
			setFailed(&job, batchv1.JobReasonDeadlineExceeded)
			_ = n.env.Client.Status().Update(ctx, &job)
		case i < 0:
			pod := podOf(&job)
			// A fixed name, as the cache may be late. Generated ones have no vowels.
			pod.Name = fmt.Sprintf("%s%.4s%d", pod.GenerateName,
				strings.NewReplacer("a", "x", "e", "z").Replace(string(job.UID)), len(own))
			_ = n.env.Client.Create(ctx, pod)
		case own[i].Status.Phase == corev1.PodSucceeded:
			setComplete(&job)
			_ = n.env.Client.Status().Update(ctx, &job)
		case own[i].Status.Phase == corev1.PodFailed:
			setFailed(&job, batchv1.JobReasonBackoffLimitExceeded)
			_ = n.env.Client.Status().Update(ctx, &job)
		case overdue:
			_ = n.env.Client.Delete(ctx, &own[i], client.Preconditions{UID: &own[i].UID})
		}
	}
}
