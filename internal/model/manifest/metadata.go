package manifest

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// ControlledBy returns the owner references of a child of owner, which is of one of our kinds.
func ControlledBy(kind string, owner metav1.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, rayv1.GroupVersion.WithKind(kind))}
}

// originLabels returns the labels that tie a child to the object that it came from.
func originLabels(kind, name string) map[string]string {
	return map[string]string{rayv1.LabelOriginatedKind: kind, rayv1.LabelOriginatedName: name}
}

func childOf(cluster *rayv1.RayCluster, name string, labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: cluster.Namespace, Name: name, Labels: labels,
		OwnerReferences: ControlledBy(rayv1.KindRayCluster, cluster),
	}
}

func clusterLabel(cluster *rayv1.RayCluster) map[string]string {
	return map[string]string{rayv1.LabelCluster: cluster.Name}
}

func standardLabels(cluster *rayv1.RayCluster) map[string]string {
	return map[string]string{
		rayv1.LabelCluster:         cluster.Name,
		rayv1.LabelApplicationName: rayv1.ApplicationName,
		rayv1.LabelCreatedBy:       rayv1.CreatedBy,
	}
}

// groupScope returns the name of a child that covers a group's pods, and the labels that select them.
func groupScope(cluster *rayv1.RayCluster, group rayspec.Group) (name string, selector map[string]string) {
	selector = map[string]string{rayv1.LabelCluster: cluster.Name, rayv1.LabelNodeType: group.NodeType()}
	if group.IsHead {
		return cluster.Name + "-head", selector
	}
	selector[rayv1.LabelGroup] = group.Name
	return cluster.Name + "-workers-" + group.Name, selector
}

func groupLabels(cluster *rayv1.RayCluster, group rayspec.Group) map[string]string {
	return Overlay(standardLabels(cluster), map[string]string{rayv1.LabelGroup: group.Name})
}

// deref returns the zero value for nil.
func deref[T any](pointer *T) T { return ptr.Deref(pointer, *new(T)) }

// Overlay merges maps into a new one. Later maps win.
func Overlay(layers ...map[string]string) map[string]string {
	merged := map[string]string{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}
