package history

import "time"

// Tasks sums up what Ray pushed during one attempt. Each try of a task counts as one.
type Tasks struct {
	Attempt int32 `json:"attempt"`
	// Notes say in sentences what is missing, such as everything on a Ray that pushes no events.
	Notes []string `json:"notes,omitempty"`
	Total Counts   `json:"total"`
	// Functions has those with the most tasks first.
	Functions []Function `json:"functions,omitempty"`
	// Failures are the earliest failed tasks: at most MaxListed, and a tenth of that for one function.
	Failures []Failure `json:"failures,omitempty"`
	Timeline Timeline  `json:"timeline,omitzero"`
	// Actors has at most MaxListed of ActorCount, the failed ones first.
	Actors     []Actor `json:"actors,omitempty"`
	ActorCount int     `json:"actorCount,omitempty"`
	// Nodes has at most MaxListed, the lost ones first.
	Nodes []Node `json:"nodes,omitempty"`
}

// Counts counts tasks by their end.
type Counts struct {
	Finished int `json:"finished"`
	Failed   int `json:"failed"`
	// CutOff had not ended when their job or cluster did.
	CutOff int `json:"cutOff"`
	// Unfinished still wait or run.
	Unfinished int `json:"unfinished"`
}

// Sum returns the number of all tasks.
func (c Counts) Sum() int { return c.Finished + c.Failed + c.CutOff + c.Unfinished }

// Function sums up the tasks of one function or method.
type Function struct {
	Name string `json:"name"`
	Counts
	// The times are those of the tasks that ran and ended.
	TotalSeconds float64 `json:"totalSeconds"`
	MeanSeconds  float64 `json:"meanSeconds"`
	MaxSeconds   float64 `json:"maxSeconds"`
}

// Failure is a failed task.
type Failure struct {
	Function string `json:"function"`
	Task     string `json:"task"`
	// Try counts from 0, as in Ray.
	Try  int32     `json:"try"`
	Time time.Time `json:"time,omitzero"`
	// Type is Ray's, such as TASK_EXECUTION_EXCEPTION or OUT_OF_MEMORY.
	Type      string `json:"type,omitempty"`
	Exception string `json:"exception,omitempty"`
}

// Timeline has the tasks over time, in up to 240 steps. Its lists are of one length.
type Timeline struct {
	Start       time.Time `json:"start"`
	StepSeconds float64   `json:"stepSeconds"`
	// Running is the mean number of tasks that ran during each step.
	Running []float64 `json:"running"`
	// Finished and Failed count the tasks that ended in each step.
	Finished []int `json:"finished"`
	Failed   []int `json:"failed"`
}

// StateCutOff is the state of an actor, a node or a submission that outlived its record.
const StateCutOff = "CUT_OFF"

// Actor is one of Ray's actors.
type Actor struct {
	ID    string `json:"id"`
	Class string `json:"class"`
	Name  string `json:"name,omitempty"`
	// State is Ray's last, such as ALIVE or DEAD, or StateCutOff.
	State    string `json:"state"`
	Restarts int    `json:"restarts,omitempty"`
	// Failed tells a crash from a planned death.
	Failed bool   `json:"failed,omitempty"`
	Cause  string `json:"cause,omitempty"`
}

// Node is one of Ray's nodes.
type Node struct {
	ID  string `json:"id"`
	Pod string `json:"pod,omitempty"`
	// State is as an Actor's.
	State string `json:"state"`
	Cause string `json:"cause,omitempty"`
}
