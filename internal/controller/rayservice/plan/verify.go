package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// untried is what an edit in place has changed, and has yet to run. It holds applications and, once
// Ray calls one RUNNING, those of its deployments that have had no replica. Ray says RUNNING of a
// deployment that scales from zero before it has ever called the constructor.
type untried map[string][]string

// changedApplications returns the applications of a config that another lacks, or has otherwise.
func changedApplications(config, other json.RawMessage) untried {
	changed, others := untried{}, applicationsOf(other)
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

// without returns what is left to try, given Ray's answer about the config.
func (u untried) without(applications map[string]ray.Application) untried {
	left := untried{}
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
func (u untried) onlyIdle() bool {
	for _, idle := range u {
		if idle == nil {
			return false
		}
	}
	return len(u) > 0
}

// explains reports whether the edit can be why an application has failed.
func (u untried) explains(name string, application ray.Application) bool {
	idle, changed := u[name]
	failed := func(deployment string) bool { return application.Deployments[deployment].Failed() }
	return changed && (idle == nil || slices.ContainsFunc(idle, failed))
}

// beginTrial notes what a config that is about to be issued to a cluster changes there.
func (p *pass) beginTrial(m *member, config json.RawMessage) {
	r, before := &m.record, m.record.Untried
	if r.Untried = nil; m != p.active || r.Proven == nil {
		return
	}
	r.Untried = changedApplications(config, r.Proven)
	edited := changedApplications(config, r.Config)
	maps.DeleteFunc(r.Untried, func(name string, _ []string) bool {
		if application := m.cluster.Serve.Applications[name]; m.inStep && application.Failed() {
			return !before.explains(name, application) // One that fails by itself has nothing to go back to.
		}
		_, wasUntried := before[name]
		_, isEdited := edited[name]
		return !wasUntried && !isEdited
	})
}

// followTrial makes a config the proven one once it has run.
func (p *pass) followTrial(m *member) {
	r := &m.record
	if m == p.active && p.rolledBack() && r.onTrial() {
		return // It is about to be undone, as the status says, even if it has recovered since.
	}
	if m.inStep {
		r.Untried = r.Untried.without(m.cluster.Serve.Applications)
	}
	// Idle deployments may stay so for ever, and a rollback is to undo the last edit alone.
	superseded := r.Untried.onlyIdle() && p.invalid == nil && r.FailingSince.IsZero() &&
		(m != p.target || !r.knows(p.configFor(m)))
	if superseded || m.running() && len(r.Untried) == 0 {
		r.Proven, r.Untried = r.Config, nil
	}
}

// knows reports whether a config is the cluster's own, or the one that it would go back to.
func (r record) knows(config json.RawMessage) bool {
	return bytes.Equal(r.Config, config) || bytes.Equal(r.Proven, config)
}
