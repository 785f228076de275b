package view

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/remora-ray/remora/api/remora/v1alpha1"
)

// Explain returns an error's text, and what to do about the usual ones.
func Explain(err error) string {
	_, fromNetwork := errors.AsType[net.Error](err)
	switch {
	case meta.IsNoMatchError(err) && strings.Contains(err.Error(), v1alpha1.GroupVersion.Group):
		return "this Kubernetes cluster lacks one of Remora's CRDs (" + err.Error() + ").\n" +
			"Helm adds none at an upgrade. Ask an administrator to run `remora crds --apply`."
	case meta.IsNoMatchError(err):
		return "this Kubernetes cluster lacks Ray's CRDs (" + err.Error() + ").\n" +
			"Check the context with `kubectl config current-context`, or install Remora with its Helm chart."
	case rbacDenial.MatchString(err.Error()):
		return err.Error() + "\nAsk an administrator for that right, or check the namespace. " +
			"`kubectl auth can-i --list` shows yours."
	case apierrors.IsUnauthorized(err):
		return err.Error() + "\nThe API server does not accept your credentials. Log in to the cluster again."
	case fromNetwork && !errors.Is(err, context.DeadlineExceeded) && unreachable.MatchString(err.Error()):
		return err.Error() + "\nCheck your network, and the context with `kubectl config current-context`."
	default:
		return err.Error()
	}
}

var (
	// Admission answers Forbidden too, and a refused stream keeps only the words.
	rbacDenial  = regexp.MustCompile(`is forbidden: User .* cannot \w+ resource|\byou may not \w+ `)
	unreachable = regexp.MustCompile(`dial tcp|TLS handshake`)
)

// RefusedError is bad input, or an action that does not apply to an object as it is.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

// Refuse formats a RefusedError.
func Refuse(format string, args ...any) error {
	return &RefusedError{Reason: fmt.Sprintf(format, args...)}
}
