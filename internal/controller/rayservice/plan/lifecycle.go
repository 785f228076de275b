package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/validate"
)

// finalize deletes the clusters of a RayService that is being deleted, unless they are to be orphaned.
func (p *pass) finalize() {
	p.RemoveFinalizer = len(p.Clusters) == 0 || slices.Contains(p.service.Finalizers, metav1.FinalizerOrphanDependents)
	if p.RemoveFinalizer {
		p.silent = true
		return
	}
	p.obstacle = obstacle{message: "the service is being deleted: " + waitingToGo(p.Clusters[0].RayCluster)}
	for _, cluster := range p.Clusters {
		p.deleteCluster(cluster, "the RayService is being deleted")
	}
}

func (p *pass) deleteCluster(cluster *Cluster, why string) {
	if cluster.DeletionTimestamp == nil && p.mayDelete(cluster) {
		p.announce(change.Delete(cluster.RayCluster).Because(why), rayv1.KindRayCluster, "Deleted RayCluster %s", cluster.Name)
	}
}

// suspend first commits to the suspension in the status. From then on it runs to its end, whatever
// the spec says, so that a resumed service never meets half of its children.
func (p *pass) suspend() {
	conditions := p.conditions()
	suspending, suspended := conditions.Holds(rayv1.ConditionServiceSuspending), conditions.Holds(rayv1.ConditionServiceSuspended)
	p.status = rayv1.RayServiceStatuses{Conditions: p.status.Conditions, SpecDigest: p.status.SpecDigest}
	conditions.Remove(rayv1.ConditionRolledBack)
	conditions.Remove(rayv1.ConditionEditIgnored)
	conditions.Remove(rayv1.ConditionAwaitingQuota)

	reason, message := rayv1.ReasonSuspendInProgress, "the service is being suspended"
	var remaining []change.Object
	if suspending || suspended {
		remaining = p.deleteChildren()
	}
	switch {
	case !suspending && !suspended:
		conditions.Set(rayv1.ConditionServiceSuspending, true, rayv1.ReasonSuspendRequested, message)
	case suspending && len(remaining) > 0:
		message += ": " + waitingToGo(remaining[0])
		conditions.Set(rayv1.ConditionServiceSuspending, true, reason, message)
	default:
		reason, message = rayv1.ReasonSuspendComplete, "the service is suspended"
		conditions.Set(rayv1.ConditionServiceSuspending, false, reason, message)
		conditions.Set(rayv1.ConditionServiceSuspended, true, reason, message)
	}
	for _, conditionType := range []string{rayv1.ConditionReady, rayv1.ConditionUpgradeInProgress, rayv1.ConditionRollbackInProgress} {
		conditions.Set(conditionType, false, reason, message)
	}
	p.obstacle = obstacle{message: message}
	for _, cluster := range p.Clusters {
		if p.outlastsItsHead(nil, cluster) {
			p.obstacle = cmp.Or(p.claimObstacle(nil, cluster), p.obstacle)
		}
	}
}

// waitingToGo describes the wait for a deleted child, with what holds it.
func waitingToGo(child change.Object) string {
	message := "waiting for " + change.Describe(child) + " to go"
	if finalizers := child.GetFinalizers(); child.GetDeletionTimestamp() != nil && len(finalizers) > 0 {
		message += ", which is held by the finalizer " + strings.Join(finalizers, ", ")
	}
	return message
}

// deleteChildren returns those that are left. A cluster takes its own children with it.
func (p *pass) deleteChildren() (remaining []change.Object) {
	const why = "the RayService is being suspended"
	for _, cluster := range p.Clusters {
		if p.outlastsItsHead(nil, cluster) {
			p.stopCluster(cluster, why)
		} else {
			p.deleteCluster(cluster, why)
		}
		remaining = append(remaining, cluster.RayCluster)
	}
	var fronts []change.Object
	for _, service := range p.Services {
		fronts = append(fronts, service)
	}
	if p.Route != nil {
		fronts = append(fronts, p.Route)
	}
	if p.Gateway != nil {
		fronts = append(fronts, p.Gateway)
	}
	fronts = slices.DeleteFunc(fronts, func(front change.Object) bool { return !p.owns(front) })
	for _, front := range fronts {
		if front.GetDeletionTimestamp() == nil {
			p.write(change.DeleteUnchanged(front).Because(why))
		}
	}
	return append(remaining, fronts...)
}

func (p *pass) resume() {
	p.conditions().Set(rayv1.ConditionServiceSuspended, false, rayv1.ReasonServiceResumed, "the service was resumed")
	p.beginInitializing()
	p.conditions().Remove(rayv1.ConditionUpgradeInProgress)
	p.conditions().Set(rayv1.ConditionUpgradeInProgress, false, rayv1.ReasonServiceInitializing, messageInitializing)
}

// beginInitializing starts the clock of the initializing timeout, which is Ready's transition time.
func (p *pass) beginInitializing() {
	p.conditions().Remove(rayv1.ConditionReady)
	p.conditions().Set(rayv1.ConditionReady, false, rayv1.ReasonServiceInitializing, messageInitializing)
}

// limitInitializing gives up on a service that has never been ready within its timeout.
func (p *pass) limitInitializing() {
	timeout, err := validate.InitializingTimeout(p.service)
	if err != nil || timeout == 0 || p.readyReason() != rayv1.ReasonServiceInitializing || p.status.NumServeEndpoints > 0 {
		return
	}
	undecided := slices.ContainsFunc(p.members(), func(m *member) bool { return m.unheard() || m.joining || m.healthy() })
	if !p.reached(p.condition(rayv1.ConditionReady).LastTransitionTime.Add(timeout)) || undecided {
		return
	}
	message := fmt.Sprintf("RayService failed to become ready within the configured timeout of %s: %s", timeout, p.obstacle.message)
	p.status.ActiveServiceStatus, p.status.PendingServiceStatus = rayv1.RayServiceStatus{}, rayv1.RayServiceStatus{}
	p.setTimedOut(message)
	p.emit(change.Warning(actionReconcile, "RayServiceInitializingTimeout", "%s", message))
}

// stayTimedOut only clears up. A suspension, or a new RayService, is needed to try again.
func (p *pass) stayTimedOut() {
	p.retireClusters(func(string) bool { return false })
	p.setTimedOut(p.condition(rayv1.ConditionReady).Message)
}

func (p *pass) setTimedOut(message string) {
	p.conditions().Set(rayv1.ConditionReady, false, rayv1.ReasonInitializingTimeout, message)
	p.obstacle = obstacle{reason: rayv1.ReasonInitializingTimeout, message: message}
}
