package rayjob

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// kubeFaults are ways in which Kubernetes misbehaves for as long as they are set.
type kubeFaults struct {
	pendingWorkers  int32
	slowTermination bool
	unpullable      string // an image
	inadmissible    string // an image
	unschedulable   bool   // submitters
	// proxied makes a webhook put a container first in every new pod. That container never exits.
	proxied bool
}

// headPod leaves out a head without an owner.
func (w *world) headPod() *corev1.Pod {
	i := slices.IndexFunc(w.pods, func(pod *corev1.Pod) bool {
		return raypod.IsHead(pod) && len(pod.OwnerReferences) > 0
	})
	if i >= 0 {
		return w.pods[i]
	}
	return nil
}

// collectGarbage takes one turn to mark an orphan, and another to remove it.
func (w *world) collectGarbage() {
	if w.job == nil {
		if w.submitter != nil && len(w.submitter.OwnerReferences) > 0 {
			w.submitter = nil
		}
		if w.service != nil && len(w.service.OwnerReferences) > 0 {
			w.service = nil
		}
		if w.cluster != nil && len(w.cluster.OwnerReferences) > 0 {
			w.cluster = nil
		}
	}
	sweep := func(pods []*corev1.Pod, orphan func(*corev1.Pod) bool) []*corev1.Pod {
		return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
			if pod.DeletionTimestamp == nil && len(pod.OwnerReferences) > 0 && orphan(pod) {
				pod.DeletionTimestamp = w.timestamp()
				return false
			}
			return pod.DeletionTimestamp != nil && !w.slowTermination && pod.Spec.NodeName != deadNode
		})
	}
	w.pods = sweep(w.pods, func(pod *corev1.Pod) bool {
		return w.cluster == nil || !metav1.IsControlledBy(pod, w.cluster)
	})
	w.submitterPods = sweep(w.submitterPods, func(pod *corev1.Pod) bool {
		owners := slices.DeleteFunc(slices.Clone(pod.OwnerReferences), func(owner metav1.OwnerReference) bool {
			return (w.submitter == nil || owner.UID != w.submitter.UID) && (w.job == nil || owner.UID != w.job.UID)
		})
		if len(owners) > 0 {
			pod.OwnerReferences = owners
		}
		return len(owners) == 0
	})
	if w.headPod() == nil {
		w.killRay()
	}
}

func (w *world) newPod(owner metav1.Object, template *corev1.PodTemplateSpec, labels map[string]string) *corev1.Pod {
	uid, template := w.uid(), template.DeepCopy()
	if labels[rayv1.LabelNodeType] != "" { // As the cluster controller of any operator does.
		template.Spec.Containers[0].Env = append(template.Spec.Containers[0].Env,
			corev1.EnvVar{Name: "RAY_CLOUD_INSTANCE_ID"})
	}
	if w.proxied {
		template.Spec.Containers = slices.Insert(template.Spec.Containers, 0,
			corev1.Container{Name: "proxy", Image: "proxy"})
	}
	return &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Name: "pod-" + string(uid), UID: uid, Labels: labels, Annotations: template.Annotations,
		CreationTimestamp: *w.timestamp(),
		OwnerReferences: []metav1.OwnerReference{
			{Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true), BlockOwnerDeletion: new(true)},
		},
	}}
}

func (w *world) startPod(pod *corev1.Pod) {
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, PodIP: fmt.Sprintf("10.0.%d.%d", w.serial/250, w.serial%250),
	}
	w.serial++
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name:  container.Name,
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *w.timestamp()}},
		})
	}
}

func setReady(pod *corev1.Pod, ready corev1.ConditionStatus) {
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
}

func (w *world) runClusterController() {
	cluster := w.cluster
	if cluster == nil {
		return
	}
	metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, rayv1.AnnotationDefaultToken,
		rayspec.DefaultTokenRecord(cluster, cluster.Name))
	labels := func(nodeType string) map[string]string {
		return map[string]string{rayv1.LabelCluster: cluster.Name, rayv1.LabelNodeType: nodeType}
	}
	provisioned := meta.IsStatusConditionTrue(cluster.Status.Conditions, rayv1.ConditionProvisioned)
	switch head := w.headPod(); {
	case head == nil && provisioned && cluster.Annotations[rayv1.AnnotationNoHeadRestart] != "":
	case head == nil:
		w.pods = append(w.pods, w.newPod(cluster, &cluster.Spec.HeadGroupSpec.Template, labels(rayv1.NodeTypeHead)))
	case head.DeletionTimestamp != nil:
	case head.Status.Phase == "":
		w.startPod(head)
	case len(head.Status.Conditions) == 0:
		w.startRay()
		setReady(head, corev1.ConditionTrue)
	case w.unreportedRestarts > 0:
		status := raypod.ContainerStatus(head, "ray")
		status.RestartCount, status.State.Running.StartedAt = status.RestartCount+w.unreportedRestarts, *w.timestamp()
		w.unreportedRestarts = 0
	}

	workers := int32(len(w.workers()))
	if wanted := rayspec.DesiredWorkers(&cluster.Spec); workers < wanted-w.pendingWorkers {
		worker := w.newPod(cluster, &cluster.Spec.WorkerGroupSpecs[0].Template, labels(rayv1.NodeTypeWorker))
		w.startPod(worker)
		w.pods = append(w.pods, worker)
	} else if head := w.headPod(); workers == wanted && head != nil && metav1.IsControlledBy(head, cluster) &&
		raypod.Ready(head) {
		cluster.Status.State = rayv1.ClusterStateReady
		cluster.Status.Conditions = []metav1.Condition{{Type: rayv1.ConditionProvisioned, Status: metav1.ConditionTrue}}
	}
	cluster.Status.ReadyWorkerReplicas = int32(len(w.workers()))
}

func (w *world) workers() []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(w.pods), raypod.IsHead)
}

func (w *world) loseHead() {
	w.pods = w.workers()
	w.unreportedRestarts = 0
	w.killRay()
}

func (w *world) runJobController() {
	job := w.submitter
	if job == nil || len(job.Status.Conditions) > 0 {
		return
	}
	if job.Status.StartTime == nil {
		job.Status.StartTime = w.timestamp()
	}
	job.Status.Active, job.Status.Failed, job.Status.Succeeded = 0, int32(len(raypod.OwnedBy(w.deletedPods, job.UID))),
		0
	for _, pod := range w.submitterPods {
		switch {
		case !metav1.IsControlledBy(pod, job):
		case pod.Status.Phase == corev1.PodSucceeded:
			job.Status.Succeeded++
		case pod.Status.Phase == corev1.PodFailed:
			job.Status.Failed++
		default:
			job.Status.Active++
		}
	}
	end := func(outcome batchv1.JobConditionType, reason string) {
		job.Status.Conditions = []batchv1.JobCondition{{Type: outcome, Status: corev1.ConditionTrue, Reason: reason}}
		w.submitterPods = slices.DeleteFunc(w.submitterPods, func(pod *corev1.Pod) bool {
			return !raypod.Finished(pod)
		})
	}
	switch {
	case job.Status.Succeeded > 0:
		end(batchv1.JobComplete, "")
	case job.Status.Failed > *job.Spec.BackoffLimit:
		end(batchv1.JobFailed, "BackoffLimitExceeded")
	case job.Spec.ActiveDeadlineSeconds != nil && w.now.Sub(job.Status.StartTime.Time) > time.Second:
		end(batchv1.JobFailed, "DeadlineExceeded")
	case job.Status.Active == 0 && job.Spec.Template.Spec.Containers[0].Image != w.inadmissible:
		w.submitterPods = append(w.submitterPods, w.newPod(job, &job.Spec.Template, job.Labels))
		job.Status.Active++
	}
}

// submitterContainers yields each running submitter, and its pod.
func (w *world) submitterContainers(yield func(*corev1.Pod, *corev1.ContainerStatus) bool) {
	for _, pod := range slices.Concat(w.pods, w.submitterPods) {
		for i := range pod.Status.ContainerStatuses {
			status := &pod.Status.ContainerStatuses[i]
			if status.Name != "ray" && status.Name != "proxy" && status.State.Running != nil && !yield(pod, status) {
				return
			}
		}
	}
}

func exit(pod *corev1.Pod, status *corev1.ContainerStatus, code int32) {
	status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code}}
	switch {
	case raypod.IsHead(pod):
		setReady(pod, corev1.ConditionFalse)
	case raypod.ContainerStatus(pod, "proxy") != nil:
	case code == 0:
		pod.Status.Phase = corev1.PodSucceeded
	default:
		pod.Status.Phase = corev1.PodFailed
	}
}

func (w *world) endSubmitters(code int32) {
	for pod, status := range w.submitterContainers {
		if !raypod.IsHead(pod) || len(pod.Status.Conditions) > 0 {
			exit(pod, status, code)
		}
	}
}

func (w *world) runSubmitters() {
	for _, pod := range w.submitterPods {
		container := pod.Spec.Containers[len(pod.Spec.Containers)-1]
		switch {
		case pod.Spec.ActiveDeadlineSeconds != nil && !raypod.Finished(pod) && !w.slowTermination &&
			pod.Spec.NodeName != deadNode:
			for i := range pod.Status.ContainerStatuses {
				if status := &pod.Status.ContainerStatuses[i]; status.State.Terminated == nil {
					status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 143}}
				}
			}
			pod.Status.Phase = corev1.PodFailed
		case len(pod.Spec.SchedulingGates) > 0 || w.unschedulable:
		case container.Image == w.unpullable && !raypod.Finished(pod):
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
				Name:  container.Name,
				State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}},
			}}
		case pod.Status.Phase == "" && pod.DeletionTimestamp == nil:
			w.startPod(pod)
		}
	}
	if w.session == "" || w.silent || w.submittersHang {
		return
	}
	for pod, status := range w.submitterContainers {
		submission, following := submissionOf(pod), slices.Contains(w.following, pod.UID)
		job, release, owner := w.jobs[submission.ID], pod.Annotations[rayv1.AnnotationRelease],
			submission.Metadata[ownerKey]
		switch {
		case job != nil && owner != "" && job.Metadata[ownerKey] != owner:
			exit(pod, status, 1)
		case job != nil && job.Status.Terminal():
			exit(pod, status, 0)
		case job != nil && following:
		case job != nil:
			w.following = append(w.following, pod.UID)
		case following:
			exit(pod, status, 1)
		case !manifest.AwaitsRelease(&pod.Spec) || release == w.session:
			w.accept(submission)
			w.following = append(w.following, pod.UID)
		case release != "":
			exit(pod, status, 1)
		}
	}
}

const ownerKey = "remora.ray.io/rayjob-uid"

func submissionOf(pod *corev1.Pod) (submission ray.Submission) {
	for _, env := range pod.Spec.Containers[len(pod.Spec.Containers)-1].Env {
		switch env.Name {
		case "RAY_JOB_SUBMISSION_ID":
			submission.ID = env.Value
		case "REMORA_ENTRYPOINT":
			submission.Entrypoint = env.Value
		case "REMORA_METADATA_JSON":
			_ = json.Unmarshal([]byte(env.Value), &submission.Metadata)
		}
	}
	return submission
}

// runUser submits in InteractiveMode.
func (w *world) runUser() {
	if w.job != nil && w.state() == rayv1.JobDeploymentStatusWaiting && w.job.Spec.JobID == "" && w.session != "" &&
		!w.userIdle {
		w.submit("by-hand")
		w.edit(func(spec *rayv1.RayJobSpec) { spec.JobID = "by-hand" })
	}
}

// exitOf returns how the submitter in a Job's pod has exited, or nil.
func exitOf(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	if status := raypod.RayStatus(pod); status != nil {
		return status.State.Terminated
	}
	return nil
}

func exitedCleanly(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && exitOf(pod) != nil && exitOf(pod).ExitCode == 0
}

func submitterRuns(pod *corev1.Pod) bool {
	status := raypod.RayStatus(pod)
	return status != nil && status.State.Running != nil && !raypod.Finished(pod)
}
