package rayclusterpool

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/rayclusterpool/plan"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// A world is a pool with its clusters and jobs, and the operator.
type world struct {
	kube.Writer
	t        *testing.T
	now      time.Time
	pool     *v1alpha1.RayClusterPool
	clusters []*rayv1.RayCluster
	jobs     []*rayv1.RayJob

	wakeAt  time.Time
	changed bool
	created int
	served  []string
	events  []string
	// refusal is the API server's answer to every write of a cluster.
	refusal error
}

func newWorld(t *testing.T, warm int32) *world {
	w := &world{t: t, now: time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC), pool: &v1alpha1.RayClusterPool{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "gpu", UID: "pool", Generation: 1},
	}}
	w.pool.Spec.Warm = warm
	w.pool.Spec.Template.Spec.HeadGroupSpec.Template.Spec.Containers = []corev1.Container{{Name: "ray", Image: "ray:1"}}
	return w
}

// settle reconciles until nothing changes, as watches would make it.
func (w *world) settle() {
	w.changed = true
	for passes := 0; w.changed; passes++ {
		if passes > 50 {
			w.t.Fatalf("the operator does not come to rest: %+v", w.pool.Status)
		}
		w.changed = false
		p := plan.Decide(w.pool, plan.Snapshot{Clusters: w.clusters, Jobs: w.jobs}, plan.Settings{}, w.now)
		w.wakeAt, _ = (&controller{writer: w}).act(context.Background(), w.pool, p)
	}
}

// wait reconciles at each wake-up, and at no other time.
func (w *world) wait(d time.Duration) {
	end := w.now.Add(d)
	for !w.wakeAt.IsZero() && !w.wakeAt.After(end) {
		w.now = w.wakeAt
		w.settle()
	}
	w.now = end
}

func (w *world) edit(edit func(*v1alpha1.RayClusterPoolSpec)) {
	edit(&w.pool.Spec)
	w.pool.Generation++
	w.settle()
}

// addJob adds a job that the RayJob's controller has put in the queue.
func (w *world) addJob(name, priority string) *rayv1.RayJob {
	job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{
		Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(w.now),
		Annotations: map[string]string{rayv1.AnnotationPriority: priority},
	}}
	job.Spec.ClusterSelector = map[string]string{rayv1.LabelPool: "gpu"}
	job.Status.JobDeploymentStatus, job.Status.StartTime = rayv1.JobDeploymentStatusInitializing, raystatus.Time(w.now)
	w.jobs = append(w.jobs, job)
	return job
}

// finish ends the jobs that have a cluster, and deletes those clusters.
func (w *world) finish() {
	w.jobs = slices.DeleteFunc(w.jobs, func(job *rayv1.RayJob) bool { return slices.Contains(w.served, job.Name) })
	w.clusters = slices.DeleteFunc(w.clusters, func(cluster *rayv1.RayCluster) bool { return !pool.Unclaimed(cluster) })
	w.settle()
}

func (w *world) setCondition(kind, reason string, clusters ...*rayv1.RayCluster) {
	for _, cluster := range clusters {
		conditions := raystatus.Conditions{List: &cluster.Status.Conditions, Now: w.now}
		conditions.Set(kind, true, reason, "as the pod says")
		metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, rayv1.AnnotationDefaultToken,
			rayspec.DefaultTokenRecord(cluster, cluster.Name))
	}
	w.settle()
}

// start makes the clusters that exist ready.
func (w *world) start() {
	w.setCondition(rayv1.ConditionReady, rayv1.ReasonAllPodsReady, w.clusters...)
}

func (w *world) Confirm(context.Context, client.Object) error { return nil }

func (w *world) Do(_ context.Context, _ client.Object, writes ...change.Write) error {
	for _, write := range writes {
		if w.refusal != nil {
			return &kube.WriteError{Write: write, Err: w.refusal}
		}
		cluster := write.Object.(*rayv1.RayCluster).DeepCopy()
		i := slices.IndexFunc(w.clusters, func(other *rayv1.RayCluster) bool { return other.Name == cluster.Name })
		if i >= 0 && !pool.Unclaimed(w.clusters[i]) {
			w.t.Fatalf("%v touches a job's cluster", write)
		}
		switch w.changed = true; write.Verb {
		case change.VerbDelete:
			w.clusters = slices.Delete(slices.Clone(w.clusters), i, i+1)
		case change.VerbUpdate:
			if w.clusters[i] = cluster; !pool.Unclaimed(cluster) {
				w.served = append(w.served, pool.Owner(cluster).Name)
			}
		case change.VerbCreate:
			w.created++
			cluster.Name, cluster.CreationTimestamp = fmt.Sprintf("gpu-%05d", w.created), metav1.NewTime(w.now)
			w.clusters = append(w.clusters, cluster)
			if limit := w.pool.Spec.MaxClusters; limit != nil && len(w.clusters) > int(*limit) {
				w.t.Fatalf("%d clusters exist, and the limit is %d", len(w.clusters), *limit)
			}
		}
	}
	return nil
}

func (w *world) WriteStatus(_ context.Context, _ client.Object, status any) error {
	w.pool.Status, w.changed = *status.(*v1alpha1.RayClusterPoolStatus), true
	return nil
}

func (w *world) Emit(_ client.Object, events ...change.Event) {
	for _, event := range events {
		w.events = append(w.events, event.Reason)
	}
}

type state struct {
	Warm, Starting, Claimed, Waiting int32
	Reason                           string
	Ready, Stalled                   bool
}

func (w *world) expect(want state) {
	w.t.Helper()
	status := &w.pool.Status
	ready := meta.FindStatusCondition(status.Conditions, rayv1.ConditionReady)
	got := state{
		status.Warm, status.Starting, status.Claimed, status.Waiting, ready.Reason,
		ready.Status == metav1.ConditionTrue, meta.IsStatusConditionTrue(status.Conditions, rayv1.ConditionStalled),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Errorf("the pool (-want +got):\n%s", diff)
	}
}

func (w *world) expectServed(want ...string) {
	w.t.Helper()
	if !slices.Equal(w.served, want) {
		w.t.Errorf("it served %v, want %v", w.served, want)
	}
}
