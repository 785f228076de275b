package change

import (
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Failures that are Lasting although the API server refused nothing.
var (
	// ErrMutated is for an object that admission made unusable.
	ErrMutated = errors.New("a webhook or policy alters it")
	// ErrDropped is for fields that were sent, but not stored.
	ErrDropped = errors.New("did not store")
	// ErrPersistent is for a transient error that has gone on for too long.
	ErrPersistent = errors.New("it keeps failing")
)

// newNamespaceRefusals are what admission says in the moment before Kubernetes' controllers have set
// up a new namespace or quota.
var newNamespaceRefusals = []string{"status unknown for quota", `serviceaccount "default" not found`}

// sizeRefusals are how the API server passes on that etcd will not take an object, under status 500.
var sizeRefusals = []string{"request is too large", "larger than max"}

// Refused reports whether err proves that a write had no effect.
func Refused(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.ErrStatus.Code/100 == 4
}

// Lasting reports whether a write will fail the same way until someone changes something.
func Lasting(err error) bool {
	switch {
	case err == nil:
		return false
	case errors.Is(err, ErrMutated) || errors.Is(err, ErrDropped) || errors.Is(err, ErrPersistent):
		return true
	case apierrors.IsForbidden(err):
		return !mentions(err, newNamespaceRefusals)
	}
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsRequestEntityTooLargeError(err) || mentions(err, sizeRefusals)
}

func mentions(err error, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}
