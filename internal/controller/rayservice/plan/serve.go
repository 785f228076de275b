package plan

import (
	"bytes"
	"encoding/json"
	"maps"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayquery"
)

const (
	labelTrue = "true"
	// resendDelay keeps a dashboard that accepts a config and then forgets it from causing a tight loop.
	resendDelay = 5 * time.Second
)

// planHeadLabel keeps the head in the serve Service while its proxy is healthy. joining is as in member.
func (in *inputs) planHeadLabel(cluster *Cluster) (s step, joining bool) {
	head := cluster.Head()
	if head == nil {
		return step{}, false
	}
	probed := head.Status.PodIP != "" && !in.service.Spec.ExcludeHeadPodFromServeSvc
	if probed {
		s.proxyWants = []rayquery.ProxyWant{{
			Namespace: head.Namespace,
			Pod:       head.Name,
			UID:       head.UID,
			IP:        head.Status.PodIP,
			Port:      cluster.servePort(),
		}}
	}
	serving := probed && cluster.Proxy.Healthy()
	unknown, value := probed && cluster.Proxy.TriedAt.IsZero(), strconv.FormatBool(serving)
	if unknown || head.Labels[rayv1.LabelServe] == value {
		return s, unknown
	}
	patch := labelPatch(head, rayv1.LabelServe, value)
	s.add(writeStepWithEvent(patch, "HeadPodServeLabel", "Set %s=%s on %s", rayv1.LabelServe, value, head.Name))
	return s, serving
}

// planServe keeps a cluster's Serve config Secret up to date, and has Ray run the config as it is stored.
// It returns the member with the next config, and with how Ray has taken it.
func (in *inputs) planServe(r rollout, m member) (member, step) {
	stored := readServeConfig(m.cluster.ConfigSecret)
	m, resendAt := in.withAnswer(m, stored)
	m.config.FailingSince = in.failingSince(r, m)
	m.config = in.verifiedConfig(r, m)
	m = in.withDesiredConfig(r, m)

	s := step{serveWants: m.serveWants(stored), wakeAt: change.NextAfter(in.now, resendAt, in.rollbackAt(r, m))}
	if m.role == rolePending && in.canRollBack(m) {
		s.wakeAt = change.Earliest(s.wakeAt, in.nextCrashExpiry(m.cluster))
	}
	if m.config.Current != nil {
		secret := manifest.ServeConfigSecret(m.cluster.RayCluster, m.config.data())
		s.add(in.unlessNameTaken(secret, m.planConfigSecret(secret, stored)))
	}
	return m, s
}

// withAnswer returns the member with its stored config and with what Ray has made of that. resendAt is set
// if the config has to be sent again.
func (in *inputs) withAnswer(m member, stored serveConfig) (_ member, resendAt time.Time) {
	answer := m.cluster.Serve
	if stored.Current == nil {
		// Nobody has relied on what a pending target runs, so there is nothing to go back to.
		if m.dashboardAnswers() && (m.role == roleActive || !m.isTarget) {
			m.config = recoverServeConfig(answer.ServeStatus, in.specConfig, in.now)
		}
		return m, time.Time{}
	}
	m.config = stored
	rejected, hasRun := answer.RejectedRevision == stored.revision(), bytes.Equal(stored.Current, stored.LastGood)
	// Ray also rejects a config when its controller fails briefly, which is likelier if the config has run before.
	if rejected && hasRun && m.isTarget {
		m.transientRejection = answer.Rejection
	} else if rejected {
		m.rejection = answer.Rejection
	}
	if m.dashboardAnswers() {
		m.config.Accepted = stored.Accepted || answer.Revision == stored.revision()
		m.inSync = m.config.Accepted && stored.shownIn(answer.ServeStatus)
	}
	// A head that restarts without fault tolerance forgets its config.
	if forgotten := m.dashboardAnswers() && m.config.Accepted && !m.inSync; forgotten || rejected && hasRun {
		resendAt = stored.IssuedAt.Add(resendDelay)
		if in.passed(resendAt) {
			m.config, m.inSync = m.config.nextRevision(stored.Current, stored.Capacity, in.now), false
		}
	}
	if m.applicationsRun() {
		m.config.Masked = nil
	}
	return m, resendAt
}

// withDesiredConfig returns the member with a new revision, if it is to have another config or capacity.
// Any edit of the spec also retries a config that has failed.
func (in *inputs) withDesiredConfig(r rollout, m member) member {
	config, capacity := in.desiredConfig(r, m), m.status.TargetCapacity
	retry := m.isTarget && in.edited && m.deployBlocker() != nil
	newConfig := retry || !bytes.Equal(config, m.config.Current)
	if config == nil || !newConfig && ptr.Equal(capacity, m.config.Capacity) {
		return m
	}
	if newConfig {
		m.config.Unverified = m.unverifiedAfter(config)
	}
	m.config, m.inSync, m.rejection = m.config.nextRevision(config, capacity, in.now), false, ""
	return m
}

func (in *inputs) desiredConfig(r rollout, m member) json.RawMessage {
	switch {
	case m.role == roleActive && m.config.Current == nil && m.notYetPolled():
		return nil // First learn what it runs, to have something to go back to.
	// A recovered config that differs is kept. Once it is stored, an upgrade begins.
	case m.isTarget && !in.recoveredConfigDiffers(m):
		return withProxyOptionsOf(in.specConfig, m.config.Current) // They differ only if upgrades are off.
	case m.role == roleActive && m.config.isUnverified() && in.revertsToLastGood(r.with(m)):
		return m.config.LastGood
	}
	return m.config.Current
}

// revertsToLastGood reports whether the active cluster should drop an unverified config that the spec no
// longer asks of it: because it has failed, or because traffic is waiting to come back.
func (in *inputs) revertsToLastGood(r rollout) bool {
	late := in.strategy.deadline > 0 && r.pending.isTarget && r.active.down() // Its own deadline no longer runs.
	failed := late || in.failureHasLasted(r, r.active) || r.active.rejectedWithoutEffect()
	return r.rolledBack || in.specErrors == nil && (failed || r.splitBegun() && !r.hasTarget())
}

// serveWants polls a ready head. It sends a revision only once that is stored.
func (m member) serveWants(stored serveConfig) []rayquery.ServeWant {
	if !m.headReady() {
		return nil
	}
	want := rayquery.ServeWant{Cluster: rayquery.ClusterOf(m.cluster.RayCluster)}
	if stored.Current != nil && m.config.revision() == stored.revision() && !m.config.Accepted {
		want.Deploy = &rayquery.Deploy{Revision: stored.revision(), Config: stored.requestBody()}
	}
	return []rayquery.ServeWant{want}
}

func (m member) planConfigSecret(desired *corev1.Secret, stored serveConfig) step {
	live := m.cluster.ConfigSecret
	if live == nil {
		return writeStep(change.Create(desired))
	}
	updated := live.DeepCopy()
	updated.Data = desired.Data
	metav1.SetMetaDataLabel(&updated.ObjectMeta, rayv1.LabelCluster, m.name())
	switch write := change.Update(live, updated); {
	case maps.EqualFunc(live.Data, updated.Data, bytes.Equal) && maps.Equal(live.Labels, updated.Labels):
		return step{}
	case stored.Current != nil && !stored.Accepted && m.config.Accepted:
		return writeStepWithEvent(write, "ServeApplications", "RayCluster %s accepted its Serve config", m.name())
	default:
		return writeStep(write)
	}
}
