package operator

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/model/gang"
	"github.com/remora-ray/remora/internal/operator/config"
)

// findScheduler stops a start without the scheduler's API, as no gang could then be made.
func findScheduler(api *rest.Config, s *config.Settings) error {
	if s.Scheduler == nil {
		return nil
	}
	candidates, advice := []gang.Scheduler{s.Scheduler}, "install the batch scheduler first"
	if s.Gates[config.GateNativeGangs] {
		candidates = append(candidates, gang.Native{Version: gang.NativeAlpha})
		advice = "the gate " + config.GateNativeGangs + " needs that or " + gang.NativeAlpha + ", from Kubernetes 1.36 or later"
	}
	for _, candidate := range candidates {
		if served, err := servesScheduler(api, candidate); served || err != nil {
			s.Scheduler = candidate
			return err
		}
	}
	return fmt.Errorf("the cluster has no PodGroups of %s: %s", s.Scheduler.Kinds()[0].GroupVersion(), advice)
}

func servesScheduler(api *rest.Config, scheduler gang.Scheduler) (bool, error) {
	for _, kind := range scheduler.Kinds() {
		if served, err := serves(api, kind.GroupVersion().String(), kind.Kind); !served {
			return false, err
		}
	}
	return true, nil
}

// cacheGangs caches every group, without its status. KubeRay's have no label to select them by.
func cacheGangs(options *cache.Options, scheduler gang.Scheduler) {
	if scheduler == nil {
		return
	}
	for _, kind := range scheduler.Kinds() {
		options.ByObject[kube.Untyped(kind)] = cache.ByObject{Label: labels.Everything(), Transform: func(object any) (any, error) {
			if group, ok := object.(*unstructured.Unstructured); ok {
				group.SetManagedFields(nil)
				delete(group.Object, "status")
			}
			return object, nil
		}}
	}
}
