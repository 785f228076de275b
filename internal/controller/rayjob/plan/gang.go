package plan

import (
	"cmp"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/gang"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/validate"
)

// addGang adds the job's part of its gang to a step: the submitter, and any group that outlives one
// attempt's cluster. It comes last, as it amends what the step creates.
func (in *inputs) addGang(s step) step {
	scheduler := in.settings.Scheduler
	if scheduler == nil || in.Unreadable != "" {
		return s
	}
	newCluster, newSubmitter := created[*rayv1.RayCluster](s.writes), created[*batchv1.Job](s.writes)
	members := in.gang(newCluster)
	if members == nil {
		return s
	}
	planned := scheduler.Plan(members, in.GangObjects)

	if cause := planned.Blocker; cause != nil {
		blocker := &raystatus.Blocker{Reason: cause.Reason, Message: cause.Message, Stalled: !rayEverHadJob(in.draft)}
		s = combine(s, step{blocker: blocker, wakeAt: in.now.Add(recheckInterval)})
		s.writes = slices.DeleteFunc(s.writes, writeOf(newCluster))
	}
	if newSubmitter != nil {
		template := &newSubmitter.Spec.Template
		scheduler.Marks(members, gang.SubmitterTask).Apply(&template.ObjectMeta, &template.Spec)
	}
	if newCluster == nil {
		return combine(s, writeStep(planned.Writes...)) // Last, so that their failure holds up nothing else.
	}
	for key, value := range planned.ClusterAnnotations {
		metav1.SetMetaDataAnnotation(&newCluster.ObjectMeta, key, value)
	}
	return combine(writeStep(planned.Writes...), s)
}

// gang returns the pods that the job wants now, or nil to leave its group as it is. cluster is the
// one that is about to be created, or nil.
func (in *inputs) gang(cluster *rayv1.RayCluster) (members *gang.Gang) {
	own := in.ownCluster
	if own != nil && pool.Of(own) != "" {
		own = nil // It has a group of its own, from before the claim.
	}
	if own != nil && own.DeletionTimestamp == nil && !ptr.Deref(own.Spec.Suspend, false) {
		cluster = cmp.Or(cluster, own)
	}
	state := in.stored.JobDeploymentStatus
	submits := state == rayv1.JobDeploymentStatusInitializing || state == rayv1.JobDeploymentStatusRunning

	switch foreignCluster := in.Cluster != own; {
	case cluster != nil && len(validate.Cluster(cluster, in.settings.Limits)) > 0:
		return nil
	case cluster != nil:
		members = gang.Of(in.job, cluster, in.trackedPods, in.settings.Manifest)
	case foreignCluster && submits:
		members, cluster = gang.Empty(in.job), in.Cluster
	case in.submitterPodsLeft(), !foreignCluster && slices.ContainsFunc(in.trackedPods, unfinished):
		return nil // The quota is in use until the last pod has gone.
	default:
		return gang.Empty(in.job)
	}
	if pod := in.submitterPodSpec(cluster); pod != nil && (!state.Finished() || in.submitterPodsLeft()) {
		members.AddSubmitter(pod)
	}
	return members
}

// submitterPodSpec returns the pod of the submitter Job as it is or will be, or nil if there is none.
func (in *inputs) submitterPodSpec(cluster *rayv1.RayCluster) *corev1.PodSpec {
	if in.ownSubmitter != nil && in.ownSubmitter.DeletionTimestamp == nil {
		return &in.ownSubmitter.Spec.Template.Spec
	}
	if !in.mode.submitterInJob || in.specBlocker != nil {
		return nil
	}
	batchJob, err := manifest.SubmitterJob(in.job, cluster, in.submitterOptions(&cluster.Spec))
	if err != nil {
		return nil
	}
	return &batchJob.Spec.Template.Spec
}

// schedulerWarnings tells of a submitter whose own choice of scheduler will be replaced.
func (in *inputs) schedulerWarnings() (events []change.Event) {
	scheduler, template := in.settings.Scheduler, in.job.Spec.SubmitterPodTemplate
	if scheduler == nil || template == nil || !UsesSubmitterJob(in.job) {
		return nil
	}
	members := gang.Empty(in.job)
	members.AddSubmitter(&template.Spec)
	for _, warning := range members.Overruled(scheduler) {
		events = append(events, change.Warning("Validate", "SchedulerReplaced", "%s", warning))
	}
	return events
}
