package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// unverified holds, by name, the applications that an edit in place has changed and that have yet to run.
// The value is nil until Ray calls the application RUNNING, and then lists its idle deployments: those
// that have had no replica. Ray says RUNNING although it has never called their constructors.
type unverified map[string][]string

// changedApplications returns the applications of a config that another lacks, or has otherwise.
func changedApplications(config, other json.RawMessage) unverified {
	changed, others := unverified{}, applicationsOf(other)
	for name, entry := range applicationsOf(config) {
		if !reflect.DeepEqual(entry, others[name]) {
			changed[name] = nil
		}
	}
	return changed
}

// applicationsOf returns the applications as Ray keeps them: one with no logging_config gets the config's.
func applicationsOf(config json.RawMessage) map[string]map[string]any {
	var fields struct {
		Applications []map[string]any `json:"applications"`
		Logging      any              `json:"logging_config"`
	}
	if json.Unmarshal(config, &fields) != nil {
		return nil
	}
	applications := map[string]map[string]any{}
	for _, entry := range fields.Applications {
		if entry != nil && entry["logging_config"] == nil {
			entry["logging_config"] = fields.Logging
		}
		name, _ := entry["name"].(string)
		applications[cmp.Or(name, "default")] = entry
	}
	return applications
}

// withoutRunning returns what is left to verify, given Ray's answer about the config.
func (u unverified) withoutRunning(applications map[string]ray.Application) unverified {
	left := unverified{}
	for name, idle := range u {
		application := applications[name]
		if application.Status != ray.AppRunning {
			left[name] = idle
			continue
		}
		for _, deployment := range slices.Sorted(maps.Keys(application.Deployments)) {
			if (idle == nil || slices.Contains(idle, deployment)) && !application.Deployments[deployment].HasRun() {
				left[name] = append(left[name], deployment)
			}
		}
	}
	return left
}

// onlyIdle reports that nothing is left but deployments that wait for their first replica.
func (u unverified) onlyIdle() bool {
	notRunning := func(idle []string) bool { return idle == nil }
	return len(u) > 0 && !slices.ContainsFunc(slices.Collect(maps.Values(u)), notRunning)
}

// explains reports whether the edit can be why an application has failed.
func (u unverified) explains(name string, application ray.Application) bool {
	idle, changed := u[name]
	failed := func(deployment string) bool { return application.Deployments[deployment].Failed() }
	return changed && (idle == nil || slices.ContainsFunc(idle, failed))
}

// unverifiedAfter returns what is left to verify once a cluster is sent a config. Only an edit in place
// of the active cluster has anything.
func (m member) unverifiedAfter(config json.RawMessage) unverified {
	if m.role != roleActive || m.config.LastGood == nil {
		return nil
	}
	before, edited := m.config.Unverified, changedApplications(config, m.config.Current)
	after := changedApplications(config, m.config.LastGood)
	maps.DeleteFunc(after, func(name string, _ []string) bool {
		if application := m.cluster.Serve.Applications[name]; m.inSync && application.Failed() {
			return !before.explains(name, application) // One that fails by itself has nothing to go back to.
		}
		_, wasUnverified := before[name]
		_, isEdited := edited[name]
		return !wasUnverified && !isEdited
	})
	return after
}

// verifiedConfig returns a cluster's config with what has run taken off Unverified. Once all has, the
// config becomes the last good one.
func (in *inputs) verifiedConfig(r rollout, m member) serveConfig {
	if m.role == roleActive && r.rolledBack && m.config.isUnverified() {
		return m.config // It is about to be rolled back, as the status says, even if it has recovered since.
	}
	if m.inSync {
		m.config.Unverified = m.config.Unverified.withoutRunning(m.cluster.Serve.Applications)
	}
	// Idle deployments may stay so for ever, and a rollback is to undo the last edit alone.
	superseded := m.config.Unverified.onlyIdle() && in.specErrors == nil && m.config.FailingSince.IsZero() &&
		(!m.isTarget || !m.config.has(in.desiredConfig(r, m)))
	if superseded || m.applicationsRun() && len(m.config.Unverified) == 0 {
		m.config.LastGood, m.config.Unverified = m.config.Current, nil
	}
	return m.config
}
