package plan

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// The keys of a cluster's Secret. A new layout gets a new key for its state.
const (
	keyConfig = "config.json"
	keyProven = "proven.json"
	keyState  = "state-v1.json"
)

// record is the Serve config of one cluster. It is stored before it is sent, so that whichever
// operator comes next sends the same config to the same cluster.
type record struct {
	// Config is what the cluster is to run, and Proven the last config that ran on it in full.
	Config json.RawMessage `json:"-"`
	Proven json.RawMessage `json:"-"`
	// Capacity, if set, overrides the config's target_capacity.
	Capacity *int32 `json:"capacity,omitempty"`
	// IssuedAt names this request to Ray, and Accepted says that Ray has taken it.
	IssuedAt time.Time `json:"issuedAt"`
	Accepted bool      `json:"accepted"`
	// Untried is what Config changes against Proven, and has yet to run.
	Untried untried `json:"untried,omitempty"`
	// FailingSince is when this request was first seen with its present fault.
	FailingSince time.Time `json:"failingSince,omitzero"`
	// Masked are secrets of earlier configs, which Ray may quote until this one runs.
	Masked []string `json:"masked,omitempty"`
}

// readRecord reads a missing or damaged Secret as an empty record.
func readRecord(secret *corev1.Secret) record {
	var r record
	if secret == nil || json.Unmarshal(secret.Data[keyState], &r) != nil || fieldsOf(secret.Data[keyConfig]) == nil {
		return record{}
	}
	r.Config = secret.Data[keyConfig]
	if proven := secret.Data[keyProven]; fieldsOf(proven) != nil {
		r.Proven = proven
	}
	return r
}

func (r record) data() map[string][]byte {
	data := map[string][]byte{keyConfig: r.Config, keyState: encode(r)}
	if r.Proven != nil {
		data[keyProven] = r.Proven
	}
	return data
}

func (r record) revision() string { return r.IssuedAt.UTC().Format(time.RFC3339Nano) }

// onTrial reports a config that has replaced a proven one and has not yet run in full.
func (r record) onTrial() bool { return r.Proven != nil && !bytes.Equal(r.Config, r.Proven) }

func (r record) asks(config json.RawMessage, capacity *int32) bool {
	return bytes.Equal(r.Config, config) && ptr.Equal(r.Capacity, capacity)
}

// issue makes the record a new request to Ray.
func (r *record) issue(config json.RawMessage, capacity *int32, now time.Time) {
	if !now.After(r.IssuedAt) {
		now = r.IssuedAt.Add(time.Nanosecond)
	}
	r.keepMasking(config)
	r.Config, r.Capacity, r.IssuedAt, r.Accepted, r.FailingSince = config, capacity, now.UTC(), false, time.Time{}
}

// request returns the body to send to Ray.
func (r record) request() json.RawMessage {
	if r.Capacity == nil {
		return r.Config
	}
	fields := fieldsOf(r.Config)
	fields["target_capacity"] = encode(r.Capacity)
	return encode(fields)
}

// recoverRecord rebuilds a record from what Ray runs, for a cluster that KubeRay deployed to or
// whose Secret is lost. The proxy's options come from the spec's config, as they matter only to a
// head that starts afresh.
func recoverRecord(status ray.ServeStatus, specConfig json.RawMessage, now time.Time) record {
	var applications []json.RawMessage
	for _, name := range slices.Sorted(maps.Keys(status.Applications)) {
		switch application := status.Applications[name]; {
		case application.Status == ray.AppDeleting:
		case fieldsOf(application.Config) == nil:
			return record{}
		default:
			applications = append(applications, application.Config)
		}
	}
	fields := map[string]json.RawMessage{"applications": encode(applications)}
	for key, value := range fieldsOf(specConfig) {
		if proxyDefaults[key] != nil {
			fields[key] = value
		}
	}
	if status.TargetCapacity != nil {
		fields["target_capacity"] = encode(status.TargetCapacity)
	}
	r := record{Config: encode(fields), IssuedAt: now.UTC(), Accepted: true}
	if len(applications) == 0 || len(r.Config) > validate.MaxServeConfig {
		return record{}
	}
	if status.AllRunning() {
		r.Proven = r.Config
	}
	return r
}

// fieldsOf returns the fields of a JSON object, or nil for anything else.
func fieldsOf(object json.RawMessage) map[string]json.RawMessage {
	var fields map[string]json.RawMessage
	if json.Unmarshal(object, &fields) != nil {
		return nil
	}
	return fields
}

// encode is for values that always have a JSON form.
func encode(value any) json.RawMessage {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
