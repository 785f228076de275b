package plan

import (
	"bytes"
	"encoding/json"
	"maps"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayquery"
)

const (
	labelTrue = "true"
	// resendPause keeps a dashboard that accepts a config and then forgets it from causing a tight loop.
	resendPause = 5 * time.Second
)

// tendHeadLabel puts the head in the serve Service while its proxy is healthy.
func (p *pass) tendHeadLabel(m *member) {
	head := m.cluster.Head()
	if head == nil {
		return
	}
	serving := false
	if head.Status.PodIP != "" && !p.service.Spec.ExcludeHeadPodFromServeSvc {
		p.Proxies = append(p.Proxies, rayquery.ProxyWant{
			Namespace: head.Namespace, Pod: head.Name, UID: head.UID, IP: head.Status.PodIP, Port: m.cluster.servePort(),
		})
		if m.joining = m.cluster.Proxy.TriedAt.IsZero(); m.joining {
			return
		}
		serving = m.cluster.Proxy.Healthy()
	}
	if value := strconv.FormatBool(serving); head.Labels[rayv1.LabelServe] != value {
		m.joining = serving
		labelled := head.DeepCopy()
		metav1.SetMetaDataLabel(&labelled.ObjectMeta, rayv1.LabelServe, value)
		p.announce(change.Patch(head, labelled), "HeadPodServeLabel", "Set %s=%s on %s", rayv1.LabelServe, value, head.Name)
	}
}

// tendServe keeps a cluster's record up to date, and has Ray run the record as it is stored.
func (p *pass) tendServe(m *member) {
	stored := readRecord(m.cluster.ConfigSecret)
	m.record = stored
	p.followAnswer(m)
	p.timeFault(m)
	p.followTrial(m)
	p.assignConfig(m)
	if m.record.Config != nil {
		p.storeRecord(m, stored)
	}
	if !m.headReady() {
		return
	}
	want := rayquery.ServeWant{Cluster: rayquery.ClusterOf(m.cluster.RayCluster)}
	if stored.Config != nil && m.record.revision() == stored.revision() && !m.record.Accepted {
		want.Deploy = &rayquery.Deploy{Revision: stored.revision(), Config: stored.request()}
	}
	p.Serve = append(p.Serve, want)
}

// followAnswer notes what Ray has made of the record.
func (p *pass) followAnswer(m *member) {
	r, answer := &m.record, m.cluster.Serve
	if r.Config == nil {
		// A pending target needs no past: it has never been relied on to run anything else.
		if m.answering() && (m == p.active || m != p.target) {
			*r = recoverRecord(answer.ServeStatus, p.config, p.now)
		}
		return
	}
	if answer.RejectedRevision == r.revision() {
		// Ray also refuses when its controller stumbles, which is the likelier cause for a proven config.
		if proven := bytes.Equal(r.Config, r.Proven); !proven || m != p.target {
			m.rejection = answer.Rejection
		} else {
			m.stumble = answer.Rejection
		}
		if bytes.Equal(r.Config, r.Proven) && p.reached(r.IssuedAt.Add(resendPause)) {
			r.issue(r.Config, r.Capacity, p.now)
		}
	}
	if !m.answering() {
		return
	}
	r.Accepted = r.Accepted || answer.Revision == r.revision()
	otherSize := r.Capacity != nil && (answer.TargetCapacity == nil || *answer.TargetCapacity != float64(*r.Capacity))
	switch lost := len(answer.Applications) == 0 || otherSize; {
	case !r.Accepted:
	case !lost:
		m.inStep = true
	case p.reached(r.IssuedAt.Add(resendPause)): // As when a head restarts without fault tolerance.
		r.issue(r.Config, r.Capacity, p.now)
	}
	if m.running() {
		r.Masked = nil
	}
}

// assignConfig issues the config and capacity that the cluster should have, if they are new.
func (p *pass) assignConfig(m *member) {
	config, retry := p.configFor(m), false
	if m == p.target && p.edited {
		_, retry = m.failure()
	}
	if config != nil && (retry || !m.record.asks(config, m.slot.TargetCapacity)) {
		if retry || !bytes.Equal(config, m.record.Config) {
			p.beginTrial(m, config)
		}
		m.record.issue(config, m.slot.TargetCapacity, p.now)
		m.inStep, m.rejection = false, ""
	}
}

func (p *pass) configFor(m *member) json.RawMessage {
	switch {
	case m == p.active && m.record.Config == nil && m.unheard():
		return nil // First learn what it runs, to have something to go back to.
	case m == p.target && p.readBackDiffers(m):
		return m.record.Config // Once that is stored, an upgrade begins.
	case m == p.target:
		return withProxyOptionsOf(p.config, m.record.Config) // They differ only if upgrades are off.
	case m == p.active && m.record.onTrial() && p.trialIsOver():
		return m.record.Proven
	}
	return m.record.Config
}

// trialIsOver reports whether the active cluster should drop an unproven config that the spec no
// longer asks of it: because it has failed, or because traffic is waiting to come back.
func (p *pass) trialIsOver() bool {
	_, failed := p.lastingFault(p.active)
	late := p.strategy.deadline > 0 && p.target == p.pending && p.active.down() // Its own deadline no longer runs.
	failed = failed || late || p.active.refusedOutright()
	return p.rolledBack() || p.invalid == nil && (failed || p.midway() && p.target == nil)
}

func (p *pass) storeRecord(m *member, stored record) {
	live, secret := m.cluster.ConfigSecret, manifest.ServeConfigSecret(m.cluster.RayCluster, m.record.data())
	if holder := p.HolderOf(secret); holder != nil {
		p.reportCollision(holder)
		return
	}
	write := change.Create(secret)
	if live != nil {
		updated := live.DeepCopy()
		updated.Data = secret.Data
		metav1.SetMetaDataLabel(&updated.ObjectMeta, rayv1.LabelCluster, m.name())
		if maps.EqualFunc(live.Data, updated.Data, bytes.Equal) && maps.Equal(live.Labels, updated.Labels) {
			return
		}
		write = change.Update(live, updated)
	}
	if stored.Config != nil && !stored.Accepted && m.record.Accepted {
		p.announce(write, "ServeApplications", "RayCluster %s accepted its Serve config", m.name())
	} else {
		p.write(write)
	}
}
