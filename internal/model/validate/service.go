package validate

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/yamljson"
	"github.com/remora-ray/remora/internal/shared/ray"
)

const (
	// A cluster's name is its service's, a dash and five characters.
	maxServiceName = maxClusterName - 6
	// MaxServeConfig bounds a Serve config as JSON. Two of them must fit in a Secret.
	MaxServeConfig = 500 << 10
)

// Service returns what is wrong with a RayService or, if nothing is, its Serve config as JSON.
// incremental is the feature gate RayServiceIncrementalUpgrade.
func Service(service *rayv1.RayService, limits Limits, incremental bool) (json.RawMessage, field.ErrorList) {
	f := findings{errs: append(Name(service.Name, maxServiceName), size(service, &service.Spec)...)}
	if _, err := InitializingTimeout(service); err != nil {
		f.add(err)
	}
	f.add(recordAnnotation(service.Annotations, field.NewPath("metadata"))...)
	spec, path := &service.Spec, field.NewPath("spec")
	f.validateServiceCluster(service, limits, path.Child("rayClusterConfig"))
	f.validateUpgradeStrategy(spec, incremental, path.Child("upgradeStrategy"))
	f.atLeast(spec.RayClusterDeletionDelaySeconds, 0, path.Child("rayClusterDeletionDelaySeconds"))
	if custom := spec.ServeService; custom != nil && custom.Name != "" {
		name := path.Child("serveService", "metadata", "name")
		f.add(invalid(name, custom.Name, validation.IsDNS1123Label(custom.Name))...)
		f.forbidIf(custom.Name == rayspec.StableHeadServiceName(service.Name), name, "it is the head Service's name")
	}
	config, problem := serveConfig(spec.ServeConfigV2)
	f.invalidIf(problem != "", path.Child("serveConfigV2"), field.OmitValueType{}, problem)
	if len(f.errs) > 0 {
		return nil, f.errs
	}
	return config, nil
}

// ServiceWarnings returns what in a valid RayService works, but probably not as its author meant.
func ServiceWarnings(service *rayv1.RayService) (warnings []string) {
	for _, group := range service.Spec.RayClusterSpec.WorkerGroupSpecs {
		probe := group.Template.Spec.Containers[0].ReadinessProbe
		if probe != nil && !strings.Contains(probe.String(), ray.ProxyHealthPath) {
			warnings = append(warnings, "the readiness probe of group "+group.GroupName+" does not check the "+
				"Serve proxy's /-/healthz, so requests may go to workers that cannot take them")
		}
	}
	if claim := manifest.GivenGcsClaim(&service.Spec.RayClusterSpec); claim != "" {
		warnings = append(warnings, "two heads cannot share the volume claim "+claim+", so an upgrade stops the old "+
			"cluster first and requests fail meanwhile; without claimName each cluster gets a claim of its own")
	}
	return warnings
}

// InitializingTimeout returns how long a RayService may take to first become ready, or 0 for no limit.
func InitializingTimeout(service *rayv1.RayService) (time.Duration, *field.Error) {
	text := service.Annotations[rayv1.AnnotationInitializingTimeout]
	if text == "" {
		return 0, nil
	}
	if timeout, err := time.ParseDuration(text); err == nil && timeout > 0 {
		return timeout, nil
	}
	if seconds, err := strconv.ParseInt(text, 10, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, math.MaxInt32)) * time.Second, nil
	}
	path := field.NewPath("metadata", "annotations").Key(rayv1.AnnotationInitializingTimeout)
	return 0, field.Invalid(path, text, "must be a positive duration such as 10m, or a number of seconds")
}

func (f *findings) validateServiceCluster(service *rayv1.RayService, limits Limits, path *field.Path) {
	cluster := &service.Spec.RayClusterSpec
	f.add(clusterSpec(cluster, service.Annotations, limits, path)...)
	f.forbidIf(asksKubernetesAuth(cluster), path.Child("authOptions", "enableK8sTokenAuth"), "not in a RayService")
	f.forbidIf(namesUpgradeType(cluster), path.Child("upgradeStrategy"), "use spec.upgradeStrategy")
	f.forbidIf(cluster.IdleShutdown != nil, path.Child("idleShutdown"), "not in a RayService")

	head, headPath := &cluster.HeadGroupSpec, path.Child("headGroupSpec")
	f.forbidIf(head.HeadService != nil && head.HeadService.Name != "",
		headPath.Child("headService", "metadata", "name"), "each of the service's clusters needs a name of its own")
}

func (f *findings) validateUpgradeStrategy(spec *rayv1.RayServiceSpec, gate bool, path *field.Path) {
	strategy := ptr.Deref(spec.UpgradeStrategy, rayv1.RayServiceUpgradeStrategy{})
	f.atLeast(strategy.ProgressDeadlineSeconds, 1, path.Child("progressDeadlineSeconds"))
	f.forbidIf(strategy.ProgressDeadlineSeconds != nil && !ptr.Deref(strategy.AutoRollback, true),
		path.Child("progressDeadlineSeconds"), "it rolls back, and autoRollback is false")
	keepsCluster := ptr.Deref(strategy.Type, "") == rayv1.RayServiceUpgradeNone
	f.forbidIf(strategy.ServeConfigUpdate == rayv1.ServeConfigNewCluster && keepsCluster,
		path.Child("serveConfigUpdate"), "NewCluster needs an upgrade, and type is None")
	switch kind := ptr.Deref(strategy.Type, rayv1.RayServiceNewCluster); {
	case kind == rayv1.RayServiceIncremental && gate:
		f.validateIncremental(spec, path.Child("clusterUpgradeOptions"))
	case kind == rayv1.RayServiceIncremental, kind == rayv1.RayServiceNewCluster, kind == rayv1.RayServiceUpgradeNone:
		f.validateServePort(spec)
	default:
		f.add(oneOf(path.Child("type"), kind,
			rayv1.RayServiceNewCluster, rayv1.RayServiceIncremental, rayv1.RayServiceUpgradeNone)...)
	}
}

func (f *findings) validateIncremental(spec *rayv1.RayServiceSpec, path *field.Path) {
	const why = "an incremental upgrade needs it"
	f.requireIf(!rayspec.Autoscaling(&spec.RayClusterSpec),
		field.NewPath("spec", "rayClusterConfig", "enableInTreeAutoscaling"), why)
	options := spec.UpgradeStrategy.ClusterUpgradeOptions
	if options == nil {
		f.add(field.Required(path, why))
		return
	}
	surge := ptr.Deref(options.MaxSurgePercent, 100)
	if surge < 1 || surge > 100 {
		f.add(field.Invalid(path.Child("maxSurgePercent"), surge, "must be between 1 and 100"))
	} else if step := ptr.Deref(options.StepSizePercent, 0); step < 1 || step > surge {
		f.add(field.Invalid(path.Child("stepSizePercent"), step, "must be between 1 and maxSurgePercent"))
	}
	f.atLeast(new(ptr.Deref(options.IntervalSeconds, 0)), 1, path.Child("intervalSeconds"))
	f.requireIf(options.GatewayClassName == "", path.Child("gatewayClassName"), why)
}

func (f *findings) validateServePort(spec *rayv1.RayServiceSpec) {
	if len(spec.RayClusterSpec.HeadGroupSpec.Template.Spec.Containers) == 0 {
		return
	}
	hasOwnPort := spec.ServeService != nil && len(spec.ServeService.Spec.Ports) > 0
	f.requireIf(len(manifest.ServePorts(&spec.RayClusterSpec)) == 0 && !hasOwnPort,
		headPortsPath(field.NewPath("spec", "rayClusterConfig")), "name a port serve, or give spec.serveService a port")
}

// serveConfig refuses only what no version of Ray could run. Ray validates the rest.
func serveConfig(text string) (config json.RawMessage, problem string) {
	config, err := yamljson.Object(text)
	if err != nil {
		return nil, err.Error()
	}
	if len(config) > MaxServeConfig {
		return nil, fmt.Sprintf("as JSON, with its aliases expanded, it has %d bytes; the limit is %d",
			len(config), MaxServeConfig)
	}
	var fields map[string]json.RawMessage
	var applications []json.RawMessage
	_ = json.Unmarshal(config, &fields) // An empty text has no fields.
	if err := json.Unmarshal(fields["applications"], &applications); err != nil || len(applications) == 0 {
		return nil, "applications must be a list of at least one application"
	}
	return config, ""
}
