package plan

import (
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// collisionRecheckInterval is how often to look whether a name has come free. No watch reports that.
const collisionRecheckInterval = 10 * time.Second

// unlessNameTaken returns the step that writes a child or, if a foreign object has the child's name, one
// that reports that.
func (in *inputs) unlessNameTaken(child change.Object, write step) step {
	holder := in.FindUnowned(child)
	if holder == nil {
		return write
	}
	reason := change.Kind(holder) + rayv1.ReasonSuffixNameCollision
	blocker := raystatus.Stalled(reason, "%v", &dependent.CollisionError{Holder: holder})
	if holder.GetDeletionTimestamp() != nil {
		blocker = waiting("waiting for an earlier %s to go", change.Describe(holder))
	}
	return step{blocker: blocker, wakeAt: in.now.Add(collisionRecheckInterval)}
}
