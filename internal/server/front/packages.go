package front

import (
	"context"
	"io"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/archive"
	"github.com/remora-ray/remora/internal/server/store"
)

// uploadTimeout carries the largest request over a link of 0.5 Mbit/s.
const uploadTimeout = 5 * time.Minute

func (f *Front) upload(
	ctx context.Context, caller *access.Caller, upload history.Upload, rest io.Reader, out *reply,
) error {
	_ = http.NewResponseController(out.w).SetReadDeadline(time.Now().Add(uploadTimeout))
	tenant, err := f.submitterIn(ctx, caller, upload.Namespace)
	if err != nil {
		return err
	}
	return out.json(f.packages.Upload(ctx, tenant, upload, rest))
}

func (f *Front) renew(ctx context.Context, caller *access.Caller, renewal history.Renewal, out *reply) error {
	tenant, err := f.submitterIn(ctx, caller, renewal.Namespace)
	if err != nil {
		return err
	}
	return out.json(struct{}{}, f.packages.Renew(ctx, tenant, renewal.Refs))
}

// submitterIn returns a namespace as it is now, if the caller may create jobs there.
func (f *Front) submitterIn(ctx context.Context, caller *access.Caller, namespace string) (none store.Tenant, _ error) {
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return none, apierrors.NewBadRequest("namespace: it must be the name of one")
	}
	scope, err := f.rights.InCurrent(ctx, caller, namespace)
	if err != nil {
		return none, err
	}
	right := access.OnKind("create", rayv1.KindRayJob, "")
	switch may, err := scope.May(ctx, right); {
	case err != nil:
		return none, err
	case !may:
		return none, access.Forbidden("storing a package", right, namespace)
	case scope.Tenant().UID == "":
		return none, archive.NotFound("there is no namespace %s", namespace)
	}
	return scope.Tenant(), nil
}
