package plugin

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// inspection is an object with all that belongs to it.
type inspection struct {
	object   client.Object
	clusters []inspectedCluster
	// submitters are a job's, and jobs a schedule's.
	submitters []corev1.Pod
	jobs       []client.Object
	events     []corev1.Event
	// gaps says what could not be read.
	gaps []string
}

type inspectedCluster struct {
	*rayv1.RayCluster
	pods []corev1.Pod
}

func (i *inspection) note(what string, err error) {
	if err != nil && !apierrors.IsNotFound(err) {
		i.gaps = append(i.gaps, fmt.Sprintf("%s cannot be shown: %v", what, err))
	}
}

// inspect reads those parts that the user may, as some of an answer is better than none. It leaves out the events.
func inspect(ctx context.Context, c *ops.Client, object client.Object) *inspection {
	i, summary := &inspection{object: object}, view.Summarize(object)
	if summary.Kind == view.Cluster {
		summary.Clusters = []string{summary.Name}
	}
	for _, name := range summary.Clusters {
		cluster, err := c.ClusterOf(ctx, view.Ref{Kind: view.Cluster, Namespace: summary.Namespace, Name: name})
		if i.note("the cluster", err); err == nil {
			pods, err := c.Pods(ctx, cluster)
			i.note("pods", err)
			i.clusters = append(i.clusters, inspectedCluster{cluster, pods})
		}
	}
	var err error
	switch object := object.(type) {
	case *rayv1.RayJob:
		i.submitters, err = c.Submitters(ctx, object)
		i.note("the submitter", err)
	case *rayv1.RayCronJob:
		i.jobs, err = c.List(ctx, view.Job.NewList(), client.InNamespace(summary.Namespace), client.MatchingLabels{rayv1.LabelCronJobName: summary.Name})
		i.note("jobs", err)
		slices.SortFunc(i.jobs, func(a, b client.Object) int { return b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time) })
	}
	return i
}

// objects returns the object and its parts, each once.
func (i *inspection) objects() []client.Object {
	objects := append([]client.Object{i.object}, i.jobs...)
	for _, cluster := range i.clusters {
		if cluster.UID != i.object.GetUID() {
			objects = append(objects, cluster.RayCluster)
		}
	}
	for _, pod := range i.pods() {
		objects = append(objects, pod)
	}
	return objects
}

func (i *inspection) pods() (pods []*corev1.Pod) {
	for _, cluster := range i.clusters {
		for n := range cluster.pods {
			pods = append(pods, &cluster.pods[n])
		}
	}
	for n := range i.submitters {
		pods = append(pods, &i.submitters[n])
	}
	return pods
}
