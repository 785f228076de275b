package plan

import (
	"cmp"
	"time"

	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
)

// collisionRecheck is the period of looking whether a name has come free. No watch reports that.
const collisionRecheck = 10 * time.Second

// HolderOf returns the object of someone else's that has a child's name, or nil.
func (s *Snapshot) HolderOf(child change.Object) change.Object {
	for _, other := range s.Unowned {
		if change.Describe(other) == change.Describe(child) {
			return other
		}
	}
	return nil
}

// reportCollision makes a taken name the cause, and looks again later.
func (p *pass) reportCollision(holder change.Object) {
	found := obstacle{change.Kind(holder) + "NameCollision", (&dependent.CollisionError{Holder: holder}).Error()}
	if holder.GetDeletionTimestamp() != nil {
		found = obstacle{message: "waiting for an earlier " + change.Describe(holder) + " to go"}
	}
	p.collision = cmp.Or(p.collision, found)
	p.WakeAt = change.Earliest(p.WakeAt, p.now.Add(collisionRecheck))
}

// create asks for a child, unless its name is taken.
func (p *pass) create(child change.Object) {
	if holder := p.HolderOf(child); holder != nil {
		p.reportCollision(holder)
	} else {
		p.write(change.Create(child))
	}
}
