package front

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/usage"
	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/store"
)

// usageRights are those with which a caller could have counted the hours themselves.
var usageRights = []access.Right{access.OnKind("list", rayv1.KindRayCluster, ""), access.ListPods}

// usage sums one namespace, or all that the caller may see.
func (f *Front) usage(ctx context.Context, caller *access.Caller, query usage.Query, out *reply) error {
	if _, err := query.Complete(time.Now()); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	need := access.Need{Action: "reading usage", Namespace: query.Namespace, Rights: usageRights}
	if query.Namespace != "" {
		if err := f.rights.Require(ctx, caller, need); err != nil {
			return err
		}
	}
	tenants, err := f.ledger.Tenants(ctx, query.Namespace)
	if err != nil {
		return err
	}
	// Only the rights in all namespaces show the earlier lives of one.
	need.Namespace = ""
	if err = f.rights.Require(ctx, caller, need); apierrors.IsForbidden(err) {
		tenants, err = f.currentReadable(ctx, caller, need, tenants)
	}
	if err != nil {
		return err
	}
	return out.json(f.ledger.Report(ctx, tenants, query))
}

// currentReadable keeps the tenants that are a namespace as it is now, where the caller has the rights.
func (f *Front) currentReadable(
	ctx context.Context, caller *access.Caller, need access.Need, tenants []store.Tenant,
) (readable []store.Tenant, _ error) {
	asked := map[string]bool{}
	for _, tenant := range tenants {
		if need.Namespace = tenant.Namespace; asked[need.Namespace] {
			continue
		}
		asked[need.Namespace] = true
		if err := f.rights.Require(ctx, caller, need); apierrors.IsForbidden(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		scope, err := f.rights.InCurrent(ctx, caller, need.Namespace)
		if err != nil {
			return nil, err
		}
		// The answers above may be remembered from an earlier life.
		may := slices.Contains(tenants, scope.Tenant())
		for _, right := range need.Rights {
			allowed, err := scope.MayRead(ctx, scope.Tenant(), right)
			if may = may && allowed; err != nil {
				return nil, err
			}
		}
		if may {
			readable = append(readable, scope.Tenant())
		}
	}
	return readable, nil
}
