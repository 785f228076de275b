package raycluster

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/raycluster/plan"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/shared/podcert"
)

// act carries out a plan, and then stores the status that says how that went.
func (c *controller) act(ctx context.Context, cluster *rayv1.RayCluster, p plan.Plan) (wakeAt time.Time, err error) {
	c.ray.WatchActivity(client.ObjectKeyFromObject(cluster), p.ActivityWant)
	c.ray.WatchAccess(client.ObjectKeyFromObject(cluster), p.AccessWant)
	if err := c.writeCluster(ctx, cluster, p); err != nil {
		return p.WakeAt, kube.IgnoreHeld(err)
	}
	var recordErr error
	if p.DefaultTokenRecord != "" {
		// The status and the pods say the same, so a webhook that is down need not stop the cluster.
		recordErr = c.writer.Annotate(ctx, cluster, rayv1.AnnotationDefaultToken, p.DefaultTokenRecord)
		if kube.IsStale(recordErr) || apierrors.IsNotFound(recordErr) {
			return p.WakeAt, recordErr
		}
	}

	var results writeResults
	for _, child := range p.Children {
		switch err := c.writeChild(ctx, cluster, child.Write); {
		case kube.IsStale(err):
			return p.WakeAt, err
		case cluster.DeletionTimestamp != nil && child.Verb == change.VerbCreate &&
			apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
			event := plan.KeysLeftEvent(cluster, "its namespace is being deleted")
			return p.WakeAt, kube.IgnoreHeld(c.removeFinalizer(ctx, cluster, event))
		case err != nil:
			results.addFailure(child.Write, err, change.Failed(child.Write, err))
			results.essentialFailed = results.essentialFailed || child.Essential
		}
	}
	for _, batch := range p.Batches {
		if !batch.Creates() || !results.essentialFailed && !batch.InGroupOf(results.held) {
			c.writeBatch(ctx, cluster, batch, &results)
		}
	}

	c.writer.Emit(cluster, results.events...)
	report := p.WithHeld(results.held).Report(results.failures)
	return report.WakeAt, errors.Join(kube.Publish(ctx, c.writer, cluster, report), recordErr, results.err)
}

// writeResults collects what came of the writes to children and pods.
type writeResults struct {
	failures        []change.Failure
	events          []change.Event
	err             error
	essentialFailed bool
	// held are the deletions that wait for the history server. New pods of their groups wait too, as they
	// were planned to take those places.
	held []plan.Batch
}

func (r *writeResults) addFailure(write change.Write, err error, event change.Event) {
	r.failures = append(r.failures, change.Failure{Write: write, Err: err})
	r.events, r.err = append(r.events, event), errors.Join(r.err, err)
}

// writeCluster makes those writes to the RayCluster itself whose failure ends the reconcile.
func (c *controller) writeCluster(ctx context.Context, cluster *rayv1.RayCluster, p plan.Plan) error {
	if p.RemoveFinalizer {
		return c.removeFinalizer(ctx, cluster, p.FinalEvents...)
	}
	if p.IdleAction != "" {
		return c.shutDown(ctx, cluster, p)
	}
	if p.Confirm {
		if err := c.writer.Confirm(ctx, cluster); err != nil {
			return err
		}
	}
	if p.AddFinalizer {
		if err := c.writer.SetFinalizer(ctx, cluster, rayv1.FinalizerRedisCleanup, true); err != nil {
			return err
		}
	}
	if p.AddEmptyGroups {
		return c.writer.SetField(ctx, cluster, "/spec/workerGroupSpecs", []rayv1.WorkerGroupSpec{})
	}
	return nil
}

func (c *controller) shutDown(ctx context.Context, cluster *rayv1.RayCluster, p plan.Plan) (err error) {
	if p.IdleAction == rayv1.IdleDelete {
		err = c.writer.Do(ctx, cluster, p.IdleDeletion)
	} else {
		err = c.writer.SetField(ctx, cluster, "/spec/suspend", true)
	}
	if err == nil {
		c.logAndEmit(ctx, cluster, p.FinalEvents)
	} else if !kube.IsStale(err) && !errors.Is(err, kube.ErrHeld) {
		c.writer.Emit(cluster, change.Warning(string(p.IdleAction), "FailedIdleShutdown", "%v", err))
	}
	return err
}

func (c *controller) removeFinalizer(ctx context.Context, cluster *rayv1.RayCluster, events ...change.Event) error {
	if err := c.writer.SetFinalizer(ctx, cluster, rayv1.FinalizerRedisCleanup, false); err != nil {
		return err
	}
	c.logAndEmit(ctx, cluster, events)
	return nil
}

// logAndEmit is for a cluster's last events, which may be deleted with its namespace.
func (c *controller) logAndEmit(ctx context.Context, cluster *rayv1.RayCluster, events []change.Event) {
	for _, event := range events {
		log.FromContext(ctx).Info(event.Note)
	}
	c.writer.Emit(cluster, events...)
}

func (c *controller) writeBatch(
	ctx context.Context, cluster *rayv1.RayCluster, batch plan.Batch, results *writeResults,
) {
	if batch.Creates() {
		fillEventsKeys(batch.Writes)
	}
	done, err := c.writer.DoBatch(ctx, cluster, batch.Writes)
	if errors.Is(err, kube.ErrHeld) {
		results.held = append(results.held, batch)
	}
	if done > 0 {
		event := batch.DoneEvent(done)
		log.FromContext(ctx).Info(event.Note)
		if batch.Writes[0].Deletes() { // Creating and annotating pods is too routine for an event.
			results.events = append(results.events, event)
		}
	}
	for _, failure := range kube.Failures(err) {
		results.addFailure(failure.Write, err, batch.FailedEvent(err))
	}
}

func (c *controller) writeChild(ctx context.Context, cluster *rayv1.RayCluster, write change.Write) error {
	if secret, ok := write.Object.(*corev1.Secret); ok && write.Verb == change.VerbCreate {
		if err := fillSecret(secret, cluster); err != nil {
			return err
		}
	}
	return c.writer.Do(ctx, cluster, write)
}

// fillEventsKeys gives its own key to each new pod that is to push Ray's events.
func fillEventsKeys(creations []change.Write) {
	for _, write := range creations {
		annotations := write.Object.GetAnnotations()
		if _, pushes := annotations[history.AnnotationEventsKey]; pushes {
			annotations[history.AnnotationEventsKey] = rand.Text()
		}
	}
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
	secret.Data = map[string][]byte{
		corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key, "ca.crt": certificate,
	}
	return nil
}
