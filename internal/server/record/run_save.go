package record

import (
	"context"
	"encoding/json"
	"errors"
	"hash/fnv"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/store"
)

const (
	runWriters = 8
	// saveDelay gathers the small changes of a run into one write.
	saveDelay = time.Second
	// settleTime is how long after an attempt's end Ray's last events take to be stored.
	settleTime = 5 * time.Second
)

func (r *Recorder) saveRuns(ctx context.Context) {
	for {
		run, shutDown := r.unsaved.Get()
		if shutDown {
			return
		}
		if err := r.save(ctx, run); err == nil {
			r.unsaved.Forget(run)
		} else {
			if r.unsaved.NumRequeues(run) == 0 && r.store.Healthy() && ctx.Err() == nil {
				slog.Error("Cannot record a run", "error", err)
			}
			r.unsaved.AddRateLimited(run)
		}
		r.unsaved.Done(run)
	}
}

func (r *Recorder) save(ctx context.Context, run *run) error {
	document, object := run.snapshot()
	if !run.resumed {
		err := r.resume(ctx, run, object)
		if errors.Is(err, ErrNamespaceGone) {
			r.runs.remove(document.ID, run)
			return nil
		}
		if err != nil {
			return err
		}
		document, object = run.snapshot()
	}
	for _, attempt := range document.Attempts {
		if c := r.clusters.get(attempt.Record); c != nil {
			run.secrets = run.secrets.With(c.knownSecrets()...)
		}
	}
	if job, isJob := object.(*rayv1.RayJob); isJob {
		values, _, err := run.jobSecrets.read(ctx, r, job)
		if err != nil {
			return err
		}
		run.secrets = run.secrets.With(values...)
	}
	if err := addSpecAndMask(&document, object, run.secrets); err != nil {
		return err
	}
	if hash := hashOf(&document); hash != run.saved {
		if err := r.store.PutRun(ctx, run.tenant, &document); err != nil {
			return err
		}
		run.saved = hash
	}
	if document.Gone {
		r.runs.remove(document.ID, run)
	}
	if ended := endedAttempts(&document); ended > run.announced {
		run.announced = ended
		time.AfterFunc(settleTime, func() { r.announce(run.tenant, document.ID) })
	}
	return nil
}

func endedAttempts(run *history.Run) (count int) {
	for _, attempt := range run.Attempts {
		if !attempt.Ended.IsZero() {
			count++
		}
	}
	return count
}

func (r *Recorder) announce(tenant store.Tenant, run types.UID) {
	if r.Ended != nil && r.ctx.Err() == nil {
		r.Ended(tenant, run)
	}
}

func (r *Recorder) resume(ctx context.Context, run *run, object client.Object) (err error) {
	if run.tenant == (store.Tenant{}) {
		if run.tenant, err = r.tenants.Of(ctx, object, run.seenAt); err != nil {
			return err
		}
	}
	stored, err := r.store.Run(ctx, run.tenant, object.GetUID())
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	run.resumed = true
	if stored != nil {
		run.mu.Lock()
		defer run.mu.Unlock()
		run.saved, run.announced = hashOf(stored), endedAttempts(stored)
		run.resume(stored)
	}
	return nil
}

func (r *run) snapshot() (history.Run, client.Object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	document := r.Run
	document.Attempts, document.Events = slices.Clone(r.Attempts), slices.Clone(r.Events)
	return document, r.object
}

func hashOf(document *history.Run) uint64 {
	hash := fnv.New64a()
	_ = json.NewEncoder(hash).Encode(document) // PutRun would fail too.
	return hash.Sum64()
}
