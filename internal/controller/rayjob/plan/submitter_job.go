package plan

import (
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// prepareSubmitter starts a submitter that can wait, so that its start overlaps Ray's. Before the
// head has an address, the token may be missing and DNS would remember that the name is.
func (p *planner) prepareSubmitter() {
	head := p.head()
	addressed := head != nil && head.Status.PodIP != "" && !rayspec.AuthPending(p.Cluster)
	if p.mode() == rayv1.K8sJobMode && !manifest.HasOwnSubmitter(&p.job.Spec) && addressed {
		p.provideSubmitter()
		p.explainMissingPod()
	}
}

// earlySubmitterSpent reports whether the Job, while it only waited, ran out of pods or was outdated.
func (p *planner) earlySubmitterSpent() bool {
	job, state := p.submitterJob(), p.submitter()
	return job != nil && state.ours && (state.failure != "" || manifest.SubmitterOutdated(job, p.job))
}

func (p *planner) driveSubmitterJob(headLives, maySubmit bool) {
	job := p.submitterJob()
	if job != nil && p.invalid == nil && p.submissionOpen() && manifest.SubmitterOutdated(job, p.job) {
		p.deleteSubmitter()
		return
	}
	// A command of the user's submits as soon as it starts, and may do more than that.
	if job != nil || maySubmit || !manifest.HasOwnSubmitter(&p.job.Spec) {
		p.provideSubmitter()
	}
	if job == nil || job.DeletionTimestamp != nil {
		return
	}
	pods := p.submitterPods(job)
	if pod, exit := p.exitBesideProxy(pods); pod != nil && p.worthAnotherPod(job, exit) {
		p.stopPod(job, pod)
	}
	if headLives || p.shown() {
		p.openGates()
	}
	if p.shown() {
		p.forbidUngatedRetries(job)
		return
	}
	for _, pod := range pods {
		if cause, found := raypod.Pod(pod); found && !raypod.Finished(pod) && !manifest.Gated(&pod.Spec) {
			p.hinder(hindrance{cause.Reason, "submitter pod " + pod.Name + ": " + cause.String(), cause.Stalled || p.reached(cause.StallsAt)})
		}
		if maySubmit && manifest.AwaitsRelease(&job.Spec.Template.Spec) {
			p.release(pod)
		}
	}
	p.explainMissingPod()
}

// provideSubmitter creates the submitter Job, and replaces one that cannot run the small image.
func (p *planner) provideSubmitter() {
	job := p.submitterJob()
	switch {
	case p.invalid != nil:
	case p.Submitter == nil:
		p.create(manifest.SubmitterJob(p.job, p.Cluster, p.submitterOptions(&p.Cluster.Spec)))
	case job == nil:
		p.hinder(stuck("SubmitterNameTaken", "%v", &dependent.CollisionError{Holder: p.Submitter}))
		p.reached(p.now.Add(admissionPatience)) // No watch shows a stranger's Job go.
	case job.DeletionTimestamp != nil || !manifest.UsesSmallImage(job):
	case p.fellBack():
		p.deleteSubmitter()
	default:
		if trouble := p.smallImageTrouble(job); trouble != "" {
			p.conditions().Set(rayv1.ConditionSubmitterFallback, true, "ImageUnavailable", trouble+"; using the Ray image")
		}
	}
}

func (p *planner) smallImageTrouble(job *batchv1.Job) string {
	image := raypod.MainContainer(&corev1.Pod{ObjectMeta: job.Spec.Template.ObjectMeta, Spec: job.Spec.Template.Spec}).Image
	cannotPull := func(pod *corev1.Pod) bool { return raypod.CannotPull(pod, raypod.MainContainer(pod).Name) }
	// The Ray image's submitter asks for more, so it would be refused too.
	tooLarge := strings.Contains(p.PodRefusal, "exceeded quota") || strings.Contains(p.PodRefusal, "maximum ")
	neverHadPod := LacksPod(job, p.SubmitterPods) && job.Status.Failed == 0
	switch {
	case slices.ContainsFunc(p.submitterPods(job), cannotPull):
		return "the submitter cannot pull " + image
	case neverHadPod && !tooLarge && p.reached(job.Status.StartTime.Add(admissionPatience)):
		return "no pod with the image " + image + " was admitted"
	}
	return ""
}

// LacksPod reports whether the Job controller has seen a Job that needs a pod, and has made none.
func LacksPod(job *batchv1.Job, pods []*corev1.Pod) bool {
	status := &job.Status
	return job.DeletionTimestamp == nil && status.StartTime != nil && status.Active+status.Succeeded == 0 &&
		len(status.Conditions) == 0 && !slices.ContainsFunc(raypod.OwnedBy(pods, job.UID), func(pod *corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodFailed
	})
}

// explainMissingPod names what refuses the submitter's pod, such as a quota or a LimitRange.
func (p *planner) explainMissingPod() {
	job := p.submitterJob()
	if job == nil || !LacksPod(job, p.SubmitterPods) {
		return
	}
	// No watch covers the Job's events, so they are read again, ever less often.
	p.reached(p.now.Add(min(max(p.now.Sub(job.Status.StartTime.Time), time.Second), admissionPatience)))
	lasts := p.reached(job.Status.StartTime.Add(admissionPatience))
	switch {
	case p.PodRefusal != "" && !p.hindrance.stuck:
		p.hindrance = hindrance{"SubmitterHasNoPod", "the submitter's pod is refused: " + p.PodRefusal, lasts}
	case lasts && job.Status.Failed == 0:
		p.hinder(stuck("SubmitterHasNoPod", "Job %s cannot create its pod; see its events", job.Name))
	}
}

func (p *planner) fellBack() bool {
	return raystatus.Conditions{List: &p.job.Status.Conditions}.Holds(rayv1.ConditionSubmitterFallback)
}
