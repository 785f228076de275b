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
	// restoreWait is how long a restored service waits for its clusters before it builds one.
	restoreWait = 20 * time.Second
	// lateArrival is how long a new ownerless cluster counts as restored, whatever the service's state.
	// An older one that the status does not name was detached on purpose.
	lateArrival = 5 * time.Minute
)

// blank reports whether no status has been written for the service, or it was lost.
func (p *pass) blank() bool { return p.readyReason() == "" }

// adoptions returns the writes that take back the children that have lost their owner.
func (p *pass) adoptions() (writes []change.Write) {
	for _, orphan := range p.Unowned {
		if child := p.childLike(orphan); child != nil && orphan.GetDeletionTimestamp() == nil {
			writes = append(writes, dependent.Adopt(orphan, child))
		}
	}
	return writes
}

// childLike returns an object with the owner that an orphan should have, or nil if it is not plainly ours.
func (p *pass) childLike(orphan change.Object) change.Object {
	if len(orphan.GetOwnerReferences()) > 0 {
		return nil
	}
	child := manifest.ServiceChild(p.service)
	ours := dependent.Orphaned(orphan, child)
	switch orphan := orphan.(type) {
	case *rayv1.RayCluster:
		stamped := orphan.Annotations[rayv1.AnnotationClusterHash] != ""
		ours = ours && stamped && manifest.NamedAfterService(p.service, orphan.Name) && p.expects(orphan)
	case *corev1.Service:
		ours = ours && (orphan.Labels[rayv1.LabelServe] != "" || orphan.Labels[rayv1.LabelIdentifier] != "")
	case *corev1.Secret:
		ours = false
	case *gatewayv1.Gateway:
		ours = orphan.Labels[rayv1.LabelManaged] == labelTrue
	case *gatewayv1.HTTPRoute:
		ours = manifest.RouteBackends(p.service, orphan) != nil
	}
	if ours {
		return child
	}
	for _, cluster := range p.Clusters {
		var child change.Object = manifest.ServeConfigSecret(cluster.RayCluster, nil)
		if _, isService := orphan.(*corev1.Service); isService {
			child = manifest.BackendService(cluster.RayCluster)
		}
		if cluster.DeletionTimestamp == nil && change.Describe(orphan) == change.Describe(child) && dependent.Orphaned(orphan, child) {
			return child
		}
	}
	return nil
}

// mayDelete is false while a restored cluster's pods would outlive it.
func (p *pass) mayDelete(cluster *Cluster) bool {
	return !cluster.HasOrphanedPods || p.reached(restore.AdoptionDeadline(cluster))
}

func (p *pass) expects(cluster *rayv1.RayCluster) bool {
	return p.blank() || p.lists(cluster.Name) || p.now.Before(cluster.CreationTimestamp.Add(lateArrival))
}

// lists reports whether the stored status names a cluster, in any place.
func (p *pass) lists(name string) bool {
	retires := func(cluster rayv1.RetiringCluster) bool { return cluster.Name == name }
	return slices.Contains(p.namedClusters(), name) || slices.ContainsFunc(p.stored.RetiringClusters, retires)
}

// namedClusters returns the active and the pending cluster of the stored status, as far as it has them.
func (p *pass) namedClusters() []string {
	names := []string{p.stored.ActiveServiceStatus.RayClusterName, p.stored.PendingServiceStatus.RayClusterName}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// awaitsRestore reports whether the service has just been restored, and a cluster may be yet to come.
func (p *pass) awaitsRestore() bool {
	var lacking bool
	if written, created := p.stored.LastUpdateTime, p.service.CreationTimestamp; p.blank() {
		// Our finalizer is added only after the first status, so here it came from a backup.
		lacking = slices.Contains(p.service.Finalizers, rayv1.FinalizerRayService) && p.firstCluster(p.fits) == nil
	} else if written != nil && (written.Before(&created) || written.Equal(&created) && p.active.named()) {
		lacking = slices.ContainsFunc(p.namedClusters(), func(name string) bool { return p.Cluster(name) == nil })
	}
	return lacking && !p.reached(p.service.CreationTimestamp.Add(restoreWait))
}

// restoredMembers finds the places of clusters that the status does not know. The active one is where
// requests were sent or, failing that, one that an upgrade was replacing.
func (p *pass) restoredMembers() (active, pending *Cluster) {
	switch {
	case p.active.named():
		return nil, nil
	case p.readyReason() == rayv1.ReasonServiceInitializing: // It came after the wait, and saves a start.
		return p.firstCluster(func(cluster *Cluster) bool {
			return !p.lists(cluster.Name) && (p.takesTraffic(cluster.Name) || p.fits(cluster))
		}), nil
	case !p.blank() || p.pending.named():
		return nil, nil
	}
	pending = p.firstCluster(p.fits)
	active = p.firstCluster(func(cluster *Cluster) bool { return cluster != pending && p.takesTraffic(cluster.Name) })
	switch {
	case active != nil:
		return active, pending
	case pending != nil && p.takesTraffic(pending.Name):
		return pending, nil
	}
	return p.firstCluster(func(cluster *Cluster) bool { return cluster != pending }), pending
}

func (p *pass) placeMembers(active, pending *Cluster) {
	if active != nil {
		p.active = p.newMember(rayv1.RayServiceStatus{RayClusterName: active.Name})
		p.standAlone(p.active)
	}
	if pending != nil {
		p.pending = p.newMember(rayv1.RayServiceStatus{RayClusterName: pending.Name})
	}
}

func (p *pass) fits(cluster *Cluster) bool { return p.fitOf(&member{cluster: cluster}) != fitNone }

func (p *pass) firstCluster(matches func(*Cluster) bool) *Cluster {
	for _, cluster := range p.Clusters {
		if cluster.DeletionTimestamp == nil && matches(cluster) {
			return cluster
		}
	}
	return nil
}
