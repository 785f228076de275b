package config

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func parse(env map[string]string, args ...string) (*Settings, error) {
	return Parse(Command{}, args, func(name string) string { return env[name] }, io.Discard)
}

func configFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return "--config=" + path
}

const configHeader = "apiVersion: config.ray.io/v1alpha1\nkind: Configuration\n"

func TestKubeRaysFlagsAndVariablesAreRead(t *testing.T) {
	s, err := parse(
		map[string]string{
			"ENABLE_PROBES_INJECTION": "FALSE", "ENABLE_LOGIN_SHELL": "1", "RAYJOB_STATUS_CHECK_TIMEOUT_SECONDS": "7",
			"KUBERNETES_SERVICE_HOST": "fd00::1",
		},
		"-watch-namespace", "b, a,b", "--enable-leader-election=false", "--qps", "100", "--zap-log-level=debug",
		"--forced-cluster-upgrade",
		"--feature-gates=RayCronJob=false, RayMultiHostIndexing=false")
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(s.Namespaces, []string{"a", "b"}) || s.LeaderElection || s.JobStatusTimeout != 7*time.Second ||
		!s.RedisCleanup ||
		!s.Manifest.NoProbes || s.Manifest.LoginShell || !s.Manifest.NoMultiHostIndexing || !s.Manifest.IPv6 {
		t.Errorf("got %+v", s)
	}
	if len(s.Warnings) != 2 || !strings.Contains(s.Warnings[0], "ENABLE_LOGIN_SHELL") ||
		!strings.Contains(s.Warnings[1], "--qps") {
		t.Errorf("warned of %q", s.Warnings)
	}
}

func TestFlagsWinOverTheConfigFileHoweverItWasSaved(t *testing.T) {
	const text = configHeader +
		"qps: 500\nburst: 1000000\nreconcileConcurrency: 0\nwatchNamespace: a\nenableLeaderElection: false\nqsp: 1\n" +
		"headSidecarContainers:\n- {name: side, image: x, imgae: x}\ndefaultPodLabels: {team: research}\n"
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "---\n" + text} {
		s, err := parse(nil, configFile(t, saved), "--qps=900")
		if err != nil {
			t.Fatal(err)
		}
		if s.QPS != 900 || s.Burst != 1_000_000 || s.Concurrency != defaultConcurrency || s.LeaderElection ||
			len(s.Namespaces) != 1 ||
			s.Manifest.HeadSidecars[0].Name != "side" || s.Manifest.DefaultLabels["team"] != "research" {
			t.Errorf("got %+v", s)
		}
		if len(s.Warnings) != 2 || !strings.Contains(s.Warnings[0], "imgae") ||
			!strings.Contains(s.Warnings[1], "qsp") {
			t.Errorf("warned of %q", s.Warnings)
		}
	}
}

func TestABadSettingIsNamed(t *testing.T) {
	for arg, want := range map[string]string{
		"--watch-namespaces=a":                    "-watch-namespaces",
		"--watch-namespace=A":                     `"A" is not a namespace`,
		"false":                                   "--name=false",
		"--feature-gates=RayCronJobs=true":        `unknown gate "RayCronJobs"`,
		"--feature-gates=RayCronJob":              "needs =true or =false",
		"--log-stdout-encoder=xml":                "json or console",
		"--reconcile-concurrency=0":               "--reconcile-concurrency",
		"--leader-election-lease-duration=2.5s":   "whole seconds",
		"--history-server=history":                "is not NAMESPACE/SERVICE",
		"--history-intake-url=localhost:8084":     "expected a URL",
		"--history-intake-url=http://localhost":   "needs --history-server",
		"--config=/absent":                        "--config /absent",
		configFile(t, "qps: 1"):                   "needs apiVersion",
		configFile(t, configHeader+"qps: plenty"): "qps: invalid value",
	} {
		if _, err := parse(nil, arg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", arg, err, want)
		}
	}
}

func TestAMisspeltSettingGetsASuggestion(t *testing.T) {
	if _, err := parse(nil, "--watch-namespaces=a"); err == nil ||
		!strings.Contains(err.Error(), "did you mean --watch-namespace?") {
		t.Errorf("got %v", err)
	}
	s, err := parse(nil, configFile(t, configHeader+"watchnamespaces: a"))
	if err != nil {
		t.Fatal(err)
	}
	s.WarnOfMisspelt([]string{
		"HOME=/", "KUBERNETES_SERVICE_PORT=443", "CLUSTER_NAME=a", "CLUSTER_DOMAIN=b", "ENABLE_PROBE_INJECTION=false",
	})
	if len(s.Warnings) != 2 || !strings.HasSuffix(s.Warnings[0], "mean watchNamespace?") ||
		!strings.HasSuffix(s.Warnings[1], "mean ENABLE_PROBES_INJECTION?") {
		t.Errorf("warned of %q", s.Warnings)
	}
}
