package tasks

import "cmp"

// The streams. A job is named SESSION/ID, as a cluster's next head counts its jobs from 1 again.
const (
	taskStreams  = "tasks/"  // and a job
	actorStreams = "actors/" // and a job
	jobStream    = "jobs"
	nodeStream   = "nodes"
	// lossStream has only gaps, one for each batch of events that was dropped.
	lossStream = "losses"
)

// All times are microseconds since 1970, and all IDs are hex.

type taskLine struct {
	// ID and Try come first, so that a pass can skip a line without decoding it.
	ID   string `json:"id"`
	Try  int32  `json:"try,omitempty"`
	Name string `json:"name,omitempty"`
	// Internal marks a task of Ray's own.
	Internal  bool   `json:"internal,omitempty"`
	Ran       int64  `json:"ran,omitempty"`
	Ended     int64  `json:"ended,omitempty"`
	Failed    bool   `json:"failed,omitempty"`
	Node      string `json:"node,omitempty"`
	PID       int32  `json:"pid,omitempty"`
	ErrorType string `json:"errorType,omitempty"`
	Error     string `json:"error,omitempty"`
}

// Where two events disagree, these three rules pick the same one whichever came first.

func isEarlier(time, known int64) bool { return time != 0 && (known == 0 || time < known) }

// replacesEnd prefers a failure, and then the earlier end.
func replacesEnd(time int64, failed bool, known int64, knownFailed bool) bool {
	if failed != knownFailed {
		return failed
	}
	return isEarlier(time, known)
}

// addError keeps the one that says most.
func (l *taskLine) addError(kind, text string) {
	if cmp.Or(len(text)-len(l.Error), cmp.Compare(text, l.Error), cmp.Compare(kind, l.ErrorType)) > 0 {
		l.ErrorType, l.Error = kind, text
	}
}

// stateLine is about an actor or a node.
type stateLine struct {
	ID    string `json:"id"`
	Class string `json:"class,omitempty"`
	// Name is an actor's, or that of a node's pod.
	Name string `json:"name,omitempty"`
	// Session is set for a node.
	Session string `json:"session,omitempty"`
	State   string `json:"state,omitempty"`
	Time    int64  `json:"time,omitempty"`
	Failed  bool   `json:"failed,omitempty"`
	Cause   string `json:"cause,omitempty"`
}

type jobLine struct {
	Job        string `json:"job"`
	Submission string `json:"submission,omitempty"`
	Ended      int64  `json:"ended,omitempty"`
}
