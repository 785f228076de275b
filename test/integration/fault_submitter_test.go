package integration

import (
	"context"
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

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/submitter"
)

// fakeSubmitter is a pod in which the real submitter runs, within the test's process.
type fakeSubmitter struct {
	kill        context.CancelFunc
	releaseFile string
	released    bool
	exitCode    *int32
}

// runSubmitter reports whether it has changed the pod's status.
func (n *fakeNode) runSubmitter(ctx context.Context, pod *corev1.Pod) bool {
	if n.submitters[pod.UID] == nil {
		n.submitters[pod.UID] = n.startSubmitter(ctx, pod)
	}
	s := n.submitters[pod.UID]
	if release := pod.Annotations[rayv1.AnnotationRelease]; release != "" && !s.released {
		// By a rename, as the kubelet does it, so that no half of it is ever read.
		s.released = os.WriteFile(s.releaseFile+".new", []byte(release), 0o600) == nil && os.Rename(s.releaseFile+".new", s.releaseFile) == nil
	}
	was := pod.Status.Phase
	switch {
	case s.exitCode == nil:
		setRunning(pod, true)
	case *s.exitCode == 0:
		setState(pod, corev1.PodSucceeded, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}, false)
	default:
		setState(pod, corev1.PodFailed, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: *s.exitCode}}, false)
	}
	return pod.Status.Phase != was
}

func (n *fakeNode) startSubmitter(ctx context.Context, pod *corev1.Pod) *fakeSubmitter {
	ctx, kill := context.WithCancel(ctx)
	s := &fakeSubmitter{kill: kill, releaseFile: filepath.Join(plane.scratch, string(pod.UID))}
	variables := map[string]string{}
	for _, variable := range pod.Spec.Containers[0].Env {
		variables[variable.Name] = variable.Value
	}
	cluster, _, _ := strings.Cut(variables["RAY_DASHBOARD_ADDRESS"], "-head-svc.")
	service := n.startHeadService(cluster)
	variables["RAY_DASHBOARD_ADDRESS"], variables["REMORA_RELEASE_FILE"] = service.Listener.Addr().String(), s.releaseFile
	n.running.Go(func() {
		defer service.Close()
		code := submitter.Main(ctx, nil, func(name string) string { return variables[name] }, io.Discard, io.Discard)
		n.locked(func() { s.exitCode = new(int32(code)) })
	})
	return s
}

// startHeadService leads to whichever head the cluster has at the time, as its Service's name does.
func (n *fakeNode) startHeadService(cluster string) *httptest.Server {
	return httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			for _, head := range n.headsOf(cluster) {
				r.SetURL(&url.URL{Scheme: "http", Host: head.Address()})
			}
		},
		Transport: &http.Transport{DisableKeepAlives: true}, ErrorHandler: dropConnection, ErrorLog: log.New(io.Discard, "", 0),
	})
}

// runJobs gives each Job one pod at a time, and ends the Job as that pod ends.
func (n *fakeNode) runJobs(ctx context.Context, pods []corev1.Pod) {
	var jobs batchv1.JobList
	_ = n.cache.List(ctx, &jobs)
	for _, job := range jobs.Items {
		i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return metav1.IsControlledBy(&pod, &job) })
		switch {
		case len(job.Status.Conditions) > 0 || job.Labels[labelStranger] != "":
		case i < 0:
			pod := podOf(&job)
			pod.Name = job.Name + "-" + string(job.UID[:5])
			_ = n.env.Client.Create(ctx, pod)
		case pods[i].Status.Phase == corev1.PodSucceeded:
			setComplete(&job)
			_ = n.env.Client.Status().Update(ctx, &job)
		case pods[i].Status.Phase == corev1.PodFailed:
			setFailed(&job, batchv1.JobReasonBackoffLimitExceeded)
			_ = n.env.Client.Status().Update(ctx, &job)
		case job.Spec.ActiveDeadlineSeconds != nil:
			n.locked(func() { n.submitters[pods[i].UID].kill() })
		}
	}
}
