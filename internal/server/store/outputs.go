package store

// A job's outputs have two streams for each pod. A prefix is followed by the pod's folder, a slash and outputs.Key.
const (
	// OutputStreams have a history.OutputCopy on each line, of which the last counts.
	OutputStreams = "outputs/"
	// OutputByteStreams have the files' bytes, one after another.
	OutputByteStreams = "output-bytes/"
)
