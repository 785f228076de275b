// Package packages takes the folders that users upload for their jobs, and gives them to Ray when a job is about
// to start. The store keeps them.
package packages

import (
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/archive"
	"github.com/remora-ray/remora/internal/server/record"
	"github.com/remora-ray/remora/internal/server/store"
)

var errManyUploads = apierrors.NewTooManyRequests("the server is busy with other uploads", 1)

// Packages is safe for concurrent use.
type Packages struct {
	// ctx ends with the program. A delivery outlives the request that began it.
	ctx      context.Context
	store    *store.Store
	recorder *record.Recorder
	// live reads from the API server itself.
	live client.Reader

	uploads, lookups, deliveries *gate
	delivering                   singleflight.Group
}

// Start takes a recorder that has been started. It returns once the store knows which packages jobs need.
func Start(ctx context.Context, stored *store.Store, recorder *record.Recorder, live client.Reader) (*Packages, error) {
	p := &Packages{
		ctx: ctx, store: stored, recorder: recorder, live: live,
		uploads: newGate(4, 16), lookups: newGate(8, 32), deliveries: newGate(8, 32),
	}
	return p, p.watch(ctx, recorder.Cache)
}

func (p *Packages) watch(ctx context.Context, informers cache.Informers) error {
	informer, err := informers.GetInformer(ctx, &rayv1.RayJob{})
	if err != nil {
		return err
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(job any) { p.seeJob(job, false) },
		UpdateFunc: func(old, job any) {
			before, after := old.(*rayv1.RayJob), job.(*rayv1.RayJob)
			if before.UID != after.UID || after.Annotations[rayv1.AnnotationPackages] == "" {
				p.seeJob(before, true)
			}
			p.seeJob(after, false)
		},
		DeleteFunc: func(job any) { p.seeJob(job, true) },
	})
	if err == nil && !toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
		return ctx.Err()
	}
	return err
}

func (p *Packages) seeJob(object any, gone bool) {
	if missed, is := object.(toolscache.DeletedFinalStateUnknown); is {
		object = missed.Obj
	}
	if job := object.(*rayv1.RayJob); job.Annotations[rayv1.AnnotationPackages] != "" {
		refs, _ := history.PackagesOf(job) // Its delivery says what is wrong.
		p.store.SeeJob(job.Namespace, job.UID,
			store.JobPackages{Refs: refs, Finished: job.Status.JobDeploymentStatus.Finished(), Gone: gone})
	}
}

// Upload stores what a caller with the right to do so has sent.
func (p *Packages) Upload(
	ctx context.Context, tenant store.Tenant, upload history.Upload, body io.Reader,
) (reply history.Uploaded, _ error) {
	if err := upload.Check(); err != nil {
		return reply, apierrors.NewBadRequest(err.Error())
	}
	leave, err := p.uploads.enter(ctx, tenant.Namespace)
	if err != nil {
		return reply, errManyUploads
	}
	defer leave()
	reply, err = p.store.Upload(ctx, tenant, upload, body)
	if full, is := errors.AsType[store.FullError](err); is {
		refusal := apierrors.NewRequestEntityTooLargeError("")
		refusal.ErrStatus.Message = full.Error()
		return reply, refusal
	}
	if errors.Is(err, store.ErrBadPart) {
		return reply, apierrors.NewBadRequest(store.ErrBadPart.Error())
	}
	return reply, err
}

// Renew keeps packages for long enough to create a job.
func (p *Packages) Renew(ctx context.Context, tenant store.Tenant, texts []string) error {
	refs, err := history.ParseRefs(texts...)
	if err != nil {
		return apierrors.NewBadRequest("refs: " + err.Error())
	}
	if len(refs) == 0 { // It only asks whether the server answers.
		return nil
	}
	leave, err := p.uploads.enter(ctx, tenant.Namespace)
	if err != nil {
		return errManyUploads
	}
	defer leave()
	for _, ref := range refs {
		if err := p.store.Renew(ctx, tenant, ref.Digest); errors.Is(err, store.ErrNotFound) {
			return archive.NotFound("%s", goneSentence(ref))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func goneSentence(ref history.Ref) string {
	return fmt.Sprintf("the package %s is no longer stored; submit its folder again", ref.Name)
}
