package history

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// The plugin reads by POST of a Query's JSON to one of these paths, which keeps search terms out of the
// API server's audit log. A failure is a Kubernetes Status.
const (
	// RunsPath takes a Filter and gives Runs.
	RunsPath = "/history/v1/runs"
	// DetailPath gives a Detail.
	DetailPath = "/history/v1/detail"
	// FilesPath gives a list of File.
	FilesPath = "/history/v1/files"
	// LogPath gives one Piece on each line.
	LogPath = "/history/v1/log"
	// SearchPath gives Matches.
	SearchPath = "/history/v1/search"
	// TasksPath gives a list of Tasks.
	TasksPath = "/history/v1/tasks"
	// TracePath gives JSON in the Trace Event Format.
	TracePath = "/history/v1/trace"
	// DownloadPath gives a zip file.
	DownloadPath = "/history/v1/download"
)

// Filter picks runs. Each field that is set must match.
type Filter struct {
	// Namespace may be empty for a reader with rights in all of them.
	Namespace string `json:"namespace,omitempty"`
	Kind      string `json:"kind,omitempty"`
	Name      string `json:"name,omitempty"`
	// ID is a run's ID, or its start.
	ID string `json:"id,omitempty"`
	// Selector is a label selector.
	Selector string `json:"selector,omitempty"`
	Result   Result `json:"result,omitempty"`
	// SubmittedBy is a user's name.
	SubmittedBy string `json:"submittedBy,omitempty"`
	// A run matches if any of its life lies between Since and Until.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Limit is the most to return, or 0 for all.
	Limit int `json:"limit,omitempty"`
}

// Runs is a list of runs, newest first.
type Runs struct {
	Runs []Run `json:"runs"`
	// More says that the Limit left some out.
	More bool `json:"more,omitempty"`
}

// Query names a run, and what is wanted of it.
type Query struct {
	Namespace string    `json:"namespace"`
	Run       types.UID `json:"run"`
	// Attempt is a number, or 0 for all. For a log, 0 is the last.
	Attempt int32 `json:"attempt,omitempty"`

	// Path picks the File for a log. Without it, that is the driver's log. It also picks an Output.
	Path string `json:"path,omitempty"`
	// From is the Next of an earlier reply.
	From int64 `json:"from,omitempty"`
	// TailBytes, if set, leaves out all but about that much of a log, from the start of a line.
	TailBytes int64 `json:"tailBytes,omitempty"`

	// Pattern is what a search looks for: plain text, or with Regexp a pattern of RE2.
	Pattern    string `json:"pattern,omitempty"`
	Regexp     bool   `json:"regexp,omitempty"`
	IgnoreCase bool   `json:"ignoreCase,omitempty"`
}

// QueryOf returns the query for all of a run.
func QueryOf(run *Run) Query { return Query{Namespace: run.Namespace, Run: run.ID} }
