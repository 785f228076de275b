// Package plan decides how to run RayServices: Serve applications on a cluster that can be replaced without
// dropping a request.
//
// The status is the point of commitment. A pass first brings the children in line with the status
// as it is stored: clusters, Serve configs, Services, routes. It then decides on one step, which it
// only writes into the next status. So the writes of a pass depend neither on each other nor on the
// status write, and any of them may be lost.
package plan

import (
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/validate"
)

// Plan is what one reconcile is to do, in this order.
type Plan struct {
	AddFinalizer bool
	// Serve and Proxies are all that is to be watched in Ray.
	Serve   []rayquery.ServeWant
	Proxies []rayquery.ProxyWant
	// Writes are independent: one that fails holds up neither the others nor the status.
	Writes []Write
	// RemoveFinalizer lets a RayService that is being deleted go.
	RemoveFinalizer bool
	// WakeAt is when to look again although nothing has changed, or zero for never.
	WakeAt time.Time

	report
}

// Write is a write, and the event that announces it, if it deserves one.
type Write struct {
	change.Write
	Event *change.Event
}

// pass holds the working state of Decide.
type pass struct {
	Plan
	*Snapshot
	service  *rayv1.RayService
	settings Settings
	strategy strategy

	// invalid is what is wrong with the spec. The running version is tended all the same.
	invalid field.ErrorList
	// config is the spec's Serve config, if the spec is valid.
	config json.RawMessage

	active, pending *member
	// target is the cluster that the spec describes. It is nil if neither does, or if the spec is
	// invalid or has been rolled back. Only the target receives anything from the spec.
	target *member
	// collision is the first child whose name is taken.
	collision obstacle
}

// Decide plans one reconcile of a RayService. It changes none of its arguments.
func Decide(service *rayv1.RayService, snapshot Snapshot, settings Settings, now time.Time) Plan {
	p := &pass{Snapshot: &snapshot, service: service, settings: settings, strategy: strategyOf(service, settings)}
	p.report, p.active, p.pending = newReport(service, now), &member{}, &member{}
	// No cluster is made before a status names it. A finalizer without a status is the mark of a restore.
	p.AddFinalizer = service.DeletionTimestamp == nil && !p.blank() &&
		!slices.Contains(service.Finalizers, rayv1.FinalizerRayService)
	switch adoptions := p.adoptions(); {
	case service.DeletionTimestamp != nil:
		p.finalize()
	case len(adoptions) > 0:
		p.silent = true
		p.write(adoptions...)
	case service.Spec.Suspend || p.conditions().Holds(rayv1.ConditionServiceSuspending):
		p.suspend()
	case p.conditions().Holds(rayv1.ConditionServiceSuspended):
		p.resume()
	case p.readyReason() == rayv1.ReasonInitializingTimeout:
		p.stayTimedOut()
	default:
		p.run()
	}
	return p.Plan
}

// AllWrites returns every write that the plan asks for, in order.
func (p Plan) AllWrites() (writes []change.Write) {
	for _, write := range p.Writes {
		writes = append(writes, write.Write)
	}
	return writes
}

func (p *pass) run() {
	p.config, p.invalid = validate.Service(p.service, p.settings.Limits, p.settings.IncrementalUpgrades)
	p.active = p.newMember(p.status.ActiveServiceStatus)
	p.pending = p.newMember(p.status.PendingServiceStatus)
	for _, m := range p.members() {
		if m.cluster.Unreadable != nil { // Everything is built from its spec, so all stays as it is.
			p.obstacle = obstacle{rayv1.ReasonClusterStalled, m.cluster.Unreadable.Error()}
			return
		}
	}
	if p.awaitsRestore() || p.adoptClusters() {
		p.silent = true
		return
	}
	if active, pending := p.restoredMembers(); active != nil || pending != nil {
		p.placeMembers(active, pending)
		p.summarize()
		return
	}
	p.hurryPastStoppedCluster()
	p.chooseTarget()
	if p.switchedByKubeRay() {
		p.promote()
		p.summarize()
		return
	}

	p.retireClusters(p.takesTraffic)
	p.createTarget()
	p.reportIgnored(p.editMembers())
	for _, m := range p.members() {
		p.tendHeadLabel(m)
		p.tendServe(m)
	}
	p.tendFronts()

	p.advance()
	p.summarize()
	p.limitInitializing()
}

// members returns the active and the pending cluster, as far as they exist.
func (p *pass) members() []*member {
	return slices.DeleteFunc([]*member{p.active, p.pending}, func(m *member) bool { return m.cluster == nil })
}

func (p *pass) write(writes ...change.Write) {
	for _, write := range writes {
		p.Writes = append(p.Writes, Write{Write: write})
	}
}

// announce is write with an event, whose reason is made up like CreatedRayCluster.
func (p *pass) announce(write change.Write, subject, format string, args ...any) {
	event := change.Normal(string(write.Verb), string(write.Verb)+"d"+subject, format, args...)
	p.Writes = append(p.Writes, Write{Write: write, Event: &event})
}

// reached reports whether a moment has come, and asks to be woken for one that has not.
func (p *pass) reached(moment time.Time) bool {
	if !p.now.Before(moment) {
		return true
	}
	p.WakeAt = change.Earliest(p.WakeAt, moment)
	return false
}
