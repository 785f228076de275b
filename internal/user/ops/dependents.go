package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/user/view"
)

// maxDependents is how many fit in a question.
const maxDependents = 10

// Consequences says, a sentence each, what else suffers when some objects of one namespace are deleted
// or suspended, and what could not be checked.
func (c *Client) Consequences(ctx context.Context, removed ...client.Object) []string {
	effects, gaps := c.clusterConsequences(ctx, removed)
	for _, object := range removed {
		if pool, isPool := object.(*v1alpha1.RayClusterPool); isPool {
			ofPool, unchecked := c.poolConsequences(ctx, pool)
			effects, gaps = append(effects, ofPool...), append(gaps, unchecked...)
		}
	}
	if more := len(effects) - maxDependents; more > 0 {
		effects = append(effects[:maxDependents], fmt.Sprintf("And %d more.", more))
	}
	return append(effects, gaps...)
}

func (c *Client) clusterConsequences(ctx context.Context, removed []client.Object) (effects, gaps []string) {
	r := removalOf(removed)
	if len(r.clusters) == 0 {
		return nil, nil
	}
	for _, kind := range []view.Kind{view.Service, view.Job, view.CronJob} {
		if kind == view.Service && len(r.owners[kind]) == 0 { // A service uses no cluster but its own.
			continue
		}
		users, err := c.List(ctx, kind.NewList(), client.InNamespace(removed[0].GetNamespace()))
		effects = append(effects, r.effects(users)...)
		if err != nil && !meta.IsNoMatchError(err) && r.direct { // KubeRay may lack the CRD of cron jobs.
			for _, owner := range r.owners[kind] {
				effects = append(effects, owner.String()+" made the cluster, and may fail without it.")
			}
			gaps = append(gaps, listFailureNote(kind, err))
		}
	}
	return effects, gaps
}

// A removal is the objects that are deleted or suspended, and their clusters.
// Any job may select the cluster of another, or of a service.
type removal struct {
	objects  []view.Ref
	clusters []string
	// direct says that a cluster is itself among the objects, and owners are those of such clusters.
	direct bool
	owners map[view.Kind][]view.Ref
}

func removalOf(removed []client.Object) removal {
	r := removal{owners: map[view.Kind][]view.Ref{}}
	for _, object := range removed {
		summary := view.Summarize(object)
		r.objects = append(r.objects, summary.Ref)
		switch job, isJob := object.(*rayv1.RayJob); {
		case summary.Kind == view.Cluster:
			r.clusters, r.direct = append(r.clusters, summary.Name), true
			if owner := summary.Owner; owner != nil {
				r.owners[owner.Kind] = append(r.owners[owner.Kind], *owner)
			}
		case !isJob || !job.Spec.SelectsCluster():
			r.clusters = append(r.clusters, summary.Clusters...)
		}
	}
	slices.Sort(r.clusters)
	r.clusters = slices.Compact(r.clusters)
	return r
}

func (r removal) effects(users []client.Object) (effects []string) {
	for _, user := range users {
		if slices.Contains(r.objects, view.RefOf(user)) || user.GetDeletionTimestamp() != nil {
			continue
		}
		for _, cluster := range r.clusters {
			if effect := effectOn(user, cluster); effect != "" {
				effects = append(effects, view.RefOf(user).String()+" "+effect+".")
			}
		}
	}
	return effects
}

func listFailureNote(kind view.Kind, err error) string {
	if apierrors.IsForbidden(err) {
		return fmt.Sprintf("You may not list %ss, so any that depend on it are not named.", kind)
	}
	return fmt.Sprintf("%ss that depend on it are not named: %v", kind, err)
}

// effectOn completes a sentence that begins with the name of a cluster's user. It is empty for any other object.
func effectOn(user client.Object, cluster string) string {
	switch user := user.(type) {
	case *rayv1.RayJob:
		return effectOnJob(user, cluster)
	case *rayv1.RayService:
		return effectOnService(&user.Status, cluster)
	case *rayv1.RayCronJob:
		if user.Spec.JobTemplate.ClusterSelector[rayv1.LabelCluster] == cluster {
			return "sends its jobs to " + cluster + ", and they will not start"
		}
	}
	return ""
}

func effectOnJob(job *rayv1.RayJob, cluster string) string {
	status, state := &job.Status, job.Status.JobDeploymentStatus
	switch {
	case cmp.Or(status.RayClusterName, job.Spec.ClusterSelector[rayv1.LabelCluster]) != cluster:
		return ""
	case state.Finished(), status.JobStatus.Terminal(), state == rayv1.JobDeploymentStatusValidationFailed,
		state == rayv1.JobDeploymentStatusRetrying, state == rayv1.JobDeploymentStatusSuspending:
		return ""
	case state == rayv1.JobDeploymentStatusRunning:
		return "runs on " + cluster + ", and this attempt will fail"
	case job.Spec.SelectsCluster():
		return "waits for " + cluster + ", and will not start"
	case job.Spec.Pool() != "":
		return "has claimed " + cluster + ", and will need another"
	default:
		return "waits for " + cluster + ", and will make it anew"
	}
}

func effectOnService(status *rayv1.RayServiceStatuses, cluster string) string {
	pending := &status.PendingServiceStatus
	share := ptr.Deref(pending.TrafficRoutedPercent, 0)
	switch {
	case status.ActiveServiceStatus.RayClusterName == cluster:
		return "serves from " + cluster + ", and its requests will fail until a new cluster is ready"
	case pending.RayClusterName != cluster:
		return ""
	case share > 0:
		return fmt.Sprintf("sends %d%% of its requests to %s, and they will fail", share, cluster)
	default:
		return "waits for " + cluster + ", and will make it anew"
	}
}
