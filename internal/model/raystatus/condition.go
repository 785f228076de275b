package raystatus

import (
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// MaxMessage bounds a message in a status.
const MaxMessage = 2048

var validReason = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9_,:]{0,200}[A-Za-z0-9_])?$`)

// Conditions edits the conditions of a status.
type Conditions struct {
	List       *[]metav1.Condition
	Generation int64
	Now        time.Time
}

// Set adds or updates a condition. Reasons and messages often come from other programs, so it mends
// those for which the API server would refuse the whole status.
func (c Conditions) Set(conditionType string, holds bool, reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	c.set(conditionType, status, reason, message)
}

// SetUnknown is Set for a condition that may or may not hold.
func (c Conditions) SetUnknown(conditionType, reason, message string) {
	c.set(conditionType, metav1.ConditionUnknown, reason, message)
}

func (c Conditions) set(conditionType string, status metav1.ConditionStatus, reason, message string) {
	if !validReason.MatchString(reason) {
		reason = rayv1.ReasonUnknown
	}
	meta.SetStatusCondition(c.List, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: Clip(message, MaxMessage),
		ObservedGeneration: c.Generation, LastTransitionTime: metav1.NewTime(c.Now).Rfc3339Copy(),
	})
}

// Remove drops a condition.
func (c Conditions) Remove(conditionType string) {
	meta.RemoveStatusCondition(c.List, conditionType)
}

// Holds reports whether a condition is true.
func (c Conditions) Holds(conditionType string) bool {
	return meta.IsStatusConditionTrue(*c.List, conditionType)
}

// SetStalled sets the condition Stalled, which every kind has.
func (c Conditions) SetStalled(blocker *Blocker) {
	if blocker.IsStalled(c.Now) {
		c.Set(rayv1.ConditionStalled, true, blocker.Reason, blocker.Message)
	} else {
		c.Set(rayv1.ConditionStalled, false, rayv1.ReasonNothingBlocks, "")
	}
}

// Time returns a time as the API server will store it, or nil for the zero time.
func Time(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewTime(t).Rfc3339Copy())
}
