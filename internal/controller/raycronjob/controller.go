package raycronjob

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
)

// +kubebuilder:rbac:groups=ray.io,resources=raycronjobs,verbs=get;list;watch
// +kubebuilder:rbac:groups=ray.io,resources=raycronjobs/status,verbs=patch
// +kubebuilder:rbac:groups=ray.io,resources=raycronjobs/finalizers,verbs=update
// +kubebuilder:rbac:groups=ray.io,resources=rayjobs,verbs=get;list;watch;create;patch;delete

// jobsByCronJob has a job under its owner's UID, or if it has none, under the name in its label.
const jobsByCronJob = "cron.owner"

type controller struct {
	kube     *kube.Client
	settings Settings
}

// Setup adds the RayCronJob controller to a manager.
func Setup(ctx context.Context, mgr manager.Manager, settings Settings) error {
	err := mgr.GetFieldIndexer().IndexField(ctx, &rayv1.RayJob{}, jobsByCronJob, func(job client.Object) []string {
		if owner := metav1.GetControllerOfNoCopy(job); owner != nil {
			return []string{string(owner.UID)}
		}
		if name := job.GetLabels()[rayv1.LabelCronJobName]; name != "" {
			return []string{name}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("index RayJobs by owner: %w", err)
	}
	c := &controller{kube: kube.NewClient(mgr, "raycronjob"), settings: settings}
	return builder.ControllerManagedBy(mgr).
		For(&rayv1.RayCronJob{}).
		Owns(&rayv1.RayJob{}).
		Watches(&rayv1.RayJob{}, handler.EnqueueRequestsFromMapFunc(cronJobOfOrphan)).
		WithOptions(c.kube.ControllerOptions()).
		Complete(kube.Reconciler(c.kube, c.pass, nil))
}

func cronJobOfOrphan(_ context.Context, job client.Object) []reconcile.Request {
	name := job.GetLabels()[rayv1.LabelCronJobName]
	if name == "" || len(job.GetOwnerReferences()) > 0 {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: job.GetNamespace(), Name: name}}}
}

func (c *controller) pass(ctx context.Context, cronJob *rayv1.RayCronJob) (time.Time, error) {
	var snapshot Snapshot
	for _, key := range []string{string(cronJob.UID), cronJob.Name} {
		var jobs rayv1.RayJobList
		if err := c.kube.Cache.List(ctx, &jobs, client.InNamespace(cronJob.Namespace),
			client.MatchingFields{jobsByCronJob: key}, client.UnsafeDisableDeepCopy); err != nil {
			return time.Time{}, fmt.Errorf("list RayJobs: %w", err)
		}
		for i := range jobs.Items {
			snapshot.Jobs = append(snapshot.Jobs, &jobs.Items[i])
		}
	}

	now := time.Now()
	plan := Decide(cronJob, snapshot, c.settings, now)
	if plan.TouchesJobs() {
		if err := c.kube.Confirm(ctx, cronJob); err != nil {
			return plan.WakeAt, err
		}
	}
	upkeepErr := c.kube.Do(ctx, cronJob, plan.Upkeep...)
	// A job of the tick's name is the tick's job, whoever made it.
	switch err := c.kube.Do(ctx, cronJob, plan.Writes...); {
	case apierrors.IsConflict(err):
		return plan.WakeAt, errors.Join(upkeepErr, err)
	case err != nil && !apierrors.IsAlreadyExists(err):
		snapshot.Refusal = err
		plan = Decide(cronJob, snapshot, c.settings, now)
	}
	if !equality.Semantic.DeepEqual(cronJob.Status, plan.Status) {
		if err := c.kube.WriteStatus(ctx, cronJob, plan.Status); err != nil {
			return plan.WakeAt, errors.Join(upkeepErr, snapshot.Refusal, err)
		}
		c.kube.Emit(cronJob, plan.Events...)
	}
	return plan.WakeAt, errors.Join(upkeepErr, snapshot.Refusal)
}
