package rayjob

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayquery"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A world is one RayJob and everything around it, in memory. This file has the API server and the
// operator; world_kube_test.go and world_ray_test.go have the other actors.
type world struct {
	t        failer
	now      time.Time
	settings Settings
	serial   int

	job           *rayv1.RayJob // nil once it is gone
	cluster       *rayv1.RayCluster
	pods          []*corev1.Pod
	submitter     *batchv1.Job
	submitterPods []*corev1.Pod
	deletedPods   []*corev1.Pod // of submitters, which their Job counts as failed
	following     []types.UID   // the submitter pods that have seen their job in Ray
	rivals        []*rayv1.RayJob
	service       *corev1.Service
	kubeFaults
	rayWorld
	// otherClusters are the job's beside cluster, as after a restore.
	otherClusters []*rayv1.RayCluster
	// adopting names the clusters that have yet to take back their pods.
	adopting []types.UID
	restored bool

	// What the operator holds in memory.
	question Question
	want     *rayquery.JobWant
	answer   rayquery.JobAnswer
	wakeAt   time.Time
	woken    bool

	down   bool
	refuse func(change.Write) bool
	// refusal is the error of a refused write, unless it is a quota's.
	refusal error
	writes  int
	events  []string
	notes   []string // of the events
}

func clusterSpec(workers int32) *rayv1.RayClusterSpec {
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "ray", Image: "ray:1"}}}}
	return &rayv1.RayClusterSpec{
		HeadGroupSpec:    rayv1.HeadGroupSpec{Template: template},
		WorkerGroupSpecs: []rayv1.WorkerGroupSpec{{GroupName: "workers", Replicas: &workers, NumOfHosts: 1, Template: *template.DeepCopy()}},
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
	w := &world{t: t, now: start, woken: true, settings: Settings{
		Manifest: manifest.Options{SubmitterImage: "small"}, SubmitterGrace: 5 * time.Minute, StatusTimeout: 5 * time.Minute,
	}}
	w.job = &rayv1.RayJob{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "train", UID: "job", Generation: 1, CreationTimestamp: metav1.NewTime(start)},
		Spec:       rayv1.RayJobSpec{SubmissionMode: mode, Entrypoint: "python train.py", RayClusterSpec: clusterSpec(2)},
	}
	for _, apply := range options {
		apply(&w.job.Spec)
	}
	if spec := &w.job.Spec; spec.SelectsCluster() {
		w.cluster = &rayv1.RayCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "shared", UID: w.uid()}, Spec: *spec.RayClusterSpec}
		spec.RayClusterSpec = nil
	}
	return w
}

func (w *world) uid() types.UID {
	w.serial++
	return types.UID(fmt.Sprintf("%05d", w.serial))
}

func (w *world) stamp() *metav1.Time { return stamp(w.now) }

func (w *world) status() *rayv1.RayJobStatus { return &w.job.Status }

func (w *world) state() rayv1.JobDeploymentStatus { return w.job.Status.JobDeploymentStatus }

func (w *world) edit(edit option) {
	edit(&w.job.Spec)
	w.job.Generation++
	w.woken = true
}

func (w *world) deleteJob() {
	w.job.DeletionTimestamp, w.woken = w.stamp(), true
	if len(w.job.Finalizers) == 0 {
		w.job = nil
	}
}

func (w *world) snapshot() Snapshot {
	s := Snapshot{
		Submitter: w.submitter, SubmitterPods: w.submitterPods, Service: w.service, Question: w.question,
		ClusterSuffix: string(w.uid()), IDSuffix: string(w.uid()), Rivals: w.rivals,
	}
	s.Clusters, s.Adopting = w.jobClusters(), w.adopting
	name := w.status().RayClusterName
	s.Pods = slices.DeleteFunc(slices.Clone(w.pods), func(pod *corev1.Pod) bool { return pod.Labels[rayv1.LabelCluster] != name })
	if w.cluster != nil && w.cluster.Name == name {
		s.Cluster = w.cluster
		if w.want != nil && w.want.Cluster.UID == w.cluster.UID && w.want.ID == w.status().JobID {
			s.Ray = w.answer
		}
	}
	return s
}

// pass runs the operator once. It dies after the given number of its steps, unless that is negative.
func (w *world) pass(dieAfter int) {
	w.woken = false
	if w.job == nil {
		w.want = nil
		return
	}
	snapshot := w.snapshot()
	plan := Decide(w.job, snapshot, w.settings, w.now)
	w.question, w.wakeAt = plan.Question, plan.WakeAt
	w.watch(plan.Watch)

	steps := []func(){func() { w.writeCheckpoint(plan); w.setFinalizer(plan.Finalizer) }}
	for _, write := range plan.Writes {
		if w.refuse != nil && w.refuse(write) {
			snapshot.Refusal = &Refusal{write, cmp.Or(w.refusal, errQuota)}
			if plan = Decide(w.job, snapshot, w.settings, w.now); plan.Fallback {
				for _, write := range plan.Writes {
					steps = append(steps, func() { w.apply(write) })
				}
			}
			w.wakeAt = change.Earliest(w.wakeAt, w.now.Add(5*time.Second))
			break
		}
		steps = append(steps, func() { w.apply(write) })
	}
	for i, step := range append(steps, func() { w.writeStatus(plan) }) {
		if i == dieAfter {
			w.restartOperator()
			return
		}
		step()
	}
}

func (w *world) restartOperator() {
	w.question, w.want, w.answer, w.wakeAt, w.woken = Question{}, nil, rayquery.JobAnswer{}, time.Time{}, true
}

func (w *world) wrote() { w.writes, w.woken = w.writes+1, true }

func (w *world) setFinalizer(present bool) {
	if present == (len(w.job.Finalizers) > 0) {
		return
	}
	w.wrote()
	if present {
		w.job.Finalizers = []string{rayv1.FinalizerRayJob}
	} else {
		w.job = nil
	}
}

func (w *world) writeStatus(plan Plan) {
	if w.job == nil || equality.Semantic.DeepEqual(w.job.Status, plan.Status) {
		return
	}
	w.wrote()
	before := w.job.Status
	w.job.Status = plan.Status
	for _, event := range plan.Events {
		w.events, w.notes = append(w.events, event.Reason), append(w.notes, event.Note)
	}
	w.judge(&before)
}

func (w *world) apply(write change.Write) {
	w.wrote()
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
		w.deleteJob()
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
			if pod.UID == object.UID {
				pod.Annotations, pod.OwnerReferences = object.Annotations, object.OwnerReferences
				pod.Spec.SchedulingGates, pod.Spec.ActiveDeadlineSeconds = object.Spec.SchedulingGates, object.Spec.ActiveDeadlineSeconds
			}
		}
		if i := slices.IndexFunc(w.submitterPods, func(pod *corev1.Pod) bool { return pod.UID == object.UID }); write.Verb == change.VerbDelete && i >= 0 && object.Spec.NodeName == deadNode {
			w.submitterPods[i].DeletionTimestamp = w.stamp()
		} else if write.Verb == change.VerbDelete && len(object.OwnerReferences) > 0 {
			w.submitterPods = slices.DeleteFunc(w.submitterPods, func(pod *corev1.Pod) bool { return pod.UID == object.UID })
			w.deletedPods = append(w.deletedPods, object)
		}
	}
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
	w.do(w.collectGarbage, w.runClusterController, w.runJobController, w.runSubmitters, w.runUser, w.runRay)
	if w.down {
		return
	}
	w.poll()
	for passes := 0; w.woken || !w.wakeAt.IsZero() && !w.wakeAt.After(w.now); passes++ {
		if passes > 20 {
			w.t.Fatalf("the operator does not come to rest: %+v", w.status())
		}
		w.wakeAt = time.Time{}
		w.pass(-1)
		if w.demanding() {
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

// away runs something while the operator is down.
func (w *world) away(meanwhile func()) {
	w.restartOperator()
	w.down = true
	meanwhile()
	w.down = false
}
