package integration

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora-ray/remora/test/harness"
)

// CreateJobPod waits for a Job and creates a pod for it, as the Job controller does.
func (e *Env) CreateJobPod(name string) *corev1.Pod {
	e.T.Helper()
	pod := podOf(harness.AwaitExists[batchv1.Job](e.Namespace, name))
	e.Must(e.Client.Create(e.T.Context(), pod))
	return pod
}

// CompleteJob waits for a Job and reports it complete.
func (e *Env) CompleteJob(name string) {
	e.T.Helper()
	harness.AwaitExists[batchv1.Job](e.Namespace, name)
	harness.EditStatus(e.Namespace, name, setComplete)
}

// FailJob waits for a Job and reports it failed, for a reason such as "BackoffLimitExceeded".
func (e *Env) FailJob(name, reason string) {
	e.T.Helper()
	harness.AwaitExists[batchv1.Job](e.Namespace, name)
	harness.EditStatus(e.Namespace, name, func(job *batchv1.Job) { setFailed(job, reason) })
}

func podOf(job *batchv1.Job) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: job.Spec.Template.ObjectMeta, Spec: job.Spec.Template.Spec}
	pod.Name, pod.GenerateName = "", job.Name+"-"
	pod.OwnerReferences = []metav1.OwnerReference{
		*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job")),
	}
	return pod
}

func setComplete(job *batchv1.Job) {
	job.Status.Succeeded, job.Status.CompletionTime = 1, new(metav1.Now())
	setEnded(job, batchv1.JobReasonCompletionsReached, batchv1.JobSuccessCriteriaMet, batchv1.JobComplete)
}

func setFailed(job *batchv1.Job, reason string) {
	job.Status.Failed++
	setEnded(job, reason, batchv1.JobFailureTarget, batchv1.JobFailed)
}

func setEnded(job *batchv1.Job, reason string, conditions ...batchv1.JobConditionType) {
	job.Status.StartTime, job.Status.Active = &job.CreationTimestamp, 0
	for _, kind := range conditions {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{
			Type: kind, Status: corev1.ConditionTrue, Reason: reason, LastTransitionTime: metav1.Now(),
		})
	}
}
