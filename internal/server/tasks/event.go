// Package tasks turns the events that Ray pushes into short lines of a record, and those into summaries
// and traces. Events come in any order, spread over nodes, and some twice, so a line is a fragment that
// readers merge with the others about the same thing.
package tasks

import (
	"cmp"
	"strings"
	"time"
)

// Transitions are decoded into arrays, which drop any more. Ray sends a few, but a megabyte has room for 300,000.
const maxTaskStates, maxStates = 16, 32

// Event is what is read of one of Ray's events. One of its payloads is set.
type Event struct {
	Session string `json:"sessionName"`

	Task          *taskDefinition `json:"taskDefinitionEvent"`
	ActorTask     *taskDefinition `json:"actorTaskDefinitionEvent"`
	TaskLifecycle *struct {
		taskIdentity
		Transitions [maxTaskStates]taskTransition `json:"stateTransitions"`
		Node        []byte                        `json:"nodeId"`
		PID         int32                         `json:"workerPid"`
		Error       struct {
			Type    string `json:"errorType"`
			Message string `json:"errorMessage"`
		} `json:"rayErrorInfo"`
	} `json:"taskLifecycleEvent"`

	Actor *struct {
		ID    []byte `json:"actorId"`
		Class string `json:"className"`
		Name  string `json:"name"`
	} `json:"actorDefinitionEvent"`
	ActorLifecycle *struct {
		ID          []byte                `json:"actorId"`
		Transitions [maxStates]transition `json:"stateTransitions"`
	} `json:"actorLifecycleEvent"`

	Job *struct {
		ID     []byte `json:"jobId"`
		Config struct {
			Metadata struct {
				Submission string `json:"job_submission_id"`
			} `json:"metadata"`
		} `json:"config"`
	} `json:"driverJobDefinitionEvent"`
	JobLifecycle *struct {
		ID          []byte                `json:"jobId"`
		Transitions [maxStates]transition `json:"stateTransitions"`
	} `json:"driverJobLifecycleEvent"`

	Node *struct {
		ID       []byte `json:"nodeId"`
		Hostname string `json:"hostname"`
		Instance string `json:"instanceId"`
	} `json:"nodeDefinitionEvent"`
	NodeLifecycle *struct {
		ID          []byte                `json:"nodeId"`
		Transitions [maxStates]transition `json:"stateTransitions"`
	} `json:"nodeLifecycleEvent"`
}

type taskIdentity struct {
	ID  []byte `json:"taskId"`
	Try int32  `json:"taskAttempt"`
	Job []byte `json:"jobId"`
}

type taskDefinition struct {
	taskIdentity
	TaskName      string   `json:"taskName"`
	ActorTaskName string   `json:"actorTaskName"`
	TaskFunc      function `json:"taskFunc"`
	ActorFunc     function `json:"actorFunc"`
}

type function struct {
	Python struct {
		Module   string `json:"moduleName"`
		Class    string `json:"className"`
		Function string `json:"functionName"`
	} `json:"pythonFunctionDescriptor"`
}

// name prefers the function's to the task's, which a program may make different for each task.
func (d *taskDefinition) name() string {
	python := cmp.Or(d.TaskFunc, d.ActorFunc).Python
	if python.Function == "" || strings.HasPrefix(python.Module, "ray.") { // Ray's libraries name their tasks.
		return cmp.Or(d.TaskName, d.ActorTaskName, python.Function)
	}
	return strings.TrimPrefix(python.Class+"."+python.Function, ".")
}

// supervises reports whether the task belongs to the actor by which Ray runs a submitted job.
func (d *taskDefinition) supervises() bool {
	return strings.HasPrefix(cmp.Or(d.TaskFunc, d.ActorFunc).Python.Module, "ray.dashboard.")
}

type taskTransition struct {
	State string    `json:"state"`
	Time  time.Time `json:"timestamp"`
}

type transition struct {
	taskTransition
	// DeathCause has one key, which is the kind of death.
	DeathCause map[string]actorDeath `json:"deathCause"`
	DeathInfo  struct {
		Reason  string `json:"reason"`
		Message string `json:"reasonMessage"`
	} `json:"deathInfo"`
}

// maxTime is in the year 2255. A later one may not fit a number of JavaScript, or be written as JSON at all.
const maxTime = 1 << 53

// micros is never 0, which stands for no time.
func (t *taskTransition) micros() int64 { return min(max(1, t.Time.UnixMicro()), maxTime) }

type actorDeath struct {
	Reason    string `json:"reason"`
	Message   string `json:"errorMessage"`
	Exception string `json:"formattedExceptionString"`
}

// planned tells an actor that was let go, killed on purpose, or ended with its job.
func (d actorDeath) planned() bool {
	switch d.Reason {
	case "OUT_OF_SCOPE", "REF_DELETED", "RAY_KILL":
		return true
	}
	return strings.Contains(d.Message, "INTENDED_USER_EXIT") || strings.Contains(d.Message, "INTENDED_SYSTEM_EXIT")
}
