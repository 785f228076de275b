package rayjob

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/rayjob/plan"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A world is one RayJob and everything around it, in memory. This file has the API server and the
// clock. The other world_*_test.go files have the operator, Kubernetes' controllers, Ray, and restores.
type world struct {
	kube.Writer
	t        failer
	now      time.Time
	settings plan.Settings
	serial   int

	job            *rayv1.RayJob // nil once it is gone
	cluster        *rayv1.RayCluster
	pods           []*corev1.Pod
	submitter      *batchv1.Job
	submitterPods  []*corev1.Pod
	deletedPods    []*corev1.Pod // of submitters, which their Job counts as failed
	following      []types.UID   // the submitter pods that have seen their job in Ray
	jobsWithSameID []*rayv1.RayJob
	service        *corev1.Service
	kubeFaults
	poolWorld
	rayWorld
	// otherClusters are the job's beside cluster, as after a restore.
	otherClusters []*rayv1.RayCluster
	// adopting names the clusters that have yet to adopt their pods.
	adopting []types.UID
	restored bool
	// endedHead is what the operator remembers of a head that is gone.
	endedHead *corev1.Pod

	// What the operator holds in memory.
	operator *controller
	want     *rayquery.JobWant
	answer   rayquery.JobAnswer
	wakeAt   time.Time
	woken    bool

	down bool
	// fatalWrite is the number of the write, from 1, before which the operator dies. It is zero for none.
	fatalWrite int
	onDeath    func()
	dead       bool
	refuse     func(change.Write) bool
	// writeErr is the error of a refused write, unless it is a quota's.
	writeErr error
	writes   int
	events   []string
	notes    []string // of the events
}

func clusterSpec(workers int32) *rayv1.RayClusterSpec {
	template := corev1.PodTemplateSpec{
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "ray", Image: "ray:1"}}},
	}
	return &rayv1.RayClusterSpec{
		HeadGroupSpec: rayv1.HeadGroupSpec{Template: template},
		WorkerGroupSpecs: []rayv1.WorkerGroupSpec{
			{GroupName: "workers", Replicas: &workers, NumOfHosts: 1, Template: *template.DeepCopy()},
		},
	}
}

type option func(*rayv1.RayJobSpec)

func retries(n int32) option { return func(spec *rayv1.RayJobSpec) { spec.BackoffLimit = &n } }

func deadline(seconds int32) option {
	return func(spec *rayv1.RayJobSpec) { spec.ActiveDeadlineSeconds = &seconds }
}

func shutdown(spec *rayv1.RayJobSpec) { spec.ShutdownAfterJobFinishes = true }

func selected(spec *rayv1.RayJobSpec) {
	spec.ClusterSelector = map[string]string{rayv1.LabelCluster: "shared"}
}

func faultTolerant(spec *rayv1.RayJobSpec) {
	spec.RayClusterSpec.GcsFaultToleranceOptions = &rayv1.GcsFaultToleranceOptions{RedisAddress: "redis:6379"}
}

func ownCommand(command string) option {
	return func(spec *rayv1.RayJobSpec) {
		spec.SubmitterPodTemplate = &corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "mine", Image: "mine", Command: []string{command}}},
		}}
	}
}

func newWorld(t failer, mode rayv1.JobSubmissionMode, options ...option) *world {
	start := time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	w := &world{t: t, now: start, woken: true, settings: plan.Settings{
		Manifest: manifest.Options{SubmitterImage: "small"}, SubmitterGrace: 5 * time.Minute, StatusTimeout: 5 *
			time.Minute,
	}}
	w.job = &rayv1.RayJob{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ns", Name: "train", UID: "job", Generation: 1, CreationTimestamp: metav1.NewTime(start),
		},
		Spec: rayv1.RayJobSpec{SubmissionMode: mode, Entrypoint: "python train.py", RayClusterSpec: clusterSpec(2)},
	}
	for _, apply := range options {
		apply(&w.job.Spec)
	}
	if spec := &w.job.Spec; spec.Pool() != "" {
		w.openPool()
	} else if spec.SelectsCluster() {
		w.cluster = &rayv1.RayCluster{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "shared", UID: w.uid()}, Spec: *spec.RayClusterSpec,
		}
		spec.RayClusterSpec = nil
	}
	return w
}

func (w *world) uid() types.UID {
	w.serial++
	return types.UID(fmt.Sprintf("%05d", w.serial))
}

func (w *world) timestamp() *metav1.Time { return raystatus.Time(w.now) }

func (w *world) status() *rayv1.RayJobStatus { return &w.job.Status }

func (w *world) state() rayv1.JobDeploymentStatus { return w.job.Status.JobDeploymentStatus }

func (w *world) edit(edit option) {
	edit(&w.job.Spec)
	w.job.Generation++
	w.woken = true
}

func (w *world) deleteJob() {
	w.job.DeletionTimestamp, w.woken = w.timestamp(), true
	if len(w.job.Finalizers) == 0 {
		w.job = nil
	}
}

func (w *world) apply(write change.Write) {
	if w.isLeftover(write.Object) {
		w.applyToLeftover(write)
		return
	}
	object := change.Copy(write.Object)
	if write.Verb == change.VerbCreate {
		object.SetUID(w.uid())
	}
	switch object := object.(type) {
	case *rayv1.RayJob:
		if write.Deletes() {
			w.deleteJob()
		} else {
			w.edit(func(spec *rayv1.RayJobSpec) { *spec = object.Spec })
		}
	case *rayv1.RayCluster:
		if write.Verb == change.VerbCreate && (w.cluster != nil || w.hasPodsOfAnother(object)) {
			w.t.Fatalf("cluster %s was created beside an earlier attempt", object.Name)
		}
		if object.Labels[rayv1.LabelOriginatedKind] == "" {
			w.t.Fatalf("%v touches a selected cluster", write)
		}
		w.cluster = unlessDeleted(write, object)
	case *batchv1.Job:
		w.submitter = unlessDeleted(write, object)
	case *corev1.Service:
		for i := range object.Spec.Ports { // The API server's defaults.
			port := &object.Spec.Ports[i]
			port.Protocol, port.TargetPort = corev1.ProtocolTCP, intstr.FromInt32(port.Port)
		}
		w.service = unlessDeleted(write, object)
	case *corev1.Pod:
		for _, pod := range slices.Concat(w.pods, w.submitterPods) {
			if pod.UID == object.UID && write.Verb == change.VerbUpdate {
				patchPod(pod, write.Before, object)
			}
		}
		i := slices.IndexFunc(w.submitterPods, func(pod *corev1.Pod) bool { return pod.UID == object.UID })
		if write.Verb == change.VerbDelete && i >= 0 && object.Spec.NodeName == deadNode {
			w.submitterPods[i].DeletionTimestamp = w.timestamp()
		} else if write.Verb == change.VerbDelete && len(object.OwnerReferences) > 0 {
			w.submitterPods = slices.DeleteFunc(w.submitterPods, func(pod *corev1.Pod) bool {
				return pod.UID == object.UID
			})
			w.deletedPods = append(w.deletedPods, object)
		}
	}
}

// patchPod applies the change of a stripped pod to the whole one.
func patchPod(pod *corev1.Pod, before change.Object, changed *corev1.Pod) {
	for key := range before.GetAnnotations() {
		delete(pod.Annotations, key)
	}
	for key, value := range changed.Annotations {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
	}
	pod.OwnerReferences, pod.Spec.SchedulingGates = changed.OwnerReferences, changed.Spec.SchedulingGates
	pod.Spec.ActiveDeadlineSeconds = cmp.Or(changed.Spec.ActiveDeadlineSeconds, pod.Spec.ActiveDeadlineSeconds)
}

func unlessDeleted[T any](write change.Write, object *T) *T {
	if write.Verb == change.VerbDelete {
		return nil
	}
	return object
}

// objects copies all whose change would wake the operator.
func (w *world) objects() (copies []any) {
	for _, pod := range slices.Concat(w.pods, w.submitterPods) {
		copies = append(copies, pod.DeepCopy())
	}
	return append(copies, w.cluster.DeepCopy(), w.submitter.DeepCopy())
}

// do lets actors act, and wakes the operator only as a watch would.
func (w *world) do(actors ...func()) {
	before := w.objects()
	for _, act := range actors {
		act()
	}
	w.woken = w.woken || !reflect.DeepEqual(before, w.objects())
}

// second lets a second pass, in which every actor takes its turn.
func (w *world) second() {
	w.now = w.now.Add(time.Second)
	w.do(w.collectGarbage, w.runPool, w.runClusterController, w.runJobController, w.runSubmitters, w.runUser, w.runRay)
	if w.down {
		return
	}
	w.poll()
	for reconciles := 0; w.woken || !w.wakeAt.IsZero() && !w.wakeAt.After(w.now); reconciles++ {
		if reconciles > 20 {
			w.t.Fatalf("the operator does not come to rest: %+v", w.status())
		}
		w.wakeAt = time.Time{}
		w.reconcile()
		if w.pollRequested() {
			w.poll()
		}
	}
}

func (w *world) wait(d time.Duration) {
	for range d / time.Second {
		w.second()
	}
}

func (w *world) until(what string, done func() bool) {
	w.t.Helper()
	for limit := w.now.Add(30 * time.Minute); !done(); w.second() {
		if w.now.After(limit) {
			w.t.Fatalf("never %s: %+v", what, w.status())
		}
	}
}

func (w *world) untilState(state rayv1.JobDeploymentStatus) {
	w.t.Helper()
	w.until(string(state), func() bool { return w.state() == state })
}

func (w *world) untilRunning() {
	w.t.Helper()
	w.until("running in Ray", func() bool { return w.status().JobStatus == rayv1.JobStatusRunning })
}

func (w *world) untilFinished() {
	w.t.Helper()
	w.until("finished", func() bool { return w.state().Finished() })
}

// whileDown runs something while the operator is down.
func (w *world) whileDown(meanwhile func()) {
	w.restartOperator()
	w.down = true
	meanwhile()
	w.down = false
}
