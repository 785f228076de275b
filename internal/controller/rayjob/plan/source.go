package plan

import (
	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// A clusterSource is where a job's cluster comes from. What may be done to that cluster does not
// depend on the source: the planner changes and deletes only inputs.ownCluster, which the job controls.
type clusterSource interface {
	// fixedName is the name that the spec gives the cluster, or empty if each attempt gets a new one.
	fixedName() string
	// template is the spec from which the job creates its cluster, or nil if it creates none.
	template() *rayv1.RayClusterSpec
	// shared means that other jobs use the cluster, which outlives this one. Such a cluster is never
	// adopted or given a Service, may already know the job's ID, and cannot be replaced for a retry.
	shared() bool
	// planAcquire gets the cluster that the status names, which does not exist.
	planAcquire(in *inputs) step
}

func sourceOf(spec *rayv1.RayJobSpec) clusterSource {
	if spec.SelectsCluster() {
		return selectedCluster{spec.ClusterSelector[rayv1.LabelCluster]}
	}
	return createdCluster{spec.RayClusterSpec}
}

// SharesCluster reports whether a job runs on a cluster that other jobs use too.
func SharesCluster(job *rayv1.RayJob) bool { return sourceOf(&job.Spec).shared() }

// createdCluster is made from spec.rayClusterSpec for each attempt, and the job owns it.
type createdCluster struct{ spec *rayv1.RayClusterSpec }

func (createdCluster) fixedName() string                 { return "" }
func (c createdCluster) template() *rayv1.RayClusterSpec { return c.spec }
func (createdCluster) shared() bool                      { return false }

func (c createdCluster) planAcquire(in *inputs) step {
	if in.oldPodsLeft() {
		return step{blocker: replacingCluster}
	}
	return combine(step{blocker: clusterStarting}, create(manifest.JobCluster(in.job, in.submitterOptions(c.spec))))
}

// selectedCluster is the one that spec.clusterSelector names.
type selectedCluster struct{ name string }

func (c selectedCluster) fixedName() string             { return c.name }
func (selectedCluster) template() *rayv1.RayClusterSpec { return nil }
func (selectedCluster) shared() bool                    { return true }

func (c selectedCluster) planAcquire(in *inputs) step {
	s := step{blocker: raystatus.Stalled(rayv1.ReasonClusterNotFound, "RayCluster %s does not exist", c.name)}
	if in.status.Cause != s.blocker.Message {
		s.events = []change.Event{change.Warning("Validate", s.blocker.Reason, "%s", s.blocker.Message)}
	}
	return s
}
