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

// The keys of a cluster's Serve config Secret. A new layout gets a new key for its state.
const (
	keyCurrent  = "config.json"
	keyLastGood = "proven.json"
	keyState    = "state-v1.json"
)

// serveConfig is the content of one cluster's Serve config Secret. A config is stored before it is sent,
// so that whichever operator comes next sends the same config to the same cluster.
type serveConfig struct {
	// Current is what the cluster is to run, and LastGood the last config that ran on it in full.
	Current  json.RawMessage `json:"-"`
	LastGood json.RawMessage `json:"-"`
	// Capacity, if set, overrides the config's target_capacity.
	Capacity *int32 `json:"capacity,omitempty"`
	// IssuedAt identifies this revision, and Accepted says that Ray has taken it.
	IssuedAt time.Time `json:"issuedAt"`
	Accepted bool      `json:"accepted"`
	// Unverified is what Current changes against LastGood, and has yet to run.
	Unverified unverified `json:"untried,omitempty"`
	// FailingSince is when this revision was first seen with its present failure.
	FailingSince time.Time `json:"failingSince,omitzero"`
	// Masked are secrets of earlier configs, which Ray may quote until this one runs.
	Masked []string `json:"masked,omitempty"`
}

// readServeConfig reads a missing or damaged Secret as empty.
func readServeConfig(secret *corev1.Secret) (c serveConfig) {
	if secret == nil || json.Unmarshal(secret.Data[keyState], &c) != nil || fieldsOf(secret.Data[keyCurrent]) == nil {
		return serveConfig{}
	}
	c.Current = secret.Data[keyCurrent]
	if fieldsOf(secret.Data[keyLastGood]) != nil {
		c.LastGood = secret.Data[keyLastGood]
	}
	return c
}

func (c serveConfig) data() map[string][]byte {
	data := map[string][]byte{keyCurrent: c.Current, keyState: encode(c)}
	if c.LastGood != nil {
		data[keyLastGood] = c.LastGood
	}
	return data
}

func (c serveConfig) revision() string { return c.IssuedAt.UTC().Format(time.RFC3339Nano) }

// isUnverified reports a config that has replaced a good one and has not yet run in full.
func (c serveConfig) isUnverified() bool {
	return c.LastGood != nil && !bytes.Equal(c.Current, c.LastGood)
}

// has reports whether a config is the cluster's own, or the one that it would go back to.
func (c serveConfig) has(config json.RawMessage) bool {
	return bytes.Equal(c.Current, config) || bytes.Equal(c.LastGood, config)
}

// shownIn reports whether Ray still has a config that it has accepted.
func (c serveConfig) shownIn(status ray.ServeStatus) bool {
	sameCapacity := c.Capacity == nil || ptr.Equal(status.TargetCapacity, new(float64(*c.Capacity)))
	return len(status.Applications) > 0 && sameCapacity
}

// nextRevision returns a revision that has yet to be sent to Ray.
func (c serveConfig) nextRevision(config json.RawMessage, capacity *int32, now time.Time) serveConfig {
	if !now.After(c.IssuedAt) {
		now = c.IssuedAt.Add(time.Nanosecond)
	}
	return serveConfig{
		Current:    config,
		LastGood:   c.LastGood,
		Capacity:   capacity,
		IssuedAt:   now.UTC(),
		Unverified: c.Unverified,
		Masked:     c.secretsLeftBehind(config),
	}
}

func (c serveConfig) requestBody() json.RawMessage {
	if c.Capacity == nil {
		return c.Current
	}
	fields := fieldsOf(c.Current)
	fields["target_capacity"] = encode(c.Capacity)
	return encode(fields)
}

// recoverServeConfig rebuilds a config from what Ray runs, for a cluster that KubeRay deployed to or
// whose Secret is lost. The proxy's options come from the spec's config, as they matter only to a
// head that starts afresh.
func recoverServeConfig(status ray.ServeStatus, specConfig json.RawMessage, now time.Time) serveConfig {
	var applications []json.RawMessage
	for _, name := range slices.Sorted(maps.Keys(status.Applications)) {
		switch application := status.Applications[name]; {
		case application.Status == ray.AppDeleting:
		case fieldsOf(application.Config) == nil:
			return serveConfig{}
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
	c := serveConfig{Current: encode(fields), IssuedAt: now.UTC(), Accepted: true}
	if len(applications) == 0 || len(c.Current) > validate.MaxServeConfig {
		return serveConfig{}
	}
	if status.AllRunning() {
		c.LastGood = c.Current
	}
	return c
}

// fieldsOf returns the fields of a JSON object, or nil for anything else.
func fieldsOf(object json.RawMessage) (fields map[string]json.RawMessage) {
	_ = json.Unmarshal(object, &fields) // An error leaves it nil.
	return fields
}

func encode(value any) json.RawMessage {
	text, _ := json.Marshal(value) // API types, and what came from JSON, always encode.
	return text
}
