package dependent

import (
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/remora-ray/remora/internal/model/change"
)

// mergeService enforces the fields that desired sets, and clears those that it set before. Any
// other field is the API server's or was edited by hand, which KubeRay let stand.
func mergeService(merged, desired *corev1.Service, previous managedKeys) (inPlace bool) {
	live, wanted := &merged.Spec, desired.Spec
	if typeToIgnore(merged, desired, previous) != "" {
		// The other fields may be valid only for the ignored type.
		wanted, previous.Spec = corev1.ServiceSpec{Selector: wanted.Selector, Ports: wanted.Ports}, nil
	}
	if needsNewAddress(live, &wanted, previous.Spec) {
		return false
	}
	address, livePorts := live.ClusterIP, live.Ports
	for field, value := range reflect.ValueOf(wanted).Fields() {
		if !value.IsZero() || slices.Contains(previous.Spec, jsonName(field)) {
			reflect.ValueOf(live).Elem().FieldByIndex(field.Index).Set(value)
		}
	}
	live.ClusterIP = address
	live.Ports = mergePorts(livePorts, wanted.Ports, previous.Ports, exposesNodePorts(live))
	return true
}

// mergePorts returns the desired ports, and then those that others have added and that clash with none.
func mergePorts(live, desired []corev1.ServicePort, previous []string, keepNodePorts bool) []corev1.ServicePort {
	for i := range desired {
		completePort(&desired[i], live, keepNodePorts)
	}
	added := slices.DeleteFunc(slices.Clone(live), func(port corev1.ServicePort) bool {
		return slices.Contains(previous, port.Name) || slices.ContainsFunc(desired, func(p corev1.ServicePort) bool {
			return p.Name == port.Name || (p.Port == port.Port && p.Protocol == port.Protocol)
		})
	})
	return append(desired, added...)
}

// typeToIgnore keeps a takeover from carrying out an old edit that KubeRay never did, and so from
// putting a dashboard on a load balancer unasked. The next edit of the type takes effect.
func typeToIgnore(live, desired change.Object, previous managedKeys) corev1.ServiceType {
	have, isService := live.(*corev1.Service)
	want, _ := desired.(*corev1.Service)
	if !isService || want.Spec.Type == have.Spec.Type ||
		(len(previous.Spec) > 0 && want.Spec.Type != previous.IgnoredType) {
		return ""
	}
	return want.Spec.Type
}

// IgnoredType returns the type that Sync does not apply to a live Service, if any.
func IgnoredType(live change.Object) corev1.ServiceType {
	if service, ok := live.(*corev1.Service); ok {
		return recordedKeys(service).IgnoredType
	}
	return ""
}

// needsNewAddress reports a change to or from headless, which the API server refuses in place.
func needsNewAddress(live, desired *corev1.ServiceSpec, previous []string) bool {
	isHeadless, wantHeadless := live.ClusterIP == corev1.ClusterIPNone, desired.ClusterIP == corev1.ClusterIPNone
	if isHeadless == wantHeadless {
		return false
	}
	edited := len(previous) > 0 && slices.Contains(previous, "clusterIP") != wantHeadless
	return edited || exposesNodePorts(desired)
}

func exposesNodePorts(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeNodePort || spec.Type == corev1.ServiceTypeLoadBalancer
}

// completePort fills in what the API server did, so that an unchanged port compares as equal.
func completePort(port *corev1.ServicePort, live []corev1.ServicePort, keepNodePort bool) {
	if port.Protocol == "" {
		port.Protocol = corev1.ProtocolTCP
	}
	if port.TargetPort == (intstr.IntOrString{}) {
		port.TargetPort = intstr.FromInt32(port.Port)
	}
	i := slices.IndexFunc(live, func(p corev1.ServicePort) bool { return p.Name == port.Name })
	if keepNodePort && port.NodePort == 0 && i >= 0 {
		port.NodePort = live[i].NodePort
	}
}

// nonZeroFields returns the JSON names of the fields that a spec sets.
func nonZeroFields(spec corev1.ServiceSpec) (names []string) {
	for field, value := range reflect.ValueOf(spec).Fields() {
		if !value.IsZero() {
			names = append(names, jsonName(field))
		}
	}
	return names
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}
