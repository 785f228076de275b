package store

// The streams of a record. Those of Ray's events are package tasks' own.
const (
	// LogStreams begins the name of each log, and a history.File's path ends it.
	LogStreams = "logs/"
	// These have a history.Pod, a history.Event or a history.Submission on each line, as JSON. A later line
	// about the same thing updates an earlier one.
	PodStream        = "pods"
	EventStream      = "events"
	SubmissionStream = "submissions"
)
