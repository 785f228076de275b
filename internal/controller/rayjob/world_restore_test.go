package rayjob

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
)

// deadNode has no kubelet, so a deleted pod on it stays.
const deadNode = "dead"

var errQuota error = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("exceeded quota"))

// jobClusters also makes the cluster that the status names the one that the other actors know.
func (w *world) jobClusters() []*rayv1.RayCluster {
	named := func(cluster *rayv1.RayCluster) bool { return cluster.Name == w.status().RayClusterName }
	clusters := slices.Clone(w.otherClusters)
	if w.cluster == nil || w.cluster.Labels[rayv1.LabelOriginatedName] == "" {
		if i := slices.IndexFunc(clusters, named); i >= 0 {
			w.cluster, w.otherClusters = clusters[i], slices.Delete(w.otherClusters, i, i+1)
		}
		return clusters
	}
	return append(clusters, w.cluster)
}

// isLeftover reports whether an object is one that the rest of the world does not keep.
func (w *world) isLeftover(object change.Object) bool {
	pod, isPod := object.(*corev1.Pod)
	return isPod && len(pod.OwnerReferences) == 0 ||
		slices.ContainsFunc(w.otherClusters, func(cluster *rayv1.RayCluster) bool {
			return cluster.UID == object.GetUID()
		})
}

func (w *world) applyToLeftover(write change.Write) {
	if write.Verb != change.VerbDelete {
		w.t.Fatalf("%v, which is not in use", write)
	}
	uid := write.Object.GetUID()
	isPod := func(pod *corev1.Pod) bool { return pod.UID == uid }
	w.pods, w.submitterPods = slices.DeleteFunc(w.pods, isPod), slices.DeleteFunc(w.submitterPods, isPod)
	w.otherClusters = slices.DeleteFunc(w.otherClusters, func(cluster *rayv1.RayCluster) bool {
		return cluster.UID == uid
	})
}

// restoredCopy returns an object as a restore creates it, but for its status.
func restoredCopy[T change.Object](w *world, saved T) T {
	object := change.Copy(saved).(T)
	object.SetUID(w.uid())
	object.SetOwnerReferences(nil)
	object.SetCreationTimestamp(*w.timestamp())
	return object
}

// restoreJob returns a new world with the old one's RayJob alone, without its status.
func (w *world) restoreJob() *world {
	next := &world{t: w.t, now: w.now, settings: w.settings, serial: w.serial, woken: true, restored: true}
	next.pool = w.pool
	next.job = restoredCopy(next, w.job)
	next.job.Status = rayv1.RayJobStatus{}
	return next
}

// restoreChildren adds the children from a backup, but for those whose name is taken.
func (w *world) restoreChildren(backup *world) {
	if saved := backup.cluster; saved != nil && (w.cluster == nil || w.cluster.Name != saved.Name) {
		cluster := restoredCopy(w, saved)
		cluster.Status = rayv1.RayClusterStatus{Conditions: []metav1.Condition{{Type: rayv1.ConditionReady}}}
		w.otherClusters = append(w.otherClusters, cluster)
	}
	if backup.submitter != nil && w.submitter == nil {
		w.submitter = restoredCopy(w, backup.submitter)
		w.submitter.Status.Conditions = nil
	}
	if backup.service != nil && w.service == nil {
		w.service = restoredCopy(w, backup.service)
	}
	w.woken = true
}

func (w *world) restoreStatus(backup *world) {
	w.job.Status, w.woken = *backup.job.Status.DeepCopy(), true
	if w.cluster != nil && w.cluster.Name != w.status().RayClusterName {
		w.cluster, w.otherClusters = nil, append(w.otherClusters, w.cluster)
	}
}

// expectChildren checks the number of clusters, and that the job owns every child.
func (w *world) expectChildren(clusters int) {
	w.t.Helper()
	var children []change.Object
	for _, cluster := range w.jobClusters() {
		children = append(children, cluster)
	}
	if len(children) != clusters {
		w.t.Fatalf("%d clusters, want %d: %+v", len(children), clusters, w.status())
	}
	if w.submitter != nil {
		children = append(children, w.submitter)
	}
	if w.service != nil {
		children = append(children, w.service)
	}
	for _, child := range children {
		if !metav1.IsControlledBy(child, w.job) {
			w.t.Fatalf("%s is not the job's", change.Describe(child))
		}
	}
}

// hasPodsOfAnother leaves out a surplus cluster of a restore, on which no attempt has run.
func (w *world) hasPodsOfAnother(cluster *rayv1.RayCluster) bool {
	return !w.restored && slices.ContainsFunc(w.pods, func(pod *corev1.Pod) bool {
		return pod.Labels[rayv1.LabelCluster] != cluster.Name && !raypod.Abandoned(pod, w.now)
	})
}
