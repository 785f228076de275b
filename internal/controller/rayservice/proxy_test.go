package rayservice

import (
	"strings"
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func withOptions(options string) func(*rayv1.RayServiceSpec) {
	return func(spec *rayv1.RayServiceSpec) { spec.ServeConfigV2 += options + "\n" }
}

func TestAnEditOfTheProxysOptionsTakesANewCluster(t *testing.T) {
	for options, needsCluster := range map[string]bool{
		"http_options: {request_timeout_s: 5}":              true,
		"grpc_options: {grpc_servicer_functions: [pb.add]}": true,
		"proxy_location: HeadOnly":                          true,
		"proxy_location: EveryNode":                         false,
		"http_options: {host: 0.0.0.0, port: 8000}":         false,
		"logging_config: {log_level: DEBUG}":                false,
	} {
		w := serving(t)
		w.dropNoRequest()
		for _, edit := range []func(*rayv1.RayServiceSpec){withOptions(options), module("a")} {
			before := w.active()
			w.edit(edit)
			w.settle()
			if w.wantOnly("one", "a"); (w.active() != before) != needsCluster {
				t.Errorf("%s: want a new cluster: %t", options, needsCluster)
			}
		}
	}
}

func TestWithUpgradesOffAnEditOfTheProxysOptionsIsReported(t *testing.T) {
	w := serving(t, upgradeBy(rayv1.RayServiceUpgradeNone))
	w.edit(module("b"), withOptions("http_options: {port: 9000}"))
	w.settle()
	w.active().loseHead(w)
	w.settle()
	if w.wantOnly("one", "b"); !strings.Contains(ignoredIn(w), "http_options") {
		t.Errorf("ignored: %q", ignoredIn(w))
	}
}

func TestAProxyThatRequestsCannotReachIsTheCause(t *testing.T) {
	for options, parts := range map[string][]string{
		"http_options: {port: 9000}": {"port 9000", "port 8000"},
		"proxy_location: Disabled":   {"Disabled"},
		"proxy_location: HeadOnly":   {"HeadOnly", "excludeHeadPodFromServeSvc"},
	} {
		w := newWorld(t, withOptions(options))
		w.service.Spec.ExcludeHeadPodFromServeSvc = strings.HasPrefix(options, "proxy_location")
		w.run(30)
		w.wantCause(parts...)
		w.wantCondition(rayv1.ConditionStalled, "True", rayv1.ReasonProxyUnreachable)
	}
}
