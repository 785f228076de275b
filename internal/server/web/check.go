package web

import (
	"context"
	"errors"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

var reasons = map[int32]metav1.StatusReason{
	http.StatusNotFound: metav1.StatusReasonNotFound, http.StatusConflict: metav1.StatusReasonConflict,
	http.StatusGone: metav1.StatusReasonGone, http.StatusUnprocessableEntity: metav1.StatusReasonInvalid,
	http.StatusForbidden:      metav1.StatusReasonForbidden,
	http.StatusRequestTimeout: metav1.StatusReasonTimeout, http.StatusGatewayTimeout: metav1.StatusReasonTimeout,
	http.StatusRequestEntityTooLarge: metav1.StatusReasonRequestEntityTooLarge,
	http.StatusServiceUnavailable:    metav1.StatusReasonServiceUnavailable,
}

// Failure returns an error that WriteError sends in just these words.
func Failure(code int32, message string) error {
	status := metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reasons[code], Message: message}
	return &apierrors.StatusError{ErrStatus: status}
}

// UnlessEnded returns why a request's context has ended, such as that a right was withdrawn, or else err.
func UnlessEnded(ctx context.Context, err error) error {
	switch cause := context.Cause(ctx); {
	case cause == nil:
		return err
	case errors.Is(cause, context.Canceled):
		return Failure(http.StatusServiceUnavailable, "the request was cancelled")
	default:
		return cause
	}
}

// CheckNames refuses a {namespace} or a {name} that Kubernetes could not have, such as one with an escaped slash.
func CheckNames(r *http.Request) error {
	if name := r.PathValue("namespace"); name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		return apierrors.NewBadRequest("namespace: it must be the name of one")
	}
	if name := r.PathValue("name"); name != "" {
		if problems := validation.IsDNS1123Subdomain(name); len(problems) > 0 {
			return apierrors.NewBadRequest("name: " + strings.Join(problems, "; "))
		}
	}
	return nil
}

// Sandbox keeps a browser from running a reply of a tenant's making as a page.
func Sandbox(header http.Header) {
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("Cache-Control", "no-store")
}
