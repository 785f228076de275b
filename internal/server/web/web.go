// Package web has what the server's HTTP handlers share.
package web

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Routes are handlers by their http.ServeMux patterns. Unlike a mux they can be listed, so tests hold each
// against the OpenAPI file and try it as each kind of caller.
type Routes = map[string]http.Handler

// WriteError answers with a Kubernetes Status. Any other error is logged and not sent, as it may name the
// bucket or another tenant's keys.
func WriteError(w http.ResponseWriter, err error) {
	failure, known := errors.AsType[*apierrors.StatusError](err)
	if !known {
		slog.Error("Cannot answer a request", "error", err)
		failure = apierrors.NewServiceUnavailable("its store or the API server does not answer; its log says more")
	}
	status := failure.ErrStatus
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	if seconds, wait := apierrors.SuggestsClientDelay(failure); wait {
		w.Header().Set("Retry-After", strconv.Itoa(seconds))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status)
}
