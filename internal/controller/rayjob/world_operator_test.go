package rayjob

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/rayjob/plan"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayquery"
)

// This file runs the real planner and the real act. The world is their kube.Writer and their rayWatcher.

// The planner's limits, which the tests hold it to.
const (
	deletionTimeout       = 15 * time.Second
	logGracePeriod        = 30 * time.Second
	maxAttempts           = 5
	minOwnSilence         = 15 * time.Second
	submissionNoticeDelay = 10 * time.Second
	restoreDelay          = 5 * time.Second
)

func (w *world) snapshot() plan.Snapshot {
	s := plan.Snapshot{
		SubmitterJob: w.submitter, SubmitterPods: stripped(w.submitterPods), Service: w.service,
		JobsWithSameID: w.jobsWithSameID, ClustersWithOrphans: w.adopting,
		Pool: w.pool, Place: w.ahead + 1, Sweep: w.sweep, EndedHead: w.endedHead,
		ClusterSuffix: string(w.uid()), IDSuffix: string(w.uid()), Clusters: w.jobClusters(),
	}
	key, name := client.ObjectKeyFromObject(w.job), w.status().RayClusterName
	if w.operator != nil {
		s.PollRequest = w.operator.lastPollRequest(key)
	}
	s.Pods = slices.DeleteFunc(stripped(w.pods), func(pod *corev1.Pod) bool {
		return pod.Labels[rayv1.LabelCluster] != name
	})
	if w.cluster != nil && w.cluster.Name == name {
		s.Cluster, s.Ray = w.cluster, w.Job(key, w.cluster.UID, w.status().JobID)
	}
	return s
}

// stripped returns pods as the operator's caches hold them.
func stripped(pods []*corev1.Pod) (cached []*corev1.Pod) {
	for _, pod := range pods {
		object, _ := raypod.Strip(pod.DeepCopy())
		cached = append(cached, object.(*corev1.Pod))
	}
	return cached
}

func (w *world) reconcile() {
	w.woken, w.dead = false, false
	if w.job == nil {
		w.want = nil
		return
	}
	if w.operator == nil {
		w.operator = &controller{writer: w, ray: w}
	}
	p := plan.Decide(w.job, w.snapshot(), w.settings, w.now)
	var err error
	if w.wakeAt, err = w.operator.act(context.Background(), w.job, p); w.dead {
		w.fatalWrite = 0
		w.restartOperator()
	} else if err != nil {
		w.wakeAt = change.Earliest(w.wakeAt, w.now.Add(5*time.Second))
	}
}

// dieAfter reconciles once, and kills the operator if it tries to make more than this many writes.
func (w *world) dieAfter(writes int) {
	w.fatalWrite = w.writes + writes + 1
	w.reconcile()
	w.fatalWrite = 0
}

func (w *world) restartOperator() {
	w.operator, w.want, w.answer, w.wakeAt, w.woken = nil, nil, rayquery.JobAnswer{}, time.Time{}, true
}

// write makes one write, unless the operator dies first.
func (w *world) write(apply func()) error {
	if w.dead = w.writes+1 == w.fatalWrite; w.dead {
		if w.onDeath != nil {
			w.onDeath()
		}
		return context.Canceled
	}
	w.writes, w.woken = w.writes+1, true
	apply()
	return nil
}

func (w *world) Confirm(context.Context, client.Object) error { return nil }

func (w *world) Annotate(_ context.Context, _ client.Object, name, value string, finalizers ...string) error {
	return w.write(func() {
		metav1.SetMetaDataAnnotation(&w.job.ObjectMeta, name, value)
		if len(finalizers) > 0 {
			w.job.Finalizers = finalizers
		}
	})
}

func (w *world) SetFinalizer(_ context.Context, _ client.Object, finalizer string, present bool) error {
	switch {
	case present == (len(w.job.Finalizers) > 0):
		return nil
	case present:
		return w.write(func() { w.job.Finalizers = []string{finalizer} })
	default:
		return w.write(func() { w.job = nil })
	}
}

func (w *world) Do(_ context.Context, _ client.Object, writes ...change.Write) error {
	for _, write := range writes {
		if w.refuse != nil && w.refuse(write) {
			return &kube.WriteError{Write: write, Err: cmp.Or(w.writeErr, errQuota)}
		}
		if write.Deletes() && write.Why == "" {
			w.t.Fatalf("%v does not say why", write)
		}
		if err := w.write(func() { w.apply(write) }); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) WriteStatus(_ context.Context, _ client.Object, status any) error {
	if w.job == nil {
		return nil
	}
	return w.write(func() {
		before := w.job.Status
		w.job.Status = *status.(*rayv1.RayJobStatus)
		w.verifyStatus(&before)
	})
}

func (w *world) Emit(_ client.Object, events ...change.Event) {
	for _, event := range events {
		w.events, w.notes = append(w.events, event.Reason), append(w.notes, event.Note)
	}
}

func (w *world) WatchJob(owner client.ObjectKey, want rayquery.JobWant) {
	if w.want == nil || want.ID != w.want.ID || want.Cluster != w.want.Cluster {
		w.ForgetJob(owner)
	}
	w.want = &want
}

func (w *world) Job(_ client.ObjectKey, cluster types.UID, id string) rayquery.JobAnswer {
	if w.want == nil || w.want.Cluster.UID != cluster || w.want.ID != id {
		return rayquery.JobAnswer{}
	}
	return w.answer
}

func (w *world) ForgetJob(client.ObjectKey) { w.want, w.answer = nil, rayquery.JobAnswer{} }
