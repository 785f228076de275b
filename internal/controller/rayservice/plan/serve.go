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

// planHeadLabel keeps the head in the serve Service while its proxy is healthy. joining is as in slot.
func (in *inputs) planHeadLabel(cluster *Cluster) (decided step, joining bool) {
	head := cluster.Head()
	if head == nil {
		return step{}, false
	}
	probed := head.Status.PodIP != "" && !in.service.Spec.ExcludeHeadPodFromServeSvc
	if probed {
		decided.proxies = []rayquery.ProxyWant{{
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
		return decided, unknown
	}
	labelled := head.DeepCopy()
	metav1.SetMetaDataLabel(&labelled.ObjectMeta, rayv1.LabelServe, value)
	patch := change.Patch(head, labelled)
	decided.add(writeStepWithEvent(patch, "HeadPodServeLabel", "Set %s=%s on %s", rayv1.LabelServe, value, head.Name))
	return decided, serving
}

// planServe keeps a cluster's Serve config Secret up to date, and has Ray run the config as it is stored.
// It returns the slot with the next config, and with how Ray has taken it.
func (in *inputs) planServe(r rollout, s slot) (slot, step) {
	stored := readServeConfig(s.cluster.ConfigSecret)
	s, resendAt := in.withAnswer(s, stored)
	s.config.FailingSince = in.failingSince(r, s)
	s.config = in.verifiedConfig(r, s)
	s = in.withDesiredConfig(r, s)

	decided := step{serve: s.serveQuery(stored), wakeAt: change.NextAfter(in.now, resendAt, in.rollbackAt(r, s))}
	if s.role == rolePending && in.canRollBack(s) {
		decided.wakeAt = change.Earliest(decided.wakeAt, in.nextCrashExpiry(s.cluster))
	}
	if s.config.Current != nil {
		secret := manifest.ServeConfigSecret(s.cluster.RayCluster, s.config.data())
		decided.add(in.unlessNameTaken(secret, s.planConfigSecret(secret, stored)))
	}
	return s, decided
}

// withAnswer returns the slot with its stored config and with what Ray has made of that. resendAt is set
// if the config has to be sent again.
func (in *inputs) withAnswer(s slot, stored serveConfig) (_ slot, resendAt time.Time) {
	answer := s.cluster.Serve
	if stored.Current == nil {
		// Nobody has relied on what a pending target runs, so there is nothing to go back to.
		if s.dashboardAnswers() && (s.role == roleActive || !s.isTarget) {
			s.config = recoverServeConfig(answer.ServeStatus, in.specConfig, in.now)
		}
		return s, time.Time{}
	}
	s.config = stored
	rejected, hasRun := answer.RejectedRevision == stored.revision(), bytes.Equal(stored.Current, stored.LastGood)
	// Ray also rejects a config when its controller fails briefly, which is likelier if the config has run before.
	if rejected && hasRun && s.isTarget {
		s.transientRejection = answer.Rejection
	} else if rejected {
		s.rejection = answer.Rejection
	}
	if s.dashboardAnswers() {
		s.config.Accepted = stored.Accepted || answer.Revision == stored.revision()
		s.inSync = s.config.Accepted && stored.shownIn(answer.ServeStatus)
	}
	// A head that restarts without fault tolerance forgets its config.
	if forgotten := s.dashboardAnswers() && s.config.Accepted && !s.inSync; forgotten || rejected && hasRun {
		resendAt = stored.IssuedAt.Add(resendDelay)
		if in.passed(resendAt) {
			s.config, s.inSync = s.config.nextRevision(stored.Current, stored.Capacity, in.now), false
		}
	}
	if s.applicationsRun() {
		s.config.Masked = nil
	}
	return s, resendAt
}

// withDesiredConfig returns the slot with a new revision, if it is to have another config or capacity.
// Any edit of the spec also retries a config that has failed.
func (in *inputs) withDesiredConfig(r rollout, s slot) slot {
	config, capacity := in.desiredConfig(r, s), s.status.TargetCapacity
	retry := s.isTarget && in.edited && s.deployBlocker() != nil
	newConfig := retry || !bytes.Equal(config, s.config.Current)
	if config == nil || !newConfig && ptr.Equal(capacity, s.config.Capacity) {
		return s
	}
	if newConfig {
		s.config.Unverified = s.unverifiedAfter(config)
	}
	s.config, s.inSync, s.rejection = s.config.nextRevision(config, capacity, in.now), false, ""
	return s
}

func (in *inputs) desiredConfig(r rollout, s slot) json.RawMessage {
	switch {
	case s.role == roleActive && s.config.Current == nil && s.notYetPolled():
		return nil // First learn what it runs, to have something to go back to.
	case s.isTarget && in.recoveredConfigDiffers(s):
		return s.config.Current // Once that is stored, an upgrade begins.
	case s.isTarget:
		return withProxyOptionsOf(in.specConfig, s.config.Current) // They differ only if upgrades are off.
	case s.role == roleActive && s.config.isUnverified() && in.revertsToLastGood(r.with(s)):
		return s.config.LastGood
	}
	return s.config.Current
}

// revertsToLastGood reports whether the active cluster should drop an unverified config that the spec no
// longer asks of it: because it has failed, or because traffic is waiting to come back.
func (in *inputs) revertsToLastGood(r rollout) bool {
	late := in.strategy.deadline > 0 && r.pending.isTarget && r.active.down() // Its own deadline no longer runs.
	failed := late || in.failureHasLasted(r, r.active) || r.active.rejectedWithoutEffect()
	return r.rolledBack || in.invalid == nil && (failed || r.splitBegun() && !r.hasTarget())
}

// serveQuery polls a ready head. It sends a revision only once that is stored.
func (s slot) serveQuery(stored serveConfig) []rayquery.ServeWant {
	if !s.headReady() {
		return nil
	}
	want := rayquery.ServeWant{Cluster: rayquery.ClusterOf(s.cluster.RayCluster)}
	if stored.Current != nil && s.config.revision() == stored.revision() && !s.config.Accepted {
		want.Deploy = &rayquery.Deploy{Revision: stored.revision(), Config: stored.requestBody()}
	}
	return []rayquery.ServeWant{want}
}

func (s slot) planConfigSecret(desired *corev1.Secret, stored serveConfig) step {
	live := s.cluster.ConfigSecret
	if live == nil {
		return writeStep(change.Create(desired))
	}
	updated := live.DeepCopy()
	updated.Data = desired.Data
	metav1.SetMetaDataLabel(&updated.ObjectMeta, rayv1.LabelCluster, s.name())
	switch write := change.Update(live, updated); {
	case maps.EqualFunc(live.Data, updated.Data, bytes.Equal) && maps.Equal(live.Labels, updated.Labels):
		return step{}
	case stored.Current != nil && !stored.Accepted && s.config.Accepted:
		return writeStepWithEvent(write, "ServeApplications", "RayCluster %s accepted its Serve config", s.name())
	default:
		return writeStep(write)
	}
}
