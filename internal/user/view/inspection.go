package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
)

// An Inspection is an object with as much of what belongs to it as could be read.
type Inspection struct {
	Object   client.Object
	Clusters []InspectedCluster
	// Submitters are a job's, and Jobs a schedule's, or a pool's queue.
	Submitters []*corev1.Pod
	Jobs       []client.Object
	// PoolClusters are all of a pool's. Its Clusters are only the one that holds it up.
	PoolClusters []client.Object
	// Events are in order, oldest first.
	Events []corev1.Event
	// Gaps says what could not be read.
	Gaps []string
}

// An InspectedCluster is a cluster and its own pods.
type InspectedCluster struct {
	*rayv1.RayCluster
	Pods []*corev1.Pod
}

// NewInspection is for a caller that watches a cluster's pods, the cluster of a job or a service, or a
// pool's clusters. Any other of the related objects is ignored.
func NewInspection(object client.Object, related []client.Object) *Inspection {
	i := &Inspection{Object: object}
	if RefOf(object).Kind == Pool {
		related = []client.Object{FirstUnready(related)}
	}
	var pods []*corev1.Pod
	for _, other := range related {
		if pod, isPod := other.(*corev1.Pod); isPod {
			pods = append(pods, pod)
		}
	}
	for _, other := range append([]client.Object{object}, related...) {
		if cluster, isCluster := other.(*rayv1.RayCluster); isCluster {
			i.Clusters = append(i.Clusters, InspectedCluster{cluster, PodsOf(cluster, pods)})
		}
	}
	return i
}

// PodsOf returns those of the pods that a cluster owns: the head, and then the workers by name.
func PodsOf(cluster *rayv1.RayCluster, pods []*corev1.Pod) []*corev1.Pod {
	return slices.SortedFunc(slices.Values(raypod.OwnedBy(pods, cluster.UID)), func(a, b *corev1.Pod) int {
		return cmp.Or(
			cmp.Compare(a.Labels[rayv1.LabelNodeType], b.Labels[rayv1.LabelNodeType]),
			cmp.Compare(a.Name, b.Name),
		)
	})
}

// NoteGap records that a part could not be read, unless err is nil or the part does not exist.
func (i *Inspection) NoteGap(part string, err error) {
	if err != nil && !apierrors.IsNotFound(err) {
		i.Gaps = append(i.Gaps, fmt.Sprintf("%s cannot be shown: %v", part, err))
	}
}

// Objects returns the object and its parts, each once.
func (i *Inspection) Objects() []client.Object {
	objects := slices.Concat([]client.Object{i.Object}, i.Jobs, i.PoolClusters)
	for _, cluster := range i.Clusters {
		if cluster.UID != i.Object.GetUID() && len(i.PoolClusters) == 0 {
			objects = append(objects, cluster.RayCluster)
		}
	}
	for _, pod := range i.pods() {
		objects = append(objects, pod)
	}
	return objects
}

func (i *Inspection) pods() (pods []*corev1.Pod) {
	for _, cluster := range i.Clusters {
		pods = append(pods, cluster.Pods...)
	}
	return append(pods, i.Submitters...)
}

// Warnings returns the newest warning of each reason, newest first. A probe that fails while Ray starts is none.
func (i *Inspection) Warnings() (warnings []corev1.Event) {
	seen := map[string]bool{"Unhealthy": true}
	for _, event := range slices.Backward(i.Events) {
		if strings.HasPrefix(event.Message, "Liveness") {
			event.Reason = "LivenessProbe"
		}
		if event.Type == corev1.EventTypeWarning && !seen[event.Reason] {
			seen[event.Reason] = true
			warnings = append(warnings, event)
		}
	}
	return warnings
}
