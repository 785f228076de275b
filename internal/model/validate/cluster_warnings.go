package validate

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// ClusterWarnings returns what in a valid cluster spec works, but probably not as its author meant.
// Manifests written for KubeRay rely on these behaviours, so they stay.
func ClusterWarnings(spec *rayv1.RayClusterSpec, annotations map[string]string, path *field.Path) []string {
	w := warner{clusterValidator: newClusterValidator(spec, annotations, path)}
	w.warnIf(spec.AuthOptions != nil && spec.AuthOptions.Mode == "" && !rayspec.RayAtLeast(spec, 2, 52),
		path.Child("authOptions"), "rayVersion is not 2.52 or later, and an older Ray ignores the token")
	for _, group := range w.groups {
		w.warnAboutCommand(group)
		w.warnAboutParams(group)
		w.warnAboutResources(group)
		w.warnAboutAutoscaledWorkers(group)
		w.warnAboutEgress(group)
	}
	return w.warnings
}

// warner collects the warnings about one cluster.
type warner struct {
	*clusterValidator
	warnings []string
}

func (w *warner) warnIf(suspect bool, path *field.Path, text string) {
	if suspect {
		w.warnings = append(w.warnings, path.String()+": "+text)
	}
}

func (w *warner) warnAboutCommand(group locatedGroup) {
	words, path := slices.Concat(group.Ray().Command, group.Ray().Args), group.rayPath().Child("command")
	if len(words) == 0 || rayspec.StartsRayItself(group.Group, w.annotations) {
		return
	}
	if strings.Contains(strings.Join(words, " "), "ray start") {
		w.warnIf(true, path, "ray start in separate words is not recognised, so Ray starts twice; "+
			"set the annotation "+rayv1.AnnotationOverwriteCommand)
		return
	}
	hasSpace := func(word string) bool { return len(strings.Fields(word)) > 1 }
	w.warnIf(len(words) > 1 && slices.ContainsFunc(words, hasSpace),
		path, "its words are joined into one shell line without quotes")
	w.warnIf(true, path, "it runs before Ray, and Ray starts even if it fails")
}

func (w *warner) warnAboutParams(group locatedGroup) {
	for _, name := range slices.Sorted(maps.Keys(group.Params)) {
		w.warnIf(strings.EqualFold(group.Params[name], "false") && !rayspec.TakesBoolean(name),
			group.paramPath(name), "false is not passed on, so Ray's default applies")
	}
	if value := group.Params["resources"]; value != "" {
		_, parsed := rayspec.ParseCustomResources(value)
		w.warnIf(!parsed, group.paramPath("resources"),
			"is not a JSON object of numbers, so TPUs and Neuron cores are not added to it")
	}
}

func (w *warner) warnAboutResources(group locatedGroup) {
	for _, name := range slices.Sorted(maps.Keys(group.Resources)) {
		path, param := group.path.Child("resources").Key(name), rayspec.ResourceParam(name)
		quantity, ok := rayspec.ParseAmount(group.Resources[name])
		if !ok {
			continue
		}
		fractional := !quantity.RoundUp(0)
		w.warnIf(fractional && param != "", path, "is rounded up, as ray start takes a whole number")
		if rayspec.Autoscaling(w.spec) {
			w.warnIf(fractional && param == "", path, "Ray's autoscaler plans with it rounded up")
			w.warnIf(param != "" && !slices.Contains([]string{"CPU", "GPU", "memory"}, name),
				path, "Ray's autoscaler takes it for a custom resource; name it CPU, GPU or memory")
		}
	}
	if rayspec.Autoscaling(w.spec) && group.Params["num-gpus"] == "" && group.Resources["GPU"] == "" {
		for _, name := range slices.Sorted(maps.Keys(group.Ray().Resources.Limits)) {
			w.warnIf(rayspec.IsGPU(string(name)) && !strings.HasSuffix(string(name), "gpu"),
				group.limitPath(string(name)), "Ray's autoscaler does not count it as a GPU; set num-gpus")
		}
	}
}

func (w *warner) warnAboutAutoscaledWorkers(group locatedGroup) {
	if group.IsHead || !rayspec.Autoscaling(w.spec) {
		return
	}
	policy, path := group.Template.Spec.RestartPolicy, group.podPath().Child("restartPolicy")
	w.warnIf(w.runsAutoscalerV2() && w.autoscalerOptions().Version == nil && policy != corev1.RestartPolicyNever,
		path, "Ray will run autoscaler v2, which needs Never; setting autoscalerOptions.version sees to that")
	if rayspec.AutoscalerVersion(w.spec) == rayv1.AutoscalerV1 {
		w.warnIf(asksForRestarts(&group.Template.Spec), path,
			"a worker that the autoscaler has stopped may start again; use Never")
		w.warnIf(group.workers.NumOfHosts > 1, group.path.Child("numOfHosts"),
			"autoscaler v1 counts pods as replicas; use v2")
	}
}

func (w *warner) warnAboutEgress(group locatedGroup) {
	config := w.spec.NetworkPolicy
	if config == nil || ptr.Deref(config.Mode, "") == rayv1.NetworkPolicyDenyAllIngress {
		return
	}
	rules, path := rayspec.NetworkRules(config, group.Group).EgressRules, w.path.Child("networkPolicy")
	w.warnIf(!opens(rules, 53, 5353), path, "no egress rule lets "+group.Name+" reach DNS")
	w.warnIf(group.IsHead && rayspec.Autoscaling(w.spec) && !opens(rules, 443, 6443, 8443),
		path, "no egress rule lets the autoscaler reach the API server")
}

// opens reports whether a rule may allow one of these ports.
func opens(rules []networkingv1.NetworkPolicyEgressRule, numbers ...int32) bool {
	covers := func(port networkingv1.NetworkPolicyPort) bool {
		return port.Port == nil || port.Port.StrVal != "" || slices.ContainsFunc(numbers, func(number int32) bool {
			return port.Port.IntVal <= number && number <= ptr.Deref(port.EndPort, port.Port.IntVal)
		})
	}
	return slices.ContainsFunc(rules, func(rule networkingv1.NetworkPolicyEgressRule) bool {
		return len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, covers)
	})
}
