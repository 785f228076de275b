// Package history has the values that remora-server stores and serves, and the addresses at which the
// operator, Ray and the plugin reach it. docs/reference/history-format.md describes the stored ones.
package history

import (
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// Result is how a run or an attempt ended, or that it has not.
type Result string

// The results. The first four are a job's own.
const (
	Succeeded = Result(rayv1.ResultSucceeded)
	Failed    = Result(rayv1.ResultFailed)
	Stopped   = Result(rayv1.ResultStopped)
	Suspended = Result(rayv1.ResultSuspended)
	// Running covers all that has not ended, also what still waits to start.
	Running Result = "Running"
	// Deleted is the end of a cluster or a service, and of a job that was deleted before its result.
	Deleted Result = "Deleted"
	// Unknown is an end that the server did not see.
	Unknown Result = "Unknown"
)

// Results lists them all.
var Results = []Result{Running, Succeeded, Failed, Stopped, Suspended, Deleted, Unknown}

// Run is the life of one RayJob, one RayService, or one RayCluster that neither of those owns.
type Run struct {
	// ID is the object's UID, so a name that is used again makes another run.
	ID        types.UID         `json:"id"`
	Kind      string            `json:"kind"`
	Namespace string            `json:"namespace"`
	Name      string            `json:"name"`
	Labels    map[string]string `json:"labels,omitempty"`
	// SubmittedBy and OutputFolder are a RayJob's AnnotationSubmittedBy and AnnotationOutputs.
	SubmittedBy  string `json:"submittedBy,omitempty"`
	OutputFolder string `json:"outputFolder,omitempty"`

	Created time.Time `json:"created"`
	Ended   time.Time `json:"ended,omitzero"`
	Result  Result    `json:"result"`
	// Cause says in a line why it failed, or what it waits for.
	Cause string `json:"cause,omitempty"`
	// Gone says that the object no longer exists.
	Gone bool `json:"gone,omitempty"`
	// Imported says that it comes from KubeRay's archive, which has no spec and no Kubernetes events.
	Imported bool `json:"imported,omitempty"`

	// Attempts are a job's attempts or a service's clusters, oldest first. A cluster has one.
	Attempts []Attempt `json:"attempts,omitempty"`
	// Spec is the object's last spec, with secrets masked. A list of runs leaves it out.
	Spec json.RawMessage `json:"spec,omitempty"`
	// Annotations are a RayJob's, with secrets masked. A list of runs leaves them out.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Events are the last of Kubernetes' events about the object itself. A list of runs leaves them out.
	Events []Event `json:"events,omitempty"`
}

// Attempt is the part of a run that one cluster served.
type Attempt struct {
	// Number counts from 1, as in a RayJob's status.
	Number  int32  `json:"number"`
	Cluster string `json:"cluster,omitempty"`
	// Record is the cluster's UID, under which its logs and tasks are stored. It is empty if the server
	// never saw the cluster.
	Record types.UID `json:"record,omitempty"`
	// Shared says that the cluster is not the job's own. Only the job's log and tasks are then the attempt's.
	Shared bool `json:"shared,omitempty"`
	// JobID is Ray's submission ID.
	JobID string `json:"jobId,omitempty"`

	Started  time.Time `json:"started,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	Result   Result    `json:"result"`
	Reason   string    `json:"reason,omitempty"`
	Message  string    `json:"message,omitempty"`
	ExitCode *int32    `json:"exitCode,omitempty"`
	// LogTail is the one in the RayJob's status. A list of runs leaves it and Message out.
	LogTail string `json:"logTail,omitempty"`
}

// Attempt returns the attempt with a number, or nil.
func (r *Run) Attempt(number int32) *Attempt {
	for i := range r.Attempts {
		if r.Attempts[i].Number == number {
			return &r.Attempts[i]
		}
	}
	return nil
}

// Event is one of Kubernetes' events.
type Event struct {
	UID  types.UID `json:"uid"`
	Time time.Time `json:"time"`
	// Object is as in Pod/train-head.
	Object  string `json:"object"`
	Warning bool   `json:"warning,omitempty"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Count   int32  `json:"count,omitempty"`
}

// Pod is one start of Ray in a pod, or a pod in which it never started.
type Pod struct {
	// Folder is unique within a cluster, and begins the path of each of its log files.
	Folder string `json:"folder"`
	Name   string `json:"name"`
	Group  string `json:"group,omitempty"`
	Head   bool   `json:"head,omitempty"`
	// Host is the Kubernetes node.
	Host    string    `json:"host,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Cause says why it ended, as in "OOMKilled (exit code 137)". It is empty for a planned end.
	Cause string `json:"cause,omitempty"`
	// Flushed says that all its logs were read just before its end.
	Flushed bool `json:"flushed,omitempty"`
	// Unread says why its logs cannot be read, while that lasts.
	Unread string `json:"unread,omitempty"`
}

// Submission is a job that was sent to Ray's Jobs API, by a RayJob or by anyone else.
type Submission struct {
	ID string `json:"id"`
	// Log is the path of its driver's log.
	Log        string    `json:"log"`
	Entrypoint string    `json:"entrypoint,omitempty"`
	Status     string    `json:"status,omitempty"`
	Message    string    `json:"message,omitempty"`
	ExitCode   *int32    `json:"exitCode,omitempty"`
	Started    time.Time `json:"started,omitzero"`
	Ended      time.Time `json:"ended,omitzero"`
}

// Detail is a run with what was seen of its clusters.
type Detail struct {
	Run
	Clusters []ClusterDetail `json:"clusters,omitempty"`
}

// ClusterDetail is what was seen of the cluster of one attempt. Each list keeps its last MaxListed
// entries. Events are left out for a reader who may not list events, and Submissions for one who may not
// read pods' logs.
type ClusterDetail struct {
	Attempt     int32        `json:"attempt"`
	Pods        []Pod        `json:"pods,omitempty"`
	Events      []Event      `json:"events,omitempty"`
	Submissions []Submission `json:"submissions,omitempty"`
}

// MaxListed bounds the lists of a reply.
const MaxListed = 1000

// Closed returns the run as it is once its object is gone. What had not ended gets this result and time.
func (r *Run) Closed(result Result, at time.Time) Run {
	closed := *r
	closed.Gone, closed.Attempts = true, slices.Clone(r.Attempts)
	if r.Ended.IsZero() {
		if closed.Ended = at; r.Result != Failed { // An invalid job has failed, and never ended.
			closed.Result = result
		}
	}
	for i := range closed.Attempts {
		if attempt := &closed.Attempts[i]; attempt.Result == Running {
			attempt.Result, attempt.Ended = result, at
		}
	}
	return closed
}
