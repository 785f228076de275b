package operator

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/raycronjob"
	cronplan "github.com/remora-ray/remora/internal/controller/raycronjob/plan"
	"github.com/remora-ray/remora/internal/controller/rayjob"
	jobplan "github.com/remora-ray/remora/internal/controller/rayjob/plan"
	"github.com/remora-ray/remora/internal/controller/raywatch"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/operator/config"
)

// addJobControllers adds the controllers of RayJobs and RayCronJobs.
func addJobControllers(ctx context.Context, mgr manager.Manager, s *config.Settings, pods *kube.PodIndex, watcher *raywatch.Watcher) error {
	submitters, err := addSubmitterCache(mgr, s)
	if err != nil {
		return err
	}
	err = rayjob.Setup(ctx, mgr, pods, submitters, watcher, jobplan.Settings{
		Manifest: s.Manifest, Limits: s.Limits, EntrypointShell: s.EntrypointShell, SidecarRestart: s.Gates[config.GateSidecarRestart],
		DeleteAfterFinish: s.DeleteFinishedJobs, SubmitterGrace: s.JobEndGrace, StatusTimeout: s.JobCheckTimeout, Scheduler: s.Scheduler,
	})
	if err != nil {
		return err
	}
	return raycronjob.Setup(ctx, mgr, cronplan.Settings{Limits: s.Limits, Zone: time.Local})
}

// addSubmitterCache caches the pods of submitter Jobs. No one selector matches both them and Ray's
// pods, and a cache has one for each kind.
func addSubmitterCache(mgr manager.Manager, s *config.Settings) (cache.Cache, error) {
	pods := having(rayv1.LabelOriginatedKind + "=" + rayv1.KindRayJob + ",!" + rayv1.LabelNodeType)
	pods.Transform = raypod.Strip
	options := cacheOptions(s)
	options.ByObject = map[client.Object]cache.ByObject{&corev1.Pod{}: pods}
	options.HTTPClient, options.Scheme, options.Mapper = mgr.GetHTTPClient(), mgr.GetScheme(), mgr.GetRESTMapper()
	submitters, err := cache.New(mgr.GetConfig(), options)
	if err != nil {
		return nil, err
	}
	return submitters, mgr.Add(extraCache{submitters})
}

// extraCache makes the manager start a cache along with its own, on standbys too.
type extraCache struct{ cache.Cache }

func (c extraCache) GetCache() cache.Cache { return c.Cache }
