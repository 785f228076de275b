package history

import (
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// Both take a Query, in which attempt 0 is the last. For a job that has just ended, they wait for the copy.
const (
	// OutputsPath gives Outputs.
	OutputsPath = "/history/v1/outputs"
	// OutputPath gives the bytes of the file with the query's Path.
	OutputPath = "/history/v1/output"
)

// OutputsTimeout is the longest that a deletion, or a reader, waits for a job's outputs to be copied.
const OutputsTimeout = time.Minute

// FlushTimeoutOf returns the longest that a deletion waits for the flush of a cluster with these annotations.
func FlushTimeoutOf(annotations map[string]string) time.Duration {
	if annotations[rayv1.AnnotationOutputs] != "" {
		return OutputsTimeout
	}
	return FlushTimeout
}

// Output is a file that is kept of a job's output folder.
type Output struct {
	// Path is relative to that folder, with slashes.
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// Outputs are what is kept of one attempt's output folder.
type Outputs struct {
	Attempt int32 `json:"attempt"`
	// Running says that the attempt has not ended, so its files are yet to be copied.
	Running bool     `json:"running,omitempty"`
	Files   []Output `json:"files"`
	// Missing has a sentence for all that was not kept.
	Missing []string `json:"missing,omitempty"`
	// Caveat is a sentence on what may be missing, where the server cannot tell.
	Caveat string `json:"caveat,omitempty"`
}

// OutputCopy is what was copied of one attempt's output folder on one pod. A later one replaces it.
type OutputCopy struct {
	State   CopyState      `json:"state"`
	Files   []StoredOutput `json:"files,omitempty"`
	Missing []string       `json:"missing,omitempty"`
}

// StoredOutput is a file, and its position in the stream of the copy's bytes.
type StoredOutput struct {
	Output
	From int64 `json:"from"`
}

// CopyState says how far an OutputCopy can be trusted.
type CopyState string

// The states of a copy.
const (
	// CopyDue says only that the pod has such a folder.
	CopyDue CopyState = "due"
	// CopyBroken has the files that were read before the pod stopped answering.
	CopyBroken CopyState = "broken"
	// CopyEarly was made while the job still ran, as the pod was about to go.
	CopyEarly CopyState = "early"
	// CopyFinal was made after the job's end.
	CopyFinal CopyState = "final"
)
