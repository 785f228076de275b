package raycluster

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/model/change"
)

// apiServer is a world's kube.Writer for one reconcile.
type apiServer struct {
	w *world
	// stale says that the reconcile has read an earlier version of the cluster.
	stale, loseStatus bool
	// wrote says that a child was written, or that a write to the cluster was tried.
	wrote bool
}

func (s *apiServer) Confirm(context.Context, client.Object) error {
	if s.stale {
		return apierrors.NewConflict(schema.GroupResource{Resource: "rayclusters"}, "c", errors.New("it has changed"))
	}
	return nil
}

// editCluster leaves earlier versions as they were, so that they can serve as a stale cache.
func (s *apiServer) editCluster(ctx context.Context, edit func(*rayv1.RayCluster)) error {
	s.wrote = true
	if err := s.Confirm(ctx, nil); err != nil {
		return err
	}
	s.w.cluster = s.w.cluster.DeepCopy()
	edit(s.w.cluster)
	return nil
}

func (s *apiServer) Do(ctx context.Context, owner client.Object, writes ...change.Write) error {
	if _, isCluster := writes[0].Object.(*rayv1.RayCluster); isCluster {
		s.stale = s.stale && writes[0].IfUnchanged
		return s.editCluster(ctx, func(*rayv1.RayCluster) { s.w.deleteCluster() })
	}
	_, err := s.DoBatch(ctx, owner, writes)
	return err
}

func (s *apiServer) DoBatch(_ context.Context, _ client.Object, writes []change.Write) (done int, err error) {
	if s.w.holdsDeletions && writes[0].Deletes() {
		return 0, kube.ErrHeld
	}
	for done, write := range writes {
		if err := s.w.write(write); err != nil {
			return done, &kube.WriteError{Write: write, Err: err}
		}
		s.wrote = true
	}
	return len(writes), nil
}

func (s *apiServer) Annotate(ctx context.Context, _ client.Object, name, value string, _ ...string) error {
	return s.editCluster(ctx, func(c *rayv1.RayCluster) { metav1.SetMetaDataAnnotation(&c.ObjectMeta, name, value) })
}

func (s *apiServer) SetField(ctx context.Context, _ client.Object, pointer string, value any) error {
	return s.editCluster(ctx, func(c *rayv1.RayCluster) {
		c.Generation++
		switch pointer {
		case "/spec/suspend":
			c.Spec.Suspend = new(value.(bool))
		case "/spec/workerGroupSpecs":
			c.Spec.WorkerGroupSpecs = value.([]rayv1.WorkerGroupSpec)
		default:
			s.w.t.Fatalf("unexpected write to %s", pointer)
		}
	})
}

func (s *apiServer) SetFinalizer(ctx context.Context, _ client.Object, finalizer string, present bool) error {
	return s.editCluster(ctx, func(c *rayv1.RayCluster) {
		if present {
			c.Finalizers = append(c.Finalizers, finalizer)
		} else {
			c.Finalizers = nil // The garbage collector removes its own.
		}
	})
}

func (s *apiServer) WriteStatus(ctx context.Context, _ client.Object, status any) error {
	if s.loseStatus {
		s.wrote = true
		return context.Canceled
	}
	return s.editCluster(ctx, func(c *rayv1.RayCluster) { c.Status = *status.(*rayv1.RayClusterStatus) })
}

func (s *apiServer) Emit(_ client.Object, events ...change.Event) {
	s.w.events = append(s.w.events, events...)
}
