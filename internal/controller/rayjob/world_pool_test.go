package rayjob

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/pool"
)

// poolWorld has the other jobs that decide when this one has its turn, and the pool's controller.
type poolWorld struct {
	pool *v1alpha1.RayClusterPool
	// ahead counts the jobs before this one in the pool's queue.
	ahead  int
	claims int
	sweep  []*rayv1.RayJob
}

func pooled(spec *rayv1.RayJobSpec) { spec.ClusterSelector = map[string]string{rayv1.LabelPool: "gpu"} }

// openPool makes a pool of the job's cluster spec.
func (w *world) openPool() {
	w.pool = &v1alpha1.RayClusterPool{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", UID: "pool"}}
	w.pool.Spec.Template.Spec, w.job.Spec.RayClusterSpec = *w.job.Spec.RayClusterSpec, nil
	w.settings.Pools = true
}

func (w *world) runPool() {
	if w.pool == nil || w.job == nil || !pool.Waiting(w.job) || w.ahead > 0 || w.cluster != nil || len(w.pods) > 0 {
		return
	}
	w.pool.Name = w.job.Spec.Pool()
	cluster := pool.NewCluster(w.pool)
	cluster.UID = w.uid()
	cluster.Name = cluster.GenerateName + string(cluster.UID)
	w.cluster = pool.Claimed(cluster, w.job)
	w.claims++
}

func (w *world) requestStop() {
	metav1.SetMetaDataAnnotation(&w.job.ObjectMeta, rayv1.AnnotationStop, "true")
	w.woken = true
}
