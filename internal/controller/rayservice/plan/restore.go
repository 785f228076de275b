package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/restore"
)

// A backup comes back without UIDs and owners, one object at a time. The service's status is either
// lost, or written in a later request.

const (
	// restoreTimeout is how long a restored service waits for its clusters before it builds one.
	restoreTimeout = 20 * time.Second
	// adoptionGracePeriod is how long a new orphaned cluster counts as restored, whatever the service's
	// state. An older one that the status does not name was detached on purpose.
	adoptionGracePeriod = 5 * time.Minute
)

// hasStatus is false for a new service, and for one that has lost its status in a restore.
func (in *inputs) hasStatus() bool { return in.storedReadyReason() != "" }

// planAdoptions takes back the children that have lost their owner.
func (in *inputs) planAdoptions() step {
	s := step{keepStatus: true}
	for _, orphan := range in.Unowned {
		if child := in.childLike(orphan); child != nil {
			s.add(writeStep(dependent.Adopt(orphan, child)))
		}
	}
	return s
}

// childLike returns an object with the owner that an orphan should have, or nil if it is not plainly ours.
func (in *inputs) childLike(orphan change.Object) change.Object {
	if len(orphan.GetOwnerReferences()) > 0 || orphan.GetDeletionTimestamp() != nil {
		return nil
	}
	if in.isOrphanOfService(orphan) {
		return manifest.ServiceChild(in.service)
	}
	for _, cluster := range in.Clusters {
		children := []change.Object{
			manifest.ServeConfigSecret(cluster.RayCluster, nil),
			manifest.BackendService(cluster.RayCluster),
		}
		for _, child := range children {
			if cluster.DeletionTimestamp == nil && change.Describe(orphan) == change.Describe(child) &&
				dependent.Orphaned(orphan, child) {
				return child
			}
		}
	}
	return nil
}

// isOrphanOfService reports an orphan that belongs to the RayService itself, and not to one of its clusters.
func (in *inputs) isOrphanOfService(orphan change.Object) bool {
	labelled := dependent.Orphaned(orphan, manifest.ServiceChild(in.service))
	switch orphan := orphan.(type) {
	case *rayv1.RayCluster:
		hashed := orphan.Annotations[rayv1.AnnotationClusterHash] != ""
		recent := !in.passed(orphan.CreationTimestamp.Add(adoptionGracePeriod))
		expected := recent || !in.hasStatus() || in.listedInStatus(orphan.Name)
		return labelled && hashed && expected && manifest.NamedAfterService(in.service, orphan.Name)
	case *corev1.Service:
		return labelled && (orphan.Labels[rayv1.LabelServe] != "" || orphan.Labels[rayv1.LabelIdentifier] != "")
	case *gatewayv1.Gateway:
		return orphan.Labels[rayv1.LabelManaged] == labelTrue
	case *gatewayv1.HTTPRoute:
		return manifest.RouteBackends(in.service, orphan) != nil
	}
	return false
}

// adoptionDeadline returns until when a cluster may take to adopt its pods, or the zero time if it has.
func (c *Cluster) adoptionDeadline() time.Time {
	if !c.HasOrphanedPods {
		return time.Time{}
	}
	return restore.AdoptionDeadline(c)
}

func (in *inputs) listedInStatus(cluster string) bool {
	return slices.Contains(ClusterNames(in.service), cluster) || in.storedRetirement(cluster).Name != ""
}

// restoreDeadline returns until when a restored service waits for a cluster that may be yet to come, or
// the zero time if it lacks none.
func (in *inputs) restoreDeadline() time.Time {
	// The finalizer is added only after the first status, so without a status it came from a backup.
	statusLost := !in.hasStatus() && in.hasFinalizer()
	missing := func(name string) bool { return in.FindCluster(name) == nil }
	if statusLost && in.firstLiveCluster(in.matchesSpec) == nil ||
		in.statusRestored() && slices.ContainsFunc(ClusterNames(in.service), missing) {
		return in.service.CreationTimestamp.Add(restoreTimeout)
	}
	return time.Time{}
}

// statusRestored reports a status that is older than the service. None has an active cluster in its first second.
func (in *inputs) statusRestored() bool {
	written, created := in.service.Status.LastUpdateTime, &in.service.CreationTimestamp
	hasActive := in.service.Status.ActiveServiceStatus.RayClusterName != ""
	return in.hasStatus() && (written.Before(created) || written.Equal(created) && hasActive)
}

// withRestored returns the rollout with restoredClusters as its members.
func (in *inputs) withRestored(r rollout, active, pending *Cluster) rollout {
	if active != nil {
		r.active = in.withoutSplit(in.newMember(roleActive, rayv1.RayServiceStatus{RayClusterName: active.Name}))
	}
	if pending != nil {
		r.pending = in.newMember(rolePending, rayv1.RayServiceStatus{RayClusterName: pending.Name})
	}
	return r
}

// restoredClusters finds the roles of clusters that the status does not know. The active one is where
// requests were sent or, failing that, one that an upgrade was replacing.
func (in *inputs) restoredClusters(r rollout) (active, pending *Cluster) {
	switch {
	case !r.active.named() && in.storedReadyReason() == rayv1.ReasonServiceInitializing:
		// One that comes after the restore timeout still saves a start.
		return in.firstLiveCluster(func(cluster *Cluster) bool {
			return !in.listedInStatus(cluster.Name) && (in.takesTraffic(cluster.Name) || in.matchesSpec(cluster))
		}), nil
	case in.hasStatus() || r.active.named() || r.pending.named():
		return nil, nil
	}
	pending = in.firstLiveCluster(in.matchesSpec)
	active = in.firstLiveCluster(func(other *Cluster) bool { return other != pending && in.takesTraffic(other.Name) })
	switch {
	case active != nil:
		return active, pending
	case pending != nil && in.takesTraffic(pending.Name):
		return pending, nil
	}
	return in.firstLiveCluster(func(other *Cluster) bool { return other != pending }), pending
}
