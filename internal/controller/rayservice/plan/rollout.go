package plan

import (
	"slices"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// rollout is where a service stands: which cluster is active, which is pending, and how the traffic is
// split between them. It is a value. A step that moves it on returns the next one.
type rollout struct {
	active, pending member
	// rolledBack says that the spec has failed, and is not tried again before the next edit.
	rolledBack bool
}

func (in *inputs) storedRollout() rollout {
	validEdit := in.edited && in.specErrors == nil
	return rollout{
		active:     in.newMember(roleActive, in.service.Status.ActiveServiceStatus),
		pending:    in.newMember(rolePending, in.service.Status.PendingServiceStatus),
		rolledBack: in.storedAsTrue(rayv1.ConditionRolledBack) && !validEdit,
	}
}

func (in *inputs) newMember(role role, status rayv1.RayServiceStatus) member {
	cluster := in.firstLiveCluster(func(cluster *Cluster) bool { return cluster.Name == status.RayClusterName })
	return member{role: role, status: status, cluster: cluster}
}

// firstLiveCluster returns the first cluster that matches and is not terminating, or nil.
func (in *inputs) firstLiveCluster(matches func(*Cluster) bool) *Cluster {
	return first(in.Clusters, func(c *Cluster) bool { return c.DeletionTimestamp == nil && matches(c) })
}

// existing returns the members whose cluster exists, the active one first.
func (r rollout) existing() []member {
	return slices.DeleteFunc([]member{r.active, r.pending}, func(m member) bool { return m.cluster == nil })
}

// target returns the member whose cluster the spec describes, or the zero member.
func (r rollout) target() member {
	return first([]member{r.active, r.pending}, func(m member) bool { return m.isTarget })
}

func (r rollout) hasTarget() bool { return r.active.isTarget || r.pending.isTarget }

// with returns the rollout with m in place of the member that has its role.
func (r rollout) with(m member) rollout {
	if m.role == roleActive {
		r.active = m
	} else {
		r.pending = m
	}
	return r
}
