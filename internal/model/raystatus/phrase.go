package raystatus

import "strings"

// The phrases that the operator writes and the user's side looks for, where no field of a status says
// the same. Statuses that are already stored hold them, so they must not change.
const (
	// PhraseOutOfMemory or PhraseKilled begins the message of a job that failed for want of memory.
	PhraseOutOfMemory = "out of memory: "
	PhraseKilled      = "killed (exit code"
	// PhraseOnHead or PhraseOnWorker follows before the first semicolon, if the pod is known.
	PhraseOnHead   = "on the head"
	PhraseOnWorker = "on a worker"
	// PhraseExited is about a container that failed, in a pod that may be gone by now.
	PhraseExited = "exited with code"
)

// Headline returns the first line of a message, without Ray's heading for the lines that follow it.
func Headline(message string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	line, _, _ = strings.Cut(line, ", last available logs")
	return line
}
