package change

import "time"

// Failure is a write that the API server refused or did not answer.
type Failure struct {
	Write Write
	Err   error
}

// Report is what a reconcile has to say once its writes have been tried. S is the kind's status.
type Report[S any] struct {
	// Status is nil if the stored one is to stay.
	Status *S
	// Events describe Status. They are sent only once it is stored.
	Events []Event
	// WakeAt is when to reconcile again although nothing has changed, or zero for never.
	WakeAt time.Time
}
