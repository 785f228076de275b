package config

import (
	"errors"
	"flag"
	"net/url"
	"strings"
	"time"

	webhookserver "sigs.k8s.io/controller-runtime/pkg/webhook"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/internal/shared/namespaces"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// flags defines every flag but --config and --version.
func (s *Settings) flags() *flag.FlagSet {
	flags := flag.NewFlagSet("remora", flag.ContinueOnError)
	s.BindKubeconfig(flags)
	s.bindManagerFlags(flags)
	s.bindWorkloadFlags(flags)
	s.Logging.bind(flags)
	s.Webhooks.bind(flags)
	s.RayCalls.bind(flags)
	return flags
}

// BindKubeconfig defines --kubeconfig, for a command that takes no other setting.
func (s *Settings) BindKubeconfig(flags *flag.FlagSet) {
	flags.StringVar(&s.Kubeconfig, "kubeconfig", "",
		"A kubeconfig `file`. The default is $KUBECONFIG, or the pod's own account.")
}

// bindManagerFlags defines how the operator itself runs.
func (s *Settings) bindManagerFlags(flags *flag.FlagSet) {
	flags.Func("watch-namespace", "Comma-separated `namespaces` to watch. The default is all.", s.setNamespaces)
	flags.Float64Var(&s.QPS, "qps", 0,
		"A limit on API requests per second. By default only the number in flight is bounded.")
	flags.IntVar(&s.Burst, "burst", 0, "How far requests may run ahead of --qps. The default is twice --qps.")
	flags.IntVar(&s.Concurrency, "reconcile-concurrency", defaultConcurrency,
		"How many objects of each kind are reconciled at once.")

	flags.BoolVar(&s.LeaderElection, "enable-leader-election", true, "Act only while holding the Lease.")
	flags.StringVar(&s.LeaseNamespace, "leader-election-namespace", "",
		"The Lease's `namespace`. The default is the operator's own.")
	flags.StringVar(&s.LeaseName, "leader-election-id", defaultLeaseName, "The Lease's `name`.")
	flags.DurationVar(&s.LeaseDuration, "leader-election-lease-duration", DefaultLeaseDuration,
		"The `time` after which a standby replaces a silent leader.")

	flags.StringVar(&s.MetricsAddress, "metrics-addr", ":8080", "The `address` of /metrics, or 0 for none.")
	flags.StringVar(&s.ProbeAddress, "health-probe-bind-address", ":8082",
		"The `address` of /healthz and /readyz, or 0 for none.")
	flags.StringVar(&s.ProfileAddress, "pprof-bind-address", "",
		"The `address` of Go's profiles, such as 127.0.0.1:6060. The default is none.")
	flags.BoolVar(&s.KubeRayMetrics, "enable-metrics", false,
		"Also export the kuberay_* series, one set for each object.")
}

// bindWorkloadFlags defines what the operator does with clusters, jobs and services.
func (s *Settings) bindWorkloadFlags(flags *flag.FlagSet) {
	flags.Var(s.Gates, "feature-gates", "KubeRay's feature `gates`, as Name=true,Other=false.")
	flags.StringVar(&s.Manifest.SubmitterImage, "submitter-image", "",
		"The `image` that submits jobs and issues certificates. Without it, the Ray image does both.")
	flags.Func("default-auth", "The `mode` of a new cluster without authOptions: token, the default, or disabled. "+
		"Disabled also turns off the default NetworkPolicies.", s.setDefaultAuth)
	flags.IntVar(&s.Limits.MaxPods, "max-cluster-pods", validate.DefaultMaxPods,
		"Refuse a cluster of more pods than this.")
	flags.BoolVar(&s.Manifest.CallsThroughAPIServer, "use-kubernetes-proxy", false, "Call Ray through the API server.")
	flags.Func("history-server",
		"The `NAMESPACE/SERVICE` of the remora-server that records logs and events. The default is none.",
		s.setHistoryServer)
	flags.Func("history-intake-url",
		"The `URL` at which an operator outside the cluster reaches that server's intake. The default is its Service.",
		s.setHistoryIntakeURL)
	flags.Func("entrypoint-shell",
		"The `shell` that first reads a RayJob's entrypoint: cluster, or submitter as in KubeRay. "+
			"The default is cluster, except for text that can only have been written for KubeRay's way.",
		s.setEntrypointShell)
	flags.Func("batch-scheduler", "The `scheduler` that starts a cluster's pods together: "+
		"volcano, yunikorn, kai-scheduler or scheduler-plugins.", s.setScheduler)
	flags.BoolVar(&s.impliesVolcano, "enable-batch-scheduler", false,
		"Deprecated: the same as --batch-scheduler=volcano.")
	flags.Bool("forced-cluster-upgrade", false, "Has no effect, as in KubeRay.")
}

func (s *Settings) setNamespaces(list string) (err error) {
	s.Namespaces, err = namespaces.Parse(list)
	return err
}

func (s *Settings) setDefaultAuth(text string) error {
	mode := rayv1.AuthMode(text)
	if mode != rayv1.AuthModeToken && mode != rayv1.AuthModeDisabled {
		return errors.New("expected token or disabled")
	}
	s.Manifest.NoDefaultToken = mode == rayv1.AuthModeDisabled
	return nil
}

func (s *Settings) setHistoryServer(text string) error {
	server, err := history.ParseServer(text)
	s.Manifest.HistoryServer = &server
	return err
}

func (s *Settings) setHistoryIntakeURL(text string) error {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return errors.New("expected a URL such as http://127.0.0.1:8084")
	}
	s.HistoryIntakeURL = strings.TrimSuffix(text, "/")
	return nil
}

func (s *Settings) setEntrypointShell(shell string) error {
	if shell != "" && shell != rayv1.EntrypointShellCluster && shell != rayv1.EntrypointShellSubmitter {
		return errors.New("must be cluster or submitter")
	}
	s.EntrypointShell = shell
	return nil
}

// RayCalls are the settings of calls to Ray. Zero stands for the default, which may depend on the route.
type RayCalls struct {
	Interval time.Duration
	Timeouts ray.Timeouts
}

func (r *RayCalls) bind(flags *flag.FlagSet) {
	flags.Func("ray-poll-interval",
		"The `time` between polls of a job or of Serve. The default is 1s, or 2s through the API server.",
		setDuration(&r.Interval))
	flags.Func("ray-request-timeout",
		"The `time` that a read from Ray may take. The default is 2s, or 10s through the API server.",
		setDuration(&r.Timeouts.Request))
	flags.Func("ray-submit-timeout",
		"The `time` that submitting or stopping a job, or listing what uses a cluster, may take. The default is 30s.",
		setDuration(&r.Timeouts.Submit))
	flags.Func("ray-deploy-timeout",
		"The `time` that Ray may take to accept a Serve config. The default is 2m.",
		setDuration(&r.Timeouts.Deploy))
}

func setDuration(target *time.Duration) func(string) error {
	return func(text string) (err error) {
		if *target, err = time.ParseDuration(text); err != nil || *target <= 0 {
			return errors.New("expected a positive time, such as 500ms or 10s")
		}
		return nil
	}
}

// Webhooks are the settings of the admission webhooks.
type Webhooks struct {
	Enabled bool
	Server  webhookserver.Options
}

func (w *Webhooks) bind(flags *flag.FlagSet) {
	flags.StringVar(&w.Server.Host, "webhook-host", "",
		"The `address` on which ENABLE_WEBHOOKS=true listens. The default is all.")
	flags.IntVar(&w.Server.Port, "webhook-port", webhookserver.DefaultPort, "The webhooks' `port`.")
	flags.StringVar(&w.Server.CertDir, "webhook-cert-dir", "/tmp/k8s-webhook-server/serving-certs",
		"The `folder` with the webhooks' tls.crt and tls.key.")
}
