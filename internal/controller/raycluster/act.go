package raycluster

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/shared/podcert"
)

// act carries out a plan. It returns no outcome if there is no status to write: the cluster has
// been let go, or the plan turned out to rest on old data.
func (r *reconciler) act(ctx context.Context, cluster *rayv1.RayCluster, p *plan) (*outcome, error) {
	if p.release {
		return nil, r.release(ctx, cluster, p.farewell...)
	}
	if p.skip {
		return nil, nil //nolint:nilnil // Nothing to do is no error.
	}
	if p.shutDown != "" {
		return r.shutDown(ctx, cluster, p)
	}
	if err := r.prepare(ctx, cluster, p); err != nil {
		return nil, err
	}

	result := &outcome{}
	if p.defaultTokenRecord != "" {
		// The status and the pods tell the same, so a webhook that is down need not stop the cluster.
		switch err := r.kube.Annotate(ctx, cluster, rayv1.AnnotationDefaultToken, p.defaultTokenRecord); {
		case kube.IsStale(err), apierrors.IsNotFound(err):
			return nil, err
		case err != nil:
			result.errs = append(result.errs, err)
		}
	}
	for _, step := range p.children {
		err := r.writeChild(ctx, cluster, step.write)
		switch {
		case kube.IsStale(err):
			return nil, err
		case cluster.DeletionTimestamp != nil && step.write.Verb == change.VerbCreate &&
			apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
			return nil, r.release(ctx, cluster, keysLeft(cluster, "its namespace is being deleted"))
		case err != nil:
			result.childFailed(step, err)
		}
	}
	for _, batch := range p.batches {
		if result.blocked && batch.creates() {
			continue
		}
		done, err := r.kube.DoBatch(ctx, cluster, batch.writes)
		result.batchEnded(batch, done, err)
		if done > 0 {
			log.FromContext(ctx).Info(batch.event(done).Note)
		}
	}
	for _, failure := range []*raystatus.Blocker{result.childFailure, result.podFailure} {
		if failure != nil {
			failure.Message = r.kube.NameLimitRange(ctx, cluster.Namespace, failure.Message)
		}
	}
	return result, nil
}

// prepare does what must come before any write to a child.
func (r *reconciler) prepare(ctx context.Context, cluster *rayv1.RayCluster, p *plan) error {
	if p.confirm {
		if err := r.kube.Confirm(ctx, cluster); err != nil {
			return err
		}
	}
	if p.addFinalizer {
		if err := r.kube.SetFinalizer(ctx, cluster, rayv1.FinalizerRedisCleanup, true); err != nil {
			return err
		}
	}
	if p.addEmptyGroups {
		return r.kube.SetField(ctx, cluster, "/spec/workerGroupSpecs", []rayv1.WorkerGroupSpec{})
	}
	return nil
}

// shutDown ends an idle cluster. A suspended one has a status to write.
func (r *reconciler) shutDown(ctx context.Context, cluster *rayv1.RayCluster, p *plan) (result *outcome, err error) {
	if p.shutDown == rayv1.IdleDelete {
		err = r.kube.Do(ctx, cluster, p.idleDeletion())
	} else {
		result, err = &outcome{}, r.kube.SetField(ctx, cluster, "/spec/suspend", true)
	}
	if err != nil {
		if !kube.IsStale(err) {
			r.kube.Emit(cluster, change.Warning(string(p.shutDown), "FailedIdleShutdown", "%v", err))
		}
		return nil, err
	}
	r.announce(ctx, cluster, p.farewell)
	return result, nil
}

func (r *reconciler) release(ctx context.Context, cluster *rayv1.RayCluster, farewell ...change.Event) error {
	if err := r.kube.SetFinalizer(ctx, cluster, rayv1.FinalizerRedisCleanup, false); err != nil {
		return err
	}
	r.announce(ctx, cluster, farewell)
	return nil
}

func (r *reconciler) announce(ctx context.Context, cluster *rayv1.RayCluster, farewell []change.Event) {
	for _, event := range farewell {
		log.FromContext(ctx).Info(event.Note) // The event may go with its namespace.
	}
	r.kube.Emit(cluster, farewell...)
}

func (r *reconciler) writeChild(ctx context.Context, cluster *rayv1.RayCluster, write change.Write) error {
	if secret, ok := write.Object.(*corev1.Secret); ok && write.Verb == change.VerbCreate {
		if err := fillSecret(secret, cluster); err != nil {
			return err
		}
	}
	return r.kube.Do(ctx, cluster, write)
}

// fillSecret makes a token or a CA. Plans leave them out, so that they stay pure and hold no secret.
func fillSecret(secret *corev1.Secret, cluster *rayv1.RayCluster) error {
	if secret.Type != corev1.SecretTypeTLS {
		token := make([]byte, manifest.TokenBytes)
		_, _ = rand.Read(token) // It never fails.
		secret.Data = map[string][]byte{rayv1.AuthTokenKey: base64.StdEncoding.AppendEncode(nil, token)}
		return nil
	}
	certificate, key, err := podcert.NewCA("ray-ca-"+cluster.Name, time.Now(), rand.Reader)
	if err != nil {
		return fmt.Errorf("make a CA: %w", err)
	}
	secret.Data = map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key, "ca.crt": certificate}
	return nil
}
