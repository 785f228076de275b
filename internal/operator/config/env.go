package config

import (
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// readEnv reads KubeRay's variables. A value that it would ignore is ignored here too, with a warning.
func (s *Settings) readEnv(lookUp func(string) string) {
	getenv := func(name string) string {
		s.variables = append(s.variables, name)
		return lookUp(name)
	}
	boolean := func(name string, fallback bool) bool {
		value := getenv(name)
		if strings.EqualFold(value, strconv.FormatBool(!fallback)) {
			return !fallback
		}
		if value != "" && !strings.EqualFold(value, strconv.FormatBool(fallback)) {
			s.warn("%s=%q is neither true nor false, and is taken as %t", name, value, fallback)
		}
		return fallback
	}
	seconds := func(name string, least int64) time.Duration {
		const fallback = 5 * time.Minute
		value, err := strconv.ParseInt(getenv(name), 10, 32)
		if err == nil && value >= least {
			return time.Duration(value) * time.Second
		}
		if getenv(name) != "" {
			s.warn("%s=%q is not a whole number of at least %d, and is taken as %.0f",
				name, getenv(name), least, fallback.Seconds())
		}
		return fallback
	}

	s.Manifest.ClusterDomain = getenv("CLUSTER_DOMAIN")
	s.Manifest.NoWaitForHead = !boolean("ENABLE_INIT_CONTAINER_INJECTION", true)
	s.Manifest.NoProbes = !boolean("ENABLE_PROBES_INJECTION", true)
	s.Manifest.HeadClusterIP = boolean("ENABLE_RAY_HEAD_CLUSTER_IP_SERVICE", false)
	s.Manifest.FixedHeadName = boolean("ENABLE_DETERMINISTIC_HEAD_POD_NAME", false)
	s.Manifest.LoginShell = boolean("ENABLE_LOGIN_SHELL", false)
	s.RedisCleanup = boolean("ENABLE_GCS_FT_REDIS_CLEANUP", true)
	s.DeleteSurplus = boolean("ENABLE_RANDOM_POD_DELETE", false)
	s.IngressOnOpenShift = boolean("USE_INGRESS_ON_OPENSHIFT", false)
	s.ZeroDowntime = boolean("ENABLE_ZERO_DOWNTIME", true)
	s.DeleteFinishedJobs = boolean("DELETE_RAYJOB_CR_AFTER_JOB_FINISHES", false)
	// KubeRay ignores another spelling, and an install that relies on that has no certificate.
	s.Webhooks.Enabled = getenv("ENABLE_WEBHOOKS") == "true"
	if boolean("ENABLE_WEBHOOKS", false) && !s.Webhooks.Enabled {
		s.warn("ENABLE_WEBHOOKS must be true in lower case, so the webhooks are off")
	}
	s.JobEndGracePeriod = seconds("RAYJOB_DEPLOYMENT_STATUS_TRANSITION_GRACE_PERIOD_SECONDS", 0)
	s.JobStatusTimeout = seconds("RAYJOB_STATUS_CHECK_TIMEOUT_SECONDS", 1)
	if name := "RAYCLUSTER_DEFAULT_REQUEUE_SECONDS_ENV"; getenv(name) != "" {
		s.warn("%s has no effect: a cluster is reconciled when something has changed", name)
	}

	// The API server's Service is of the cluster's first address family.
	apiServer, _ := netip.ParseAddr(lookUp("KUBERNETES_SERVICE_HOST"))
	s.Manifest.IPv6 = apiServer.Is6()
}
