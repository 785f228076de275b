package ops

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/view"
)

// Inspect reads those parts of an object that the user may, as some of an answer is better than none.
// It leaves out the events, which are cheaper to read for many objects at once.
func (c *Client) Inspect(ctx context.Context, object client.Object) *view.Inspection {
	i, summary := &view.Inspection{Object: object}, view.Summarize(object)
	switch summary.Kind {
	case view.Cluster:
		summary.Clusters = []string{summary.Name}
	case view.Pool:
		summary.Clusters = c.inspectPool(ctx, i)
	}
	for _, name := range summary.Clusters {
		cluster, err := c.ClusterOf(ctx, view.Ref{Kind: view.Cluster, Namespace: summary.Namespace, Name: name})
		if i.NoteGap("the cluster", err); err == nil {
			pods, err := c.Pods(ctx, cluster)
			i.NoteGap("pods", err)
			i.Clusters = append(i.Clusters, view.InspectedCluster{RayCluster: cluster, Pods: pods})
		}
	}
	switch object := object.(type) {
	case *rayv1.RayJob:
		pods, err := c.Submitters(ctx, object)
		i.NoteGap("the submitter", err)
		i.Submitters = pods
	case *rayv1.RayCronJob:
		own := client.MatchingLabels{rayv1.LabelCronJobName: summary.Name}
		jobs, err := c.List(ctx, view.Job.NewList(), client.InNamespace(summary.Namespace), own)
		i.NoteGap("jobs", err)
		i.Jobs = slices.SortedFunc(slices.Values(jobs), newestFirst)
	}
	return i
}

// InspectWithEvents is Inspect for one object alone.
func (c *Client) InspectWithEvents(ctx context.Context, object client.Object) *view.Inspection {
	i := c.Inspect(ctx, object)
	events, err := c.Events(ctx, i.Objects()...)
	i.Events = events
	i.NoteGap("events", err)
	return i
}

func newestFirst(a, b client.Object) int {
	return b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time)
}
