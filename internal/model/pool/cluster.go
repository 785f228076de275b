package pool

import (
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// NewCluster builds a cluster for a pool's stock. Its name is yet to be generated.
func NewCluster(pool *v1alpha1.RayClusterPool) *rayv1.RayCluster {
	template := pool.Spec.Template.DeepCopy()
	cluster := &rayv1.RayCluster{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		// On every other kind, Kueue's labels go on the object itself.
		Labels: maps.Clone(pool.Labels), Annotations: template.Metadata.Annotations,
	}}
	maps.DeleteFunc(cluster.Labels, func(key, _ string) bool { return !strings.HasPrefix(key, "kueue.x-k8s.io/") })
	for key, value := range template.Metadata.Labels {
		metav1.SetMetaDataLabel(&cluster.ObjectMeta, key, value)
	}
	metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, v1alpha1.AnnotationPoolTemplate, rayspec.PoolHash(cluster))
	metav1.SetMetaDataLabel(&cluster.ObjectMeta, rayv1.LabelPool, pool.Name)
	cluster.Namespace, cluster.GenerateName = pool.Namespace, pool.Name+"-"
	cluster.OwnerReferences = []metav1.OwnerReference{
		*metav1.NewControllerRef(pool, v1alpha1.GroupVersion.WithKind(v1alpha1.KindPool)),
	}
	return cluster
}
