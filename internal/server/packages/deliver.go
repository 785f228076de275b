package packages

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/server/record"
	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/shared/ray"
)

const (
	maxDeliverySize = 4 << 10
	// The cache may lag the operator's. It is given maxLag to catch up.
	maxLag, lagInterval = 2 * time.Second, 10 * time.Millisecond
	// deliveryTimeout bounds a request, and one package's way to a head.
	deliveryTimeout = 5 * time.Minute
)

// refusal is an answer that anyone may be given.
type refusal struct {
	code     int
	sentence string
}

func (r refusal) Error() string { return r.sentence }

var (
	errNoJob     = refusal{http.StatusNotFound, "the server sees no such RayJob"}
	errNoCluster = refusal{http.StatusConflict, "the RayJob has ended, or has no cluster"}
	errBusy      = refusal{http.StatusTooManyRequests, "the server is busy with other jobs' packages"}
)

// ServeDelivery answers history.DeliverPath. Anyone can call it, so the request only says which RayJob to look at.
func (p *Packages) ServeDelivery(w http.ResponseWriter, request *http.Request) {
	var delivery history.Delivery
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(deliveryTimeout))
	if json.NewDecoder(http.MaxBytesReader(w, request.Body, maxDeliverySize)).Decode(&delivery) != nil {
		http.Error(w, "the body must name a RayJob", http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(request.Context(), deliveryTimeout)
	defer cancel()
	err := p.deliver(ctx, delivery)
	switch known, isKnown := errors.AsType[refusal](err); {
	case err == nil:
		w.WriteHeader(http.StatusNoContent)
	case isKnown:
		http.Error(w, known.sentence, known.code)
	default: // It may name the bucket.
		if ctx.Err() == nil {
			slog.Error("Cannot deliver a package", "namespace", delivery.Namespace, "job", delivery.Name, "error", err)
		}
		http.Error(w, "the server's store or the API server does not answer; its log says more",
			http.StatusServiceUnavailable)
	}
}

func (p *Packages) deliver(ctx context.Context, delivery history.Delivery) error {
	to, err := p.lookUp(ctx, delivery)
	if err != nil {
		return err
	}
	refs, err := history.PackagesOf(to.job)
	if err != nil {
		return refusal{http.StatusGone, "the annotation " + rayv1.AnnotationPackages + " does not name stored packages"}
	}
	var head *record.Head
	if catchUp(ctx, func() bool { head, err = p.recorder.HeadOf(to.cluster); return err == nil }); err != nil {
		return refusal{http.StatusServiceUnavailable, "the server cannot reach the cluster: " + err.Error()}
	}
	for _, ref := range refs {
		done := p.delivering.DoChan(string(head.UID)+"/"+ref.String(), func() (any, error) {
			return nil, p.send(to.tenant, ref, head)
		})
		select {
		case result := <-done:
			if result.Err != nil {
				return result.Err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func catchUp(ctx context.Context, done func() bool) bool {
	return wait.PollUntilContextTimeout(ctx, lagInterval, maxLag, true,
		func(context.Context) (bool, error) { return done(), nil }) == nil
}

// target is a job as it is now.
type target struct {
	job     *rayv1.RayJob
	cluster *rayv1.RayCluster
	tenant  store.Tenant
}

// lookUp asks the API server, as the cache may still name the cluster of an earlier attempt. It does so only for
// a job that the cache has, so that a stranger's guesses cost nothing.
func (p *Packages) lookUp(ctx context.Context, delivery history.Delivery) (to target, _ error) {
	key := client.ObjectKey{Namespace: delivery.Namespace, Name: delivery.Name}
	if !catchUp(ctx, func() bool {
		var job rayv1.RayJob
		return p.recorder.Cache.Get(ctx, key, &job, client.UnsafeDisableDeepCopy) == nil && job.UID == delivery.UID
	}) {
		return to, errNoJob
	}
	leave, err := p.lookups.enter(ctx, key.Namespace)
	if err != nil {
		return to, errBusy
	}
	defer leave()
	// The job is older than this read, and is found after it. So this is the life of the namespace that it is in.
	var namespace corev1.Namespace
	if err := p.live.Get(ctx, client.ObjectKey{Name: key.Namespace}, &namespace); err != nil {
		return to, err
	}
	to = target{&rayv1.RayJob{}, &rayv1.RayCluster{}, store.Tenant{Namespace: namespace.Name, UID: namespace.UID}}
	switch err := p.live.Get(ctx, key, to.job); {
	case apierrors.IsNotFound(err), err == nil && to.job.UID != delivery.UID:
		return to, errNoJob
	case err != nil:
		return to, err
	case to.job.Status.RayClusterName == "" || to.job.Status.JobDeploymentStatus.Finished():
		return to, errNoCluster
	}
	key.Name = to.job.Status.RayClusterName
	err = p.live.Get(ctx, key, to.cluster)
	if apierrors.IsNotFound(err) || err == nil && !to.job.Spec.SelectsCluster() && !pool.BelongsTo(to.cluster, to.job) {
		return to, errNoCluster
	}
	return to, err
}

// send gives a head one package, unless it has that. Ray keeps only a package that it has been asked for.
func (p *Packages) send(tenant store.Tenant, ref history.Ref, head *record.Head) error {
	ctx, cancel := context.WithTimeout(p.ctx, deliveryTimeout)
	defer cancel()
	return rayRefusal(head.Call(func(dashboard *ray.Client) error {
		if has, err := dashboard.HasPackage(ctx, ref.Name); has || err != nil {
			return err
		}
		stored, err := p.store.Package(ctx, tenant, ref.Digest)
		if err == nil {
			err = p.stream(ctx, tenant, stored, func(content io.Reader) error {
				return dashboard.StreamPackage(ctx, ref.Name, content, stored.Size)
			})
		}
		if errors.Is(err, store.ErrNotFound) {
			return refusal{http.StatusGone, goneSentence(ref)}
		}
		return err
	}))
}

// stream returns the store's failure rather than the one that this causes in put.
func (p *Packages) stream(
	ctx context.Context, tenant store.Tenant, stored store.Package, put func(io.Reader) error,
) error {
	leave, err := p.deliveries.enter(ctx, tenant.Namespace)
	if err != nil {
		return errBusy
	}
	defer leave()
	content, out := io.Pipe()
	copied := make(chan error, 1)
	go func() {
		err := stored.Copy(ctx, out)
		out.CloseWithError(err)
		copied <- err
	}()
	err = put(content)
	_ = content.Close()
	if copyErr := <-copied; copyErr != nil && (err == nil || !errors.Is(copyErr, io.ErrClosedPipe)) {
		return copyErr
	}
	return err
}

// rayRefusal tells only the kind of Ray's failure. Its words are for those who may call it.
func rayRefusal(err error) error {
	if failure, is := errors.AsType[*ray.Error](err); is {
		slog.Warn("Ray does not take a package", "error", err)
		return refusal{http.StatusBadGateway, "the head's dashboard does not take the package: " + string(failure.Kind)}
	}
	return err
}
