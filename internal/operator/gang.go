package operator

import (
	"errors"
	"flag"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/model/gang"
)

func (s *Settings) bindGangFlags(flags *flag.FlagSet) {
	flags.Func("batch-scheduler", "The `scheduler` that starts a cluster's pods together: volcano, yunikorn, kai-scheduler or scheduler-plugins.",
		func(name string) (err error) {
			if s.Scheduler = nil; name != "" {
				s.Scheduler, err = gang.Named(name)
			}
			return err
		})
	flags.BoolVar(&s.impliesVolcano, "enable-batch-scheduler", false, "Deprecated: the same as --batch-scheduler=volcano.")
}

// chooseScheduler settles the three ways to ask for one.
func (s *Settings) chooseScheduler() error {
	switch native := s.Gates[gateNativeGangs]; {
	case s.impliesVolcano && s.Scheduler != nil:
		return errors.New("--enable-batch-scheduler and --batch-scheduler exclude each other; keep the second")
	case native && (s.impliesVolcano || s.Scheduler != nil):
		return errors.New("the gate " + gateNativeGangs + " and a batch scheduler exclude each other")
	case native:
		s.Scheduler = gang.Native{Version: gang.NativeBeta}
	case s.impliesVolcano:
		s.Scheduler = gang.Volcano{}
		s.warn("--enable-batch-scheduler is deprecated; use --batch-scheduler=volcano")
	}
	return nil
}

// findScheduler stops a start without the scheduler's API, as no gang could then be made.
func findScheduler(config *rest.Config, s *Settings) error {
	if s.Scheduler == nil {
		return nil
	}
	candidates, advice := []gang.Scheduler{s.Scheduler}, "install the batch scheduler first"
	if s.Gates[gateNativeGangs] {
		candidates = append(candidates, gang.Native{Version: gang.NativeAlpha})
		advice = "the gate " + gateNativeGangs + " needs that or " + gang.NativeAlpha + ", from Kubernetes 1.36 or later"
	}
	for _, candidate := range candidates {
		if served, err := servesScheduler(config, candidate); served || err != nil {
			s.Scheduler = candidate
			return err
		}
	}
	return fmt.Errorf("the cluster has no PodGroups of %s: %s", s.Scheduler.Kinds()[0].GroupVersion(), advice)
}

func servesScheduler(config *rest.Config, scheduler gang.Scheduler) (bool, error) {
	for _, kind := range scheduler.Kinds() {
		if served, err := serves(config, kind.GroupVersion().String(), kind.Kind); !served {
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
