package v1

// Condition types that kstatus, and so Flux and kubectl wait, understand on every kind.
const (
	// ConditionReady is true while the object is in the state that its spec asks for.
	ConditionReady = "Ready"
	// ConditionStalled is true while it cannot get there without someone's help.
	ConditionStalled = "Stalled"
)

// Reasons for a name that another object holds.
const (
	// ReasonSuffixNameCollision follows the kind of that object, as in ServiceNameCollision.
	ReasonSuffixNameCollision = "NameCollision"
	ReasonPodNameCollision    = "Pod" + ReasonSuffixNameCollision
	// A RayJob has these two instead.
	ReasonSubmitterNameTaken = "SubmitterNameTaken"
	ReasonServiceNameTaken   = "ServiceNameTaken"
)
