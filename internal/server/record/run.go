package record

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/server/store"
)

const (
	// maxRunEvents and maxAttempts bound a run's document. The newest are kept.
	maxRunEvents = 100
	maxAttempts  = history.MaxListed
	maxMessage   = 2 << 10

	headLost, causeNow = "a head was lost: ", "; since then: "
)

// run is what has been seen of one object. Its status forgets old attempts, so they are gathered here.
type run struct {
	seenAt     time.Time
	jobSecrets jobSecrets

	mu sync.Mutex
	history.Run
	object client.Object

	// The rest belongs to whoever saves it.
	tenant store.Tenant
	// secrets are those of its clusters, such as Ray's token, which its status may quote after they are gone.
	secrets redact.Secrets
	// resumed says that what an earlier server stored has been added.
	resumed bool
	// saved is a hash of the stored document, and announced the ended attempts that Ended was called for.
	saved     uint64
	announced int
}

func timeOf(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.UTC()
}

// seeJob takes a job's status, and the cluster that has the name in it, if any.
func (r *run) seeJob(job *rayv1.RayJob, cluster *rayv1.RayCluster, now time.Time) {
	status := &job.Status
	r.SubmittedBy = raystatus.Clip(job.Annotations[rayv1.AnnotationSubmittedBy], maxMessage)
	r.OutputFolder = raystatus.Clip(cmp.Or(job.Annotations[rayv1.AnnotationOutputs], r.OutputFolder), maxMessage)
	for _, ended := range status.Attempts {
		r.putAttempt(history.Attempt{
			Number: ended.Number, Cluster: ended.RayClusterName, Shared: job.Spec.SelectsCluster(), JobID: ended.JobID,
			Started: timeOf(ended.StartTime), Ended: timeOf(ended.EndTime), Result: history.Result(ended.Result()),
			Reason: ended.Reason, Message: ended.Message, ExitCode: ended.ExitCode, LogTail: ended.LogTail,
		})
	}
	r.Result, r.Cause, r.Ended = history.Running, status.Cause, time.Time{}
	switch state := status.JobDeploymentStatus; {
	case state.Finished():
		r.Result, r.Ended = history.Result(status.Result()), cmp.Or(timeOf(status.EndTime), now)
	case state == rayv1.JobDeploymentStatusSuspended:
		r.Result = history.Suspended
	case state == rayv1.JobDeploymentStatusValidationFailed:
		r.Result, r.Cause = history.Failed, cmp.Or(r.Cause, status.Message)
	}
	if current := status.CurrentAttempt(); current.EndTime == nil && status.RayClusterName != "" {
		attempt := history.Attempt{
			Number: current.Number, Cluster: status.RayClusterName, Shared: job.Spec.SelectsCluster(),
			JobID: status.JobID, Started: timeOf(status.StartTime), Result: history.Running,
		}
		if !r.Ended.IsZero() { // KubeRay finished it, and kept no record of attempts.
			attempt.Ended, attempt.Result, attempt.Reason = r.Ended, r.Result, status.Reason
			attempt.Message = raystatus.Clip(status.Message, maxMessage)
		}
		r.putAttempt(attempt)
	}
	if cluster != nil {
		r.linkCluster(cluster)
	}
}

// putAttempt adds or replaces an attempt, but keeps its link to a record.
func (r *run) putAttempt(attempt history.Attempt) {
	if known := r.Attempt(attempt.Number); known != nil {
		if known.Cluster == attempt.Cluster {
			attempt.Record = cmp.Or(attempt.Record, known.Record)
		}
		*known = attempt
		return
	}
	r.Attempts = append(r.Attempts, attempt)
	slices.SortFunc(r.Attempts, func(a, b history.Attempt) int { return cmp.Compare(a.Number, b.Number) })
	r.Attempts = r.Attempts[max(0, len(r.Attempts)-maxAttempts):]
}

// linkCluster ties a job's last attempt to its cluster, unless that is a later one of the same name.
func (r *run) linkCluster(cluster *rayv1.RayCluster) {
	if len(r.Attempts) == 0 {
		return
	}
	attempt, job := &r.Attempts[len(r.Attempts)-1], r.object.(*rayv1.RayJob)
	tooYoung := !attempt.Ended.IsZero() && cluster.CreationTimestamp.After(attempt.Ended)
	notInRayYet := attempt.Ended.IsZero() && job.Status.JobStatus == ""
	if attempt.Cluster == cluster.Name && !tooYoung && (attempt.Record == "" || notInRayYet) {
		attempt.Record = cluster.UID
	}
}

// seeClusters gives a service, or a cluster itself, an attempt for each cluster.
func (r *run) seeClusters(clusters ...*rayv1.RayCluster) {
	for _, cluster := range clusters {
		r.addCluster(history.Attempt{
			Cluster: cluster.Name, Record: cluster.UID,
			Started: cluster.CreationTimestamp.UTC(), Result: history.Running,
		})
	}
}

func (r *run) addCluster(attempt history.Attempt) {
	if slices.ContainsFunc(r.Attempts, func(known history.Attempt) bool { return known.Record == attempt.Record }) {
		return
	}
	if attempt.Number = 1; len(r.Attempts) > 0 {
		attempt.Number = r.Attempts[len(r.Attempts)-1].Number + 1
	}
	r.putAttempt(attempt)
}

// seeOwnCluster takes the state of a run that is a cluster.
func (r *run) seeOwnCluster(cluster *rayv1.RayCluster) {
	r.Result = history.Running
	if meta.IsStatusConditionTrue(cluster.Status.Conditions, rayv1.ConditionClusterSuspended) {
		r.Result = history.Suspended
	}
	r.setCause(r.headLoss(), cluster.Status.Cause)
}

// headLoss is the part of a cluster's cause that its status forgets once there is another head.
func (r *run) headLoss() string { return headLossIn(r.Cause) }

func headLossIn(cause string) string {
	if loss, _, _ := strings.Cut(cause, causeNow); strings.HasPrefix(loss, headLost) {
		return loss
	}
	return ""
}

func (r *run) setCause(headLoss, now string) {
	r.Cause = cmp.Or(headLoss, now)
	if headLoss != "" && now != "" {
		r.Cause += causeNow + now
	}
}

func (r *run) noteHeadLoss(loss string) { r.setCause(loss, r.object.(*rayv1.RayCluster).Status.Cause) }

func (r *run) endCluster(record types.UID, now time.Time) {
	for i := range r.Attempts {
		if attempt := &r.Attempts[i]; attempt.Record == record && attempt.Ended.IsZero() {
			attempt.Ended, attempt.Result = now.UTC(), history.Deleted
		}
	}
}

func (r *run) addEvent(event history.Event) {
	r.Events = slices.DeleteFunc(r.Events, func(known history.Event) bool { return known.UID == event.UID })
	r.Events = append(r.Events, event)
	slices.SortStableFunc(r.Events, func(a, b history.Event) int { return a.Time.Compare(b.Time) })
	r.Events = r.Events[max(0, len(r.Events)-maxRunEvents):]
}

// resume adds what an earlier server stored. Of that, what is no longer to be seen ended meanwhile.
func (r *run) resume(stored *history.Run) {
	seen, events := r.Attempts, r.Events
	r.Attempts, r.Events = stored.Closed(history.Unknown, time.Time{}).Attempts, stored.Events
	for _, attempt := range seen {
		i := slices.IndexFunc(r.Attempts, func(known history.Attempt) bool { return known.Record == attempt.Record })
		switch known := r.Attempt(attempt.Number); {
		case r.Kind == rayv1.KindRayJob && known != nil && known.Cluster == attempt.Cluster:
			attempt.Record = cmp.Or(known.Record, attempt.Record)
			r.putAttempt(attempt)
		case r.Kind == rayv1.KindRayJob:
			r.putAttempt(attempt)
		case i >= 0:
			attempt.Number = r.Attempts[i].Number
			r.putAttempt(attempt)
		default:
			r.addCluster(attempt)
		}
	}
	for _, event := range events {
		r.addEvent(event)
	}
	if r.Kind == rayv1.KindRayCluster {
		r.setCause(cmp.Or(r.headLoss(), headLossIn(stored.Cause)), r.object.(*rayv1.RayCluster).Status.Cause)
	}
}
