package front

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/archive"
	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/user/view"
)

var runKinds = []string{rayv1.KindRayJob, rayv1.KindRayCluster, rayv1.KindRayService}

func forbidden(right access.Right, namespace string) error {
	return access.Forbidden("reading history", right, namespace)
}

// runs lists the kinds that the caller may list, in a namespace or wherever they may. For one name in a
// namespace, the right to get it is enough.
func (f *Front) runs(ctx context.Context, caller *access.Caller, filter history.Filter, out *reply) error {
	kinds := runKinds
	if filter.Kind != "" {
		if kinds = []string{filter.Kind}; !slices.Contains(runKinds, filter.Kind) {
			return apierrors.NewBadRequest("kind: it must be RayJob, RayCluster or RayService")
		}
	}
	tenants := f.archive.Tenants(filter.Namespace)
	scope, err := f.rights.In(ctx, caller, filter.Namespace, tenants)
	if err != nil {
		return err
	}
	rightOn := func(kind string) access.Right {
		if filter.Name != "" {
			return access.OnKind("get", kind, filter.Name)
		}
		return access.OnKind("list", kind, "")
	}
	readable, mayAny := map[store.Tenant][]string{}, false
	for _, kind := range kinds {
		may, err := scope.May(ctx, rightOn(kind))
		mayAny = mayAny || may
		for _, tenant := range tenants {
			if err != nil {
				break
			}
			if may, err = scope.MayRead(ctx, tenant, rightOn(kind)); may {
				readable[tenant] = append(readable[tenant], kind)
			}
		}
		if err != nil {
			return err
		}
	}
	if filter.Namespace == "" {
		if err := f.addOwnNamespaces(ctx, caller, tenants, kinds, readable); err != nil {
			return err
		}
	}
	if !mayAny && len(readable) == 0 {
		return forbidden(rightOn(kinds[0]), filter.Namespace)
	}
	return out.json(f.archive.List(ctx, readable, filter))
}

// addOwnNamespaces adds to what is readable the kinds that the caller may list in a namespace as it is now.
func (f *Front) addOwnNamespaces(
	ctx context.Context, caller *access.Caller, tenants []store.Tenant, kinds []string,
	readable map[store.Tenant][]string,
) error {
	unread := map[access.Listing]bool{}
	for _, tenant := range tenants {
		for _, kind := range kinds {
			if !slices.Contains(readable[tenant], kind) {
				unread[access.Listing{Kind: view.Kind(kind), Namespace: tenant.Namespace}] = true
			}
		}
	}
	var mu sync.Mutex
	likely := map[string][]access.Listing{}
	err := f.rights.Survey(ctx, caller, slices.Collect(maps.Keys(unread)), time.Time{}, func(listing access.Listing) {
		mu.Lock()
		defer mu.Unlock()
		likely[listing.Namespace] = append(likely[listing.Namespace], listing)
	})
	if err != nil {
		return err
	}
	// A survey's answer may be remembered from an earlier life of the namespace.
	for namespace, listings := range likely {
		scope, err := f.rights.InCurrent(ctx, caller, namespace)
		if err != nil {
			return err
		}
		for _, listing := range listings {
			if may, err := scope.May(ctx, listing.Right()); err != nil {
				return err
			} else if tenant := scope.Tenant(); may && slices.Contains(tenants, tenant) {
				readable[tenant] = append(readable[tenant], string(listing.Kind))
			}
		}
	}
	return nil
}

// runRequest is one about a run that its caller may get.
type runRequest struct {
	history.Query
	run *archive.Run
	// may asks for a right on the run's tenant.
	may func(access.Right) (bool, error)
}

type runHandler func(context.Context, runRequest, *reply) error

// onRun lets a handler have the run of a query, if the caller may get its object and has the other rights.
func (f *Front) onRun(
	handle runHandler, rights ...access.Right,
) func(context.Context, *access.Caller, history.Query, *reply) error {
	return func(ctx context.Context, caller *access.Caller, query history.Query, out *reply) error {
		request, err := f.open(ctx, caller, query)
		if err != nil {
			return err
		}
		for _, right := range rights {
			if may, err := request.may(right); err != nil {
				return err
			} else if !may {
				return forbidden(right, query.Namespace)
			}
		}
		return handle(ctx, request, out)
	}
}

// open answers the same for a run that does not exist as for one that the caller may not get.
func (f *Front) open(ctx context.Context, caller *access.Caller, query history.Query) (none runRequest, _ error) {
	if query.Namespace == "" {
		return none, apierrors.NewBadRequest("namespace: it must be set")
	}
	tenants := f.archive.Tenants(query.Namespace)
	scope, err := f.rights.In(ctx, caller, query.Namespace, tenants)
	if err != nil {
		return none, err
	}
	for _, tenant := range tenants {
		may := func(right access.Right) (bool, error) { return scope.MayRead(ctx, tenant, right) }
		mayGet := func(kind string) bool {
			allowed, _ := may(access.OnKind("get", kind, "")) // The question after the loop fails too.
			return allowed
		}
		run, err := f.archive.Open(ctx, tenant, query.Run)
		// Only a run that exists can fail to be read, so that is told only to those who could get it.
		if err != nil && !errors.Is(err, store.ErrNotFound) && slices.ContainsFunc(runKinds, mayGet) {
			return none, err
		}
		if err != nil {
			continue
		}
		if allowed, err := may(access.OnKind("get", run.Kind, run.Name)); allowed || err != nil {
			return runRequest{query, run, may}, err
		}
	}
	usual := access.OnKind("get", rayv1.KindRayJob, "")
	if may, err := scope.May(ctx, usual); err != nil {
		return none, err
	} else if !may {
		return none, forbidden(usual, query.Namespace)
	}
	return none, archive.NotFound("history has no run %.64q that you may read", query.Run)
}

// detail leaves out what the caller could not have read while it lived.
func (r runRequest) detail(ctx context.Context) (history.Detail, error) {
	detail, err := r.run.Detail(ctx, r.Attempt)
	pods, podsErr := r.may(access.ListPods)
	events, eventsErr := r.may(access.ListEvents)
	logs, logsErr := r.may(access.ReadLogs)
	if !events {
		detail.Events = nil
	}
	for i := range detail.Clusters {
		cluster := &detail.Clusters[i]
		if !pods {
			cluster.Pods = nil
		}
		if !events {
			cluster.Events = nil
		}
		if !logs {
			cluster.Submissions = nil
		}
	}
	return detail, errors.Join(err, podsErr, eventsErr, logsErr)
}

func serveDetail(ctx context.Context, r runRequest, out *reply) error { return out.json(r.detail(ctx)) }

func serveFiles(ctx context.Context, r runRequest, out *reply) error {
	return out.json(r.run.Files(ctx, r.Attempt))
}

func serveLog(ctx context.Context, r runRequest, out *reply) error {
	return r.run.Log(ctx, r.Query, func(piece history.Piece) error { return out.json(piece, nil) })
}

func serveSearch(ctx context.Context, r runRequest, out *reply) error {
	return out.json(r.run.Search(ctx, r.Query))
}

func serveTasks(ctx context.Context, r runRequest, out *reply) error {
	return out.json(r.run.Tasks(ctx, r.Attempt))
}

func serveTrace(ctx context.Context, r runRequest, out *reply) error {
	return r.run.Trace(ctx, r.Attempt, out)
}

func serveDownload(ctx context.Context, r runRequest, out *reply) error {
	detail, err := r.detail(ctx)
	if err != nil {
		return err
	}
	return r.run.Download(ctx, r.Attempt, detail, out)
}
