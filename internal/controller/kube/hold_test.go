package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/manifest"
)

// flushing is a Client with a history server, which answers with status after delay.
type flushing struct {
	*fixture
	cluster *rayv1.RayCluster
	running []*corev1.Pod
	queue   workqueue.TypedInterface[reconcile.Request]
	delay   time.Duration
	status  int
	// refusal is the API server's answer to a deletion.
	refusal error

	mu       sync.Mutex
	requests []history.Flush
	deleted  int
}

// withFlushing runs a test on a fake clock.
func withFlushing(t *testing.T, test func(*flushing)) {
	synctest.Test(t, func(t *testing.T) {
		f := &flushing{
			cluster: &rayv1.RayCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "c", UID: "uid"}},
			queue:   workqueue.NewTyped[reconcile.Request](), delay: time.Second, status: http.StatusNoContent,
		}
		f.fixture = newFixture(t, interceptor.Funcs{Delete: f.delete})
		flusher := NewFlusher("http://history.invalid", nil)
		flusher.http.Transport, flusher.pods = f, func(_, _ string) []*corev1.Pod { return f.running }
		f.kube.holds.flusher, f.kube.holds.queue = flusher, f.queue
		defer f.queue.ShutDown()
		test(f)

		f.pass(history.FlushTimeout + flushLifetime)
		if len(flusher.flushes) > 0 {
			t.Errorf("flushes are remembered for ever: %v", flusher.flushes)
		}
	})
}

func (f *flushing) delete(context.Context, client.WithWatch, client.Object, ...client.DeleteOption) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.deleted++
	return f.refusal
}

func (f *flushing) RoundTrip(request *http.Request) (*http.Response, error) {
	var body history.Flush
	if err := json.NewDecoder(request.Body).Decode(&body); err != nil {
		return nil, err
	}
	f.mu.Lock()
	f.requests = append(f.requests, body)
	f.mu.Unlock()
	select {
	case <-time.After(f.delay):
		return &http.Response{StatusCode: f.status, Body: http.NoBody}, nil
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

func (f *flushing) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (f *flushing) runPod() *corev1.Pod {
	name := fmt.Sprint("pod-", len(f.running))
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ns", Name: name, UID: types.UID(name),
			OwnerReferences: manifest.ControlledBy(rayv1.KindRayCluster, f.cluster),
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "ray"}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{
			{Name: "ray", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
		}},
	}
	f.running = append(f.running, pod)
	return pod
}

// reconcile deletes objects in one batch, and returns how long the cluster then sleeps.
func (f *flushing) reconcile(want error, objects ...change.Object) time.Duration {
	f.Helper()
	var writes []change.Write
	for _, object := range objects {
		writes = append(writes, change.Delete(object))
	}
	before := f.deleted
	_, err := f.kube.DoBatch(f.Context(), f.cluster, writes)
	if !errors.Is(err, want) || want == nil && f.deleted != before+len(writes) ||
		errors.Is(want, ErrHeld) && f.deleted != before {
		f.Fatalf("sent %d of %d deletions and got %v, want %v", f.deleted-before, len(writes), err, want)
	}
	synctest.Wait()
	request := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(f.cluster)}
	result, _ := f.kube.requeue(request, time.Time{}, IgnoreHeld(err))
	return result.RequeueAfter
}

func (f *flushing) requireRequests(want ...history.Flush) {
	f.Helper()
	if diff := cmp.Diff(want, f.requests); diff != "" {
		f.Fatal(diff)
	}
}

func TestABatchWaitsForOneFlushHoweverThatEnds(t *testing.T) {
	for _, status := range []int{http.StatusNoContent, http.StatusInternalServerError} {
		withFlushing(t, func(f *flushing) {
			f.status = status
			a, b := f.runPod(), f.runPod()
			f.reconcile(ErrHeld, a, b)
			if sleep := f.reconcile(ErrHeld, b, a); sleep != history.FlushTimeout || f.queue.Len() > 0 {
				f.Errorf("it sleeps for %v, with %d wake-ups", sleep, f.queue.Len())
			}
			if f.pass(f.delay); f.queue.Len() != 1 {
				f.Error("the flush's end woke nobody")
			}
			if sleep := f.reconcile(nil, a, b); sleep != 0 {
				f.Errorf("it wakes again in %v", sleep)
			}
			f.requireRequests(history.Flush{Cluster: "uid", Pods: []string{"pod-0", "pod-1"}})
		})
	}
}

func TestAClustersFlushCountsForItsPodsForAShortTime(t *testing.T) {
	withFlushing(t, func(f *flushing) {
		pod := f.runPod()
		f.reconcile(ErrHeld, f.cluster)
		f.reconcile(ErrHeld, pod)
		f.pass(f.delay)
		f.reconcile(nil, pod)
		f.requireRequests(history.Flush{Cluster: "uid"})
		f.pass(flushLifetime)
		f.reconcile(ErrHeld, pod)
	})
}

func TestOnlyARunningRayThatIsRecordedIsFlushed(t *testing.T) {
	for name, edit := range map[string]func(*rayv1.RayCluster, *corev1.Pod){
		"pending":     func(_ *rayv1.RayCluster, p *corev1.Pod) { p.Status = corev1.PodStatus{} },
		"finished":    func(_ *rayv1.RayCluster, p *corev1.Pod) { p.Status.Phase = corev1.PodFailed },
		"dead":        func(_ *rayv1.RayCluster, p *corev1.Pod) { p.Status.ContainerStatuses[0].State.Running = nil },
		"terminating": func(_ *rayv1.RayCluster, p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) },
		"foreign":     func(_ *rayv1.RayCluster, p *corev1.Pod) { p.OwnerReferences = nil },
		"on a dead node": func(_ *rayv1.RayCluster, p *corev1.Pod) {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
		},
		"not recorded": func(c *rayv1.RayCluster, _ *corev1.Pod) {
			c.Annotations = map[string]string{history.AnnotationRecord: "false"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			withFlushing(t, func(f *flushing) {
				pod := f.runPod()
				edit(f.cluster, pod)
				f.reconcile(nil, pod)
				f.reconcile(nil, f.cluster)
				f.requireRequests()
			})
		})
	}
}

func TestAServerThatHangsIsLeftAloneForAWhile(t *testing.T) {
	withFlushing(t, func(f *flushing) {
		f.delay = time.Hour
		pod := f.runPod()
		f.pass(f.reconcile(ErrHeld, pod))
		f.reconcile(nil, pod)
		f.reconcile(nil, f.runPod())
		if len(f.requests) != 1 {
			f.Errorf("it got %v", f.requests)
		}
		f.pass(flushPause)
		f.reconcile(ErrHeld, f.runPod())
	})
}

func TestAPlanThatKeepsChangingIsNotHeldForEver(t *testing.T) {
	withFlushing(t, func(f *flushing) {
		for range history.FlushTimeout / f.delay {
			f.reconcile(ErrHeld, f.runPod())
			f.pass(f.delay)
		}
		f.reconcile(nil, f.runPod())
		f.reconcile(ErrHeld, f.runPod()) // The next wait has its own deadline.
	})
}

func TestARefusalStaysDuringTheNextFlush(t *testing.T) {
	withFlushing(t, func(f *flushing) {
		f.refusal = apierrors.NewBadRequest("a policy forbids it")
		pod := f.runPod()
		f.reconcile(ErrHeld, pod)
		f.pass(f.delay)
		f.reconcile(f.refusal, pod)
		f.pass(flushLifetime)
		if f.reconcile(f.refusal, pod); f.deleted != 1 || len(f.requests) != 2 {
			f.Errorf("%d deletions and %d flushes", f.deleted, len(f.requests))
		}
	})
}

func TestTheFinalizerOfADeletedClusterWaitsUnlessItsPodsStay(t *testing.T) {
	for _, finalizers := range [][]string{{"ours"}, {"ours", metav1.FinalizerOrphanDependents}} {
		withFlushing(t, func(f *flushing) {
			f.runPod()
			f.cluster.DeletionTimestamp, f.cluster.Finalizers = new(metav1.Now()), finalizers
			held := errors.Is(f.kube.holdFinalizer(f.Context(), f.cluster), ErrHeld)
			if held == slices.Contains(finalizers, metav1.FinalizerOrphanDependents) {
				f.Errorf("with %v, held is %t", finalizers, held)
			}
		})
	}
}

func TestAClusterWithOutputsIsHeldLonger(t *testing.T) {
	withFlushing(t, func(f *flushing) {
		f.cluster.Annotations, f.delay = map[string]string{rayv1.AnnotationOutputs: "results"}, time.Hour
		pod := f.runPod()
		f.reconcile(ErrHeld, pod)
		f.pass(time.Minute - time.Second)
		f.reconcile(ErrHeld, pod)
		f.pass(time.Second)
		f.reconcile(nil, pod)
	})
}
