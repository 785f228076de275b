package plan

import (
	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// A clusterSource is where a job's cluster comes from. What may be done to that cluster does not
// depend on the source: the planner changes and deletes only inputs.ownCluster, which the job controls.
type clusterSource struct {
	clusterProvider
	// fixedName is the name that the spec gives the cluster, or empty if it gives none.
	fixedName string
	// template is the spec from which the job creates its cluster, or nil if it creates none.
	template *rayv1.RayClusterSpec
	// shared is one fact: other jobs may run on this cluster, and it outlives the attempt. So the job's
	// ID may be in use there, a retry could not have a fresh cluster, and the job may neither adopt the
	// cluster nor give it a Service.
	shared bool
}

// A clusterProvider gets an attempt its cluster. The name is stored first, and then planAcquire is the
// step of each reconcile until the cluster is acquired.
type clusterProvider interface {
	// newName picks the cluster of a new attempt.
	newName(in *inputs) string
	// acquired reports whether the attempt may use the cluster that the status names. That must exist.
	acquired(in *inputs) bool
	// planAcquire creates, claims or waits for that cluster.
	planAcquire(in *inputs) step
}

func sourceOf(spec *rayv1.RayJobSpec) clusterSource {
	if spec.Pool() != "" {
		return clusterSource{clusterProvider: pooledCluster{}}
	}
	if spec.SelectsCluster() {
		name := spec.ClusterSelector[rayv1.LabelCluster]
		return clusterSource{clusterProvider: selectedCluster{}, fixedName: name, shared: true}
	}
	return clusterSource{clusterProvider: createdCluster{}, template: spec.RayClusterSpec}
}

// SharesCluster reports whether a job runs on a cluster that other jobs use too.
func SharesCluster(job *rayv1.RayJob) bool { return sourceOf(&job.Spec).shared }

// createdCluster is made from spec.rayClusterSpec for each attempt, and the job owns it.
type createdCluster struct{}

func (createdCluster) newName(in *inputs) string { return in.job.Name + "-" + in.ClusterSuffix }
func (createdCluster) acquired(in *inputs) bool  { return in.Cluster != nil }

func (createdCluster) planAcquire(in *inputs) step {
	if in.oldPodsLeft() {
		return step{blocker: replacingCluster}
	}
	return combine(step{blocker: clusterStarting},
		create(manifest.JobCluster(in.job, in.submitterOptions(in.source.template))))
}

// selectedCluster is the one that spec.clusterSelector names. Someone else creates it.
type selectedCluster struct{}

func (selectedCluster) newName(in *inputs) string { return in.source.fixedName }

func (selectedCluster) acquired(in *inputs) bool {
	return in.Cluster != nil && pool.Of(in.Cluster) == ""
}

// planAcquire can only wait, and warns once.
func (selectedCluster) planAcquire(in *inputs) step {
	s := step{blocker: raystatus.Stalled(rayv1.ReasonClusterNotFound,
		"RayCluster %s does not exist", in.source.fixedName)}
	if in.Cluster != nil {
		s.blocker = raystatus.Stalled(rayv1.ReasonInvalidJobSpec, "RayCluster %s is from a pool, and serves one job "+
			"alone; select %s: %s instead", in.Cluster.Name, rayv1.LabelPool, pool.Of(in.Cluster))
	}
	if in.draft.Cause != s.blocker.Message {
		s.events = []change.Event{change.Warning("Validate", s.blocker.Reason, "%s", s.blocker.Message)}
	}
	return s
}
