package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// proxyDefaults holds the keys of a Serve config that Ray reads only when it starts Serve. It accepts
// a later change of them, and ignores it. The values are the defaults that every Ray shares.
var proxyDefaults = map[string]any{
	"proxy_location": "EveryNode",
	"http_options":   map[string]any{"host": "0.0.0.0", "port": 8000.0, "root_path": ""},
	"grpc_options":   map[string]any{"port": 9000.0, "grpc_servicer_functions": []any{}},
}

// changedProxyOptions lists those keys, where two configs differ in them. A missing config differs in none.
func changedProxyOptions(a, b json.RawMessage) []string {
	if a == nil || b == nil || string(a) == string(b) {
		return nil
	}
	fieldsA, fieldsB := fieldsOf(a), fieldsOf(b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(proxyDefaults)), func(key string) bool {
		return reflect.DeepEqual(proxyOption(fieldsA, key), proxyOption(fieldsB, key))
	})
}

// proxyOption returns the value of such a key, with its defaults filled in.
func proxyOption(fields map[string]json.RawMessage, key string) any {
	var value any
	if json.Unmarshal(fields[key], &value) != nil || value == nil {
		return proxyDefaults[key]
	}
	options, isObject := value.(map[string]any)
	defaults, hasDefaults := proxyDefaults[key].(map[string]any)
	if !isObject || !hasDefaults {
		return value
	}
	filled := maps.Clone(defaults)
	maps.DeleteFunc(options, func(_ string, option any) bool { return option == nil })
	maps.Copy(filled, options)
	return filled
}

// withProxyOptionsOf returns config with the proxy's options of another.
func withProxyOptionsOf(config, other json.RawMessage) json.RawMessage {
	changed := changedProxyOptions(config, other)
	if len(changed) == 0 {
		return config
	}
	fields, kept := fieldsOf(config), fieldsOf(other)
	for _, key := range changed {
		delete(fields, key)
		if kept[key] != nil {
			fields[key] = kept[key]
		}
	}
	return encode(fields)
}

// unappliedProxyOptions lists the proxy's options in the spec that a cluster was not started with.
func (in *inputs) unappliedProxyOptions(cluster *Cluster) string {
	return strings.Join(changedProxyOptions(in.specConfig, readServeConfig(cluster.ConfigSecret).Current), ", ")
}

// proxyBlocker tells why no pod of a cluster has a healthy proxy, if its config is the reason.
func (in *inputs) proxyBlocker(m member) *raystatus.Blocker {
	if !m.inSync || m.hasEndpoint() {
		return nil
	}
	fields, excluded := fieldsOf(m.config.Current), in.service.Spec.ExcludeHeadPodFromServeSvc
	http, _ := proxyOption(fields, "http_options").(map[string]any)
	var blocker *raystatus.Blocker
	switch location, port := proxyOption(fields, "proxy_location"), fmt.Sprint(http["port"]); {
	case location == "Disabled":
		blocker = m.waiting("proxy_location is Disabled, so no pod can take requests")
	case location == "HeadOnly" && excluded:
		blocker = m.waiting("proxy_location is HeadOnly, but excludeHeadPodFromServeSvc keeps requests from the head")
	case port != fmt.Sprint(m.cluster.servePort()) && (excluded || m.cluster.Proxy.Failing()):
		blocker = m.waiting("Serve listens on port %s (http_options.port), but requests go to port %d: "+
			"give the Ray containers a port named serve with the number %[1]s", port, m.cluster.servePort())
	}
	if blocker == nil || !m.applicationsRun() { // A sidecar that forwards the port may still be starting.
		return blocker
	}
	return stalled(rayv1.ReasonProxyUnreachable, blocker)
}
