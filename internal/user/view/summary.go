package view

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/kuberay"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/shared/quarantine"
)

// Health sorts the states of all kinds into a few, such as for a colour or a filter.
type Health string

// The values of Health.
const (
	Healthy Health = "healthy"
	// Busy is on its way, and waiting will probably do.
	Busy Health = "busy"
	// Stuck needs someone's help.
	Stuck  Health = "stuck"
	Failed Health = "failed"
	Done   Health = "done"
	Paused Health = "paused"
)

// Ended reports whether an object has its result.
func (h Health) Ended() bool { return h == Done || h == Failed }

// HealthOf sorts the result of a job or an attempt that has ended.
func HealthOf(result rayv1.JobResult) Health {
	switch result {
	case rayv1.ResultFailed:
		return Failed
	case rayv1.ResultSuspended:
		return Paused
	default:
		return Done
	}
}

// StateNew is the state of an object that no operator has written to.
const StateNew = "New"

const (
	stateUnreadable = "Unreadable"
	stateQueued     = "Queued"
	stateStarting   = "Starting"
	statePending    = "Pending"
)

// Summary is an object in one line.
type Summary struct {
	Ref
	UID     types.UID
	Created time.Time
	// State is one word, such as Starting, Running or Suspended.
	State  string
	Health Health
	// Cause is status.cause, which may be cut short. CauseOf has the whole text.
	Cause string
	// Resources is what its pods ask for now. A job or service repeats the figures of the clusters
	// that it made, so a total is taken over clusters alone.
	Resources manifest.Totals
	// Owner is the Ray object that made this one, or nil.
	Owner *Ref
	// Clusters names a job's cluster, or a service's active and then its pending one.
	Clusters []string
	// Pool names the pool that a job uses, or that made a cluster.
	Pool string
}

// Summarize describes an object of any of the kinds.
func Summarize(object client.Object) Summary {
	s := Summary{
		Ref:     RefOf(object),
		UID:     object.GetUID(),
		Created: object.GetCreationTimestamp().Time,
		Owner:   OwnerOf(object),
	}
	switch object := object.(type) {
	case *rayv1.RayCluster:
		s.describeCluster(object)
	case *rayv1.RayJob:
		s.describeJob(object)
	case *rayv1.RayService:
		s.describeService(object)
	case *rayv1.RayCronJob:
		s.describeCronJob(object)
	case *v1alpha1.RayClusterPool:
		s.describePool(object)
	}
	switch problem := quarantine.Problem(object); {
	case problem != "":
		s.State, s.Health, s.Cause = stateUnreadable, Stuck, problem
	case object.GetDeletionTimestamp() != nil:
		s.State, s.Health = "Deleting", Busy
	case s.Health != Failed && HasCondition(object, rayv1.ConditionStalled):
		s.Health = Stuck
	}
	return s
}

func (s *Summary) set(state string, health Health) { s.State, s.Health = state, health }

func (s *Summary) addResources(cluster *rayv1.RayClusterStatus) {
	s.Resources.CPU.Add(cluster.DesiredCPU)
	s.Resources.Memory.Add(cluster.DesiredMemory)
	s.Resources.GPU.Add(cluster.DesiredGPU)
	s.Resources.TPU.Add(cluster.DesiredTPU)
}

func (s *Summary) describeCluster(cluster *rayv1.RayCluster) {
	status := &cluster.Status
	s.Pool = pool.Of(cluster)
	if HasCondition(cluster, rayv1.ConditionClusterSuspended) {
		s.set("Suspended", Paused)
		return
	}
	s.Cause = cmp.Or(status.Cause, status.Reason)
	s.addResources(status)
	switch {
	case HasCondition(cluster, rayv1.ConditionClusterSuspending):
		s.set("Suspending", Busy)
	case HasCondition(cluster, rayv1.ConditionReady),
		!kuberay.WrittenByRemora(status.Conditions) && status.State == rayv1.ClusterStateReady:
		s.set("Ready", Healthy)
	case HasCondition(cluster, rayv1.ConditionProvisioned):
		s.set("NotReady", Busy)
	case len(status.Conditions) == 0:
		s.set(StateNew, Busy)
	default:
		s.set(stateStarting, Busy)
	}
}

func (s *Summary) describeJob(job *rayv1.RayJob) {
	status := &job.Status
	state := status.JobDeploymentStatus
	s.Cause, s.Pool = raystatus.Headline(status.Cause), job.Spec.Pool()
	if status.RayClusterName != "" {
		s.Clusters = []string{status.RayClusterName}
	}
	if !state.Finished() && !job.Spec.SelectsCluster() {
		s.addResources(&status.RayClusterStatus)
	}
	switch {
	case pool.Waiting(job), state == rayv1.JobDeploymentStatusNew && waitsForSweep(job):
		s.set(stateQueued, Busy)
	case state == rayv1.JobDeploymentStatusNew:
		s.set(StateNew, Busy)
	case state == rayv1.JobDeploymentStatusInitializing:
		s.set(stateStarting, Busy)
	case state == rayv1.JobDeploymentStatusRunning && status.JobStatus == rayv1.JobStatusRunning:
		s.set("Running", Healthy)
	case state == rayv1.JobDeploymentStatusRunning && status.JobStatus.Terminal():
		s.set("Finishing", Busy)
	case state == rayv1.JobDeploymentStatusRunning:
		s.set(statePending, Busy)
	case state.Finished():
		s.set(string(status.Result()), HealthOf(status.Result()))
	case state == rayv1.JobDeploymentStatusValidationFailed:
		s.set("Invalid", Stuck)
	case state == rayv1.JobDeploymentStatusSuspended && QueueOf(job) != "":
		s.set(stateQueued, Busy)
		s.Cause = cmp.Or(s.Cause, "waiting for Kueue to admit it from the queue "+QueueOf(job))
	case state == rayv1.JobDeploymentStatusSuspended:
		s.set("Suspended", Paused)
	default:
		s.set(string(state), Busy)
	}
}

func waitsForSweep(job *rayv1.RayJob) bool {
	ready := meta.FindStatusCondition(job.Status.Conditions, rayv1.ConditionReady)
	return ready != nil && ready.Reason == rayv1.ReasonWaitingForSweep
}

func (s *Summary) describeService(service *rayv1.RayService) {
	status := &service.Status
	if HasCondition(service, rayv1.ConditionServiceSuspended) {
		s.set("Suspended", Paused)
		return
	}
	s.Cause = status.Cause
	for _, member := range []*rayv1.RayServiceStatus{&status.ActiveServiceStatus, &status.PendingServiceStatus} {
		if member.RayClusterName != "" && !slices.Contains(s.Clusters, member.RayClusterName) {
			s.Clusters = append(s.Clusters, member.RayClusterName)
			s.addResources(&member.RayClusterStatus)
		}
	}
	switch ready := meta.FindStatusCondition(status.Conditions, rayv1.ConditionReady); {
	case HasCondition(service, rayv1.ConditionServiceSuspending):
		s.set("Suspending", Busy)
	case HasCondition(service, rayv1.ConditionRollbackInProgress):
		s.set("RollingBack", Busy)
	case HasCondition(service, rayv1.ConditionUpgradeInProgress) && UpgradePaused(service):
		s.set("UpgradePaused", Paused)
	case HasCondition(service, rayv1.ConditionUpgradeInProgress):
		s.set("Upgrading", Busy)
	case ready == nil:
		s.set(StateNew, Busy)
	case ready.Status == metav1.ConditionTrue:
		s.set("Running", Healthy)
	case ready.Reason == rayv1.ReasonServiceInitializing:
		s.set(stateStarting, Busy)
	default:
		s.set("NotReady", Busy)
	}
}

func (s *Summary) describeCronJob(cronJob *rayv1.RayCronJob) {
	s.Cause = cronJob.Status.Cause
	switch {
	case cronJob.Spec.Suspend:
		s.set("Suspended", Paused)
	case len(cronJob.Status.Conditions) == 0:
		s.set(StateNew, Busy)
	case HasCondition(cronJob, rayv1.ConditionStalled):
		s.set("Stalled", Stuck)
	case len(cronJob.Status.Active) > 0:
		s.set("Active", Healthy)
	default:
		s.set("Scheduled", Healthy)
	}
}

// QueueOf names the Kueue queue that decides when an object runs, if there is one.
func QueueOf(object client.Object) string { return object.GetLabels()[rayv1.LabelKueueQueue] }

// UpgradePaused reports whether a service's spec holds its upgrades.
func UpgradePaused(service *rayv1.RayService) bool {
	return service.Spec.UpgradeStrategy != nil && service.Spec.UpgradeStrategy.Paused
}
