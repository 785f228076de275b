// Package ray is a client of Ray's dashboard and of the Serve proxy's health check.
// It knows nothing of Kubernetes, except how to tell the API server's errors from Ray's.
package ray

import (
	"encoding/json"
	"time"
)

// JobStatus is the status that Ray reports for a job.
type JobStatus string

// The statuses of a job. The last three never change again.
const (
	JobPending   JobStatus = "PENDING"
	JobRunning   JobStatus = "RUNNING"
	JobSucceeded JobStatus = "SUCCEEDED"
	JobFailed    JobStatus = "FAILED"
	JobStopped   JobStatus = "STOPPED"
)

// Terminal reports whether the job is over.
func (s JobStatus) Terminal() bool {
	return s == JobSucceeded || s == JobFailed || s == JobStopped
}

func (s JobStatus) known() bool { return s == JobPending || s == JobRunning || s.Terminal() }

// MetadataPrefix begins the keys that Remora adds to a submission's metadata.
const MetadataPrefix = "remora.ray.io/"

// Job is what Ray knows of a submitted job.
type Job struct {
	Status     JobStatus
	Message    string
	ErrorType  string
	Entrypoint string
	// Metadata holds those keys of the submission's metadata that begin with MetadataPrefix.
	Metadata map[string]string
	// DriverNode is the ID of the driver's node and DriverAgent the URL of its agent, once the job has started.
	DriverNode, DriverAgent string
	// StartTime is when the job was submitted. Either time is zero if Ray gave none.
	StartTime, EndTime time.Time
	// ExitCode is the driver's, once it has exited.
	ExitCode *int32
}

// Submission asks Ray to run a job. Ray refuses fields that it does not know,
// so the optional ones are left out when unset.
type Submission struct {
	ID         string             `json:"submission_id"`
	Entrypoint string             `json:"entrypoint"`
	RuntimeEnv json.RawMessage    `json:"runtime_env,omitempty"`
	Metadata   map[string]string  `json:"metadata,omitempty"`
	NumCPUs    float64            `json:"entrypoint_num_cpus,omitempty"`
	NumGPUs    float64            `json:"entrypoint_num_gpus,omitempty"`
	Memory     int64              `json:"entrypoint_memory,omitempty"`
	Resources  map[string]float64 `json:"entrypoint_resources,omitempty"`
}

// Version identifies a running Ray head.
type Version struct {
	Ray string `json:"ray_version"`
	// Session changes when the head restarts and loses its state. Old versions of Ray give none.
	Session string `json:"session_name"`
}

// The statuses of a Serve application.
const (
	AppNotStarted   = "NOT_STARTED"
	AppDeploying    = "DEPLOYING"
	AppRunning      = "RUNNING"
	AppUnhealthy    = "UNHEALTHY"
	AppDeployFailed = "DEPLOY_FAILED"
	AppDeleting     = "DELETING"
)

// ServeStatus describes the applications that were deployed from a config.
type ServeStatus struct {
	Applications map[string]Application
	// TargetCapacity is a percentage; nil means full size.
	TargetCapacity *float64
}

// AllRunning reports whether there are applications, and all of them run.
func (s ServeStatus) AllRunning() bool {
	for _, application := range s.Applications {
		if application.Status != AppRunning {
			return false
		}
	}
	return len(s.Applications) > 0
}

// Application is the state of one Serve application.
type Application struct {
	Status, Message string
	// Config is the application's entry in the deployed config. It may hold secrets.
	Config      json.RawMessage
	Deployments map[string]Deployment
}

// Deployment is the state of one deployment of an application.
type Deployment struct {
	Status, Message                 string
	TargetReplicas, RunningReplicas int
	StartingReplicas                int
	// InitializingReplicas are the starting replicas that have a process, and so wait for no capacity.
	InitializingReplicas int
	// Trigger is Ray's word for what led to the status.
	Trigger string
}
