// Package rayjob is the RayJob controller. It observes, lets package plan decide, and acts.
package rayjob

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/rayjob/plan"
	"github.com/remora-ray/remora/internal/controller/raywatch"
	"github.com/remora-ray/remora/internal/model/rayquery"
)

// +kubebuilder:rbac:groups=ray.io,resources=rayjobs,verbs=get;list;watch;patch;delete
// +kubebuilder:rbac:groups=ray.io,resources=rayjobs/status,verbs=patch
// +kubebuilder:rbac:groups=ray.io,resources=rayjobs/finalizers,verbs=update
// +kubebuilder:rbac:groups=ray.io,resources=rayclusters,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;patch;delete

// rayWatcher is the part of raywatch.Watcher that polls jobs. Tests put an in-memory Ray behind it.
type rayWatcher interface {
	WatchJob(owner client.ObjectKey, want rayquery.JobWant)
	Job(owner client.ObjectKey, cluster types.UID, id string) rayquery.JobAnswer
	ForgetJob(owner client.ObjectKey)
}

type controller struct {
	kube   *kube.Client
	writer kube.Writer
	pods   *kube.PodIndex
	// submitters caches submitter pods, which the manager's cache of Ray pods leaves out.
	submitters   client.Reader
	ray          rayWatcher
	settings     plan.Settings
	endedHeads   *lru.Cache // From a head pod's UID to the pod.
	pacer        kube.Pacer
	pollRequests sync.Map // From a RayJob's key to its last plan's PollRequest.
}

// Setup adds the RayJob controller to a manager. submitters must hold the pods of submitter Jobs.
func Setup(
	ctx context.Context, mgr manager.Manager,
	pods *kube.PodIndex, submitters cache.Cache, ray *raywatch.Watcher, flusher *kube.Flusher, settings plan.Settings,
) error {
	if err := addIndexes(ctx, mgr.GetCache(), submitters); err != nil {
		return fmt.Errorf("index the objects of RayJobs: %w", err)
	}
	client := kube.NewClient(mgr, "rayjob", flusher)
	c := &controller{kube: client, writer: client, pods: pods, submitters: submitters, ray: ray, settings: settings}
	c.endedHeads = lru.New(maxEndedHeads)
	return c.addWatches(builder.ControllerManagedBy(mgr), submitters).
		WatchesRawSource(ray.JobSource()).
		WatchesRawSource(client.FlushSource()).
		WithOptions(client.ControllerOptions()).
		Complete(kube.Reconciler(client, c.reconcile, c.forget))
}

func (c *controller) reconcile(ctx context.Context, job *rayv1.RayJob) (time.Time, error) {
	if rayv1.ManagedElsewhere(job.Spec.ManagedBy) {
		return time.Time{}, nil
	}
	snapshot, err := c.observe(ctx, job)
	if err != nil {
		return time.Time{}, err
	}
	c.pacer.SetPodCount(client.ObjectKeyFromObject(job), len(snapshot.Pods))
	return c.act(ctx, job, plan.Decide(job, snapshot, c.settings, time.Now()))
}

func (c *controller) forget(key client.ObjectKey) {
	c.ray.ForgetJob(key)
	c.pollRequests.Delete(key)
	c.pacer.Forget(key)
}
