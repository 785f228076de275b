package operator

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/gang"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/internal/shared/version"
	"github.com/remora-ray/remora/internal/user/preflight"
)

const (
	defaultConcurrency = 16
	defaultLeaseName   = preflight.LeaseName // KubeRay's, so that the two never act at once.
)

// Settings are everything that flags, the config file and the environment can say. They are read
// once, at start.
type Settings struct {
	Kubeconfig  string
	Namespaces  []string
	QPS         float64
	Burst       int
	Concurrency int

	LeaderElection bool
	LeaseNamespace string
	LeaseName      string
	LeaseDuration  time.Duration

	MetricsAddress string
	ProbeAddress   string
	ProfileAddress string
	KubeRayMetrics bool
	Webhooks       webhooks
	Logging        logging

	Gates    Gates
	Manifest manifest.Options
	Limits   validate.Limits
	RayCalls rayCalls

	// Scheduler is the batch scheduler, or nil.
	Scheduler      gang.Scheduler
	impliesVolcano bool

	// UseKubernetesProxy sends calls to Ray through the API server.
	UseKubernetesProxy bool
	// IngressOnOpenShift keeps to Ingresses although the cluster has Routes.
	IngressOnOpenShift bool
	// DeleteSurplus removes workers beyond replicas although the autoscaler has not named them.
	DeleteSurplus bool
	// RedisCleanup holds a deleted cluster until its keys are removed from Redis.
	RedisCleanup bool
	// ZeroDowntime gives a RayService without an upgrade strategy a new cluster on each change.
	ZeroDowntime bool
	// DeleteFinishedJobs makes shutdownAfterJobFinishes delete the RayJob itself.
	DeleteFinishedJobs bool
	// EntrypointShell is the default of a RayJob's annotation of that name.
	EntrypointShell string
	// JobEndGrace is how long a RayJob may stay Running after its Ray job has ended.
	JobEndGrace time.Duration
	// JobCheckTimeout is how long Ray may fail to answer before a RayJob fails.
	JobCheckTimeout time.Duration

	// Warnings are logged once there is a logger.
	Warnings []string
	// variables are the names of the environment variables that have a meaning.
	variables []string
}

// Parse reads the settings. A flag wins over the config file. For --help and --version it prints
// to out and returns flag.ErrHelp.
func Parse(args []string, getenv func(string) string, out io.Writer) (*Settings, error) {
	return parseFor(operatorUsage, func(*flag.FlagSet) {}, args, getenv, out)
}

// parseFor is Parse for a command, which may add flags of its own.
func parseFor(usage string, bind func(*flag.FlagSet), args []string, getenv func(string) string, out io.Writer) (*Settings, error) {
	s := &Settings{Gates: defaultGates()}
	flags := s.flags()
	bind(flags)
	configFile := flags.String("config", "", "A YAML `file` of kind Configuration. Flags win over it.")
	showVersion := flags.Bool("version", false, "Print the version and exit.")

	flags.SetOutput(io.Discard)
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprintln(out, usage)
		flags.SetOutput(out)
		flags.PrintDefaults()
		return nil, flag.ErrHelp
	case err != nil:
		return nil, fmt.Errorf("%w (%s)", err, flagHint(flags, err))
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q; the commands are preflight and crds, and a boolean flag is written as --name=false", flags.Arg(0))
	case *showVersion:
		fmt.Fprintln(out, "remora", version.Current)
		return nil, flag.ErrHelp
	}

	if *configFile != "" {
		if err := s.readConfig(*configFile, flags); err != nil {
			return nil, fmt.Errorf("--config %s: %w", *configFile, err)
		}
	}
	s.readEnv(getenv)
	s.applyGates()
	return s, errors.Join(s.chooseScheduler(), s.check())
}

func (s *Settings) flags() *flag.FlagSet {
	flags := flag.NewFlagSet("remora", flag.ContinueOnError)
	s.bindKubeconfig(flags)
	flags.Func("watch-namespace", "Comma-separated `namespaces` to watch. The default is all.", s.setNamespaces)
	flags.Float64Var(&s.QPS, "qps", 0, "A limit on API requests per second. By default only the number in flight is bounded.")
	flags.IntVar(&s.Burst, "burst", 0, "How far requests may run ahead of --qps. The default is twice --qps.")
	flags.IntVar(&s.Concurrency, "reconcile-concurrency", defaultConcurrency, "How many objects of each kind are reconciled at once.")

	flags.BoolVar(&s.LeaderElection, "enable-leader-election", true, "Act only while holding the Lease.")
	flags.StringVar(&s.LeaseNamespace, "leader-election-namespace", "", "The Lease's `namespace`. The default is the operator's own.")
	flags.StringVar(&s.LeaseName, "leader-election-id", defaultLeaseName, "The Lease's `name`.")
	flags.DurationVar(&s.LeaseDuration, "leader-election-lease-duration", defaultLeaseDuration, "The `time` after which a standby replaces a silent leader.")

	flags.StringVar(&s.MetricsAddress, "metrics-addr", ":8080", "The `address` of /metrics, or 0 for none.")
	flags.StringVar(&s.ProbeAddress, "health-probe-bind-address", ":8082", "The `address` of /healthz and /readyz, or 0 for none.")
	flags.StringVar(&s.ProfileAddress, "pprof-bind-address", "", "The `address` of Go's profiles, such as 127.0.0.1:6060. The default is none.")
	flags.BoolVar(&s.KubeRayMetrics, "enable-metrics", false, "Also export the kuberay_* series, one set for each object.")
	s.Logging.bind(flags)
	s.Webhooks.bind(flags)
	s.bindJobFlags(flags)
	s.bindGangFlags(flags)

	flags.Var(s.Gates, "feature-gates", "KubeRay's feature `gates`, as Name=true,Other=false.")
	flags.StringVar(&s.Manifest.SubmitterImage, "submitter-image", "", "The `image` that submits jobs and issues certificates. Without it, the Ray image does both.")
	flags.Func("default-auth", "The `mode` of a new cluster without authOptions: token, the default, or disabled. "+
		"Disabled also turns off the default NetworkPolicies.", s.setDefaultAuth)
	flags.IntVar(&s.Limits.MaxPods, "max-cluster-pods", validate.DefaultMaxPods, "Refuse a cluster of more pods than this.")
	flags.BoolVar(&s.UseKubernetesProxy, "use-kubernetes-proxy", false, "Call Ray through the API server.")
	s.RayCalls.bind(flags)

	flags.Bool("forced-cluster-upgrade", false, "Has no effect, as in KubeRay.")
	return flags
}

func (s *Settings) setNamespaces(list string) error {
	s.Namespaces = strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
	for _, name := range s.Namespaces {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("%q is not a namespace's name", name)
		}
	}
	slices.Sort(s.Namespaces)
	s.Namespaces = slices.Compact(s.Namespaces)
	return nil
}

func (s *Settings) setDefaultAuth(text string) error {
	mode := rayv1.AuthMode(text)
	if mode != rayv1.AuthModeToken && mode != rayv1.AuthModeDisabled {
		return errors.New("expected token or disabled")
	}
	s.Manifest.NoDefaultToken = mode == rayv1.AuthModeDisabled
	return nil
}

func (s *Settings) check() error {
	switch {
	case s.Concurrency < 1:
		return errors.New("--reconcile-concurrency must be at least 1")
	case s.Limits.MaxPods < 1:
		return errors.New("--max-cluster-pods must be at least 1")
	case s.LeaseDuration < 2*time.Second || s.LeaseDuration%time.Second != 0:
		return errors.New("--leader-election-lease-duration must be whole seconds, and at least 2s")
	case s.Burst < 0:
		return errors.New("--burst must not be negative")
	}
	if s.Concurrency == 1 {
		s.warn("--reconcile-concurrency=1 makes every object wait for the others; leave it unset")
	}
	if s.QPS > 0 && s.QPS <= 100 {
		s.warn("--qps=%g slows large clusters down; leave it unset", s.QPS)
	}
	return nil
}

func (s *Settings) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}
