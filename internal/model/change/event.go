package change

import (
	"fmt"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// Event is something to tell the user about an object.
type Event struct {
	Warning bool
	Action  string
	Reason  string
	Note    string
}

// Normal describes progress.
func Normal(action, reason, format string, args ...any) Event {
	return Event{Action: action, Reason: reason, Note: fmt.Sprintf(format, args...)}
}

// Warning describes a problem.
func Warning(action, reason, format string, args ...any) Event {
	return Event{Warning: true, Action: action, Reason: reason, Note: fmt.Sprintf(format, args...)}
}

// Failed describes a failed write, with a reason such as FailedToCreateService.
func Failed(write Write, err error) Event {
	noun := Kind(write.Object)
	switch { // KubeRay's words for them.
	case noun == "PersistentVolumeClaim":
		noun = "PVC"
	case write.Object.GetLabels()[rayv1.LabelNodeType] == rayv1.NodeTypeRedisCleanup:
		noun = "RedisCleanupJob"
	}
	return Warning(string(write.Verb), "FailedTo"+string(write.Verb)+noun, "%v", err)
}
