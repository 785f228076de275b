package dependent

import (
	"iter"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/remora-ray/remora/internal/model/change"
)

// mergeService enforces the fields that desired sets, and clears those that it set before. Any
// other field is the API server's or was edited by hand, which KubeRay let stand.
func mergeService(live, desired *corev1.ServiceSpec, was managedKeys) (inPlace bool) {
	if needsNewAddress(live, desired, was.Spec) {
		return false
	}
	address, ports := live.ClusterIP, live.Ports
	wanted := reflect.ValueOf(desired).Elem()
	for index, name := range serviceFields() {
		field := reflect.ValueOf(live).Elem().Field(index)
		if !wanted.Field(index).IsZero() {
			field.Set(wanted.Field(index))
		} else if slices.Contains(was.Spec, name) {
			field.SetZero()
		}
	}
	live.ClusterIP, live.Ports = address, desired.Ports
	for i := range live.Ports {
		completePort(&live.Ports[i], ports, exposesNodePorts(live))
	}
	for _, port := range ports {
		clashes := func(p corev1.ServicePort) bool {
			return p.Name == port.Name || (p.Port == port.Port && p.Protocol == port.Protocol)
		}
		if !slices.Contains(was.Ports, port.Name) && !slices.ContainsFunc(desired.Ports, clashes) {
			live.Ports = append(live.Ports, port)
		}
	}
	return true
}

// ignoredType keeps a takeover from carrying out an old edit that KubeRay never did, and so from
// putting a dashboard on a load balancer unasked. The next edit of the type takes effect.
func ignoredType(live, desired change.Object, was managedKeys) corev1.ServiceType {
	have, isService := live.(*corev1.Service)
	want, _ := desired.(*corev1.Service)
	if !isService || want.Spec.Type == have.Spec.Type || (len(was.Spec) > 0 && want.Spec.Type != was.IgnoredType) {
		return ""
	}
	return want.Spec.Type
}

// IgnoredType returns the type that Sync holds back from a live Service, if any.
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

func setFields(spec *corev1.ServiceSpec) []string {
	var names []string
	for index, name := range serviceFields() {
		if !reflect.ValueOf(spec).Elem().Field(index).IsZero() {
			names = append(names, name)
		}
	}
	return names
}

// serviceFields yields the index and JSON name of each field of a ServiceSpec.
func serviceFields() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for field := range reflect.TypeFor[corev1.ServiceSpec]().Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if !yield(field.Index[0], name) {
				return
			}
		}
	}
}
