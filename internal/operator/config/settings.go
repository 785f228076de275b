// Package config reads the operator's settings from flags, KubeRay's config file and the environment.
package config

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"time"

	"github.com/remora-ray/remora/internal/model/gang"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/internal/shared/version"
	"github.com/remora-ray/remora/internal/user/preflight"
)

// DefaultLeaseDuration is the default of --leader-election-lease-duration.
const DefaultLeaseDuration = 15 * time.Second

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
	Webhooks       Webhooks
	Logging        Logging

	Gates    Gates
	Manifest manifest.Options
	Limits   validate.Limits
	RayCalls RayCalls
	// HistoryIntakeURL, if set, is where flushes go in place of the history server's Service.
	HistoryIntakeURL string

	// Pools is set at the start, if the CRD of RayClusterPools is installed.
	Pools bool

	// Scheduler is the batch scheduler, or nil.
	Scheduler      gang.Scheduler
	impliesVolcano bool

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
	// JobEndGracePeriod is how long a RayJob may stay Running after its Ray job has ended.
	JobEndGracePeriod time.Duration
	// JobStatusTimeout is how long Ray may fail to answer before a RayJob fails.
	JobStatusTimeout time.Duration

	// Warnings are logged once there is a logger.
	Warnings []string
	// variables are the names of the environment variables that have a meaning.
	variables []string
}

// Command is a command that takes the operator's settings.
type Command struct {
	Usage string
	// Flags, unless nil, adds the command's own.
	Flags func(*flag.FlagSet)
}

// Parse reads the settings. A flag wins over the config file. For --help and --version it prints
// to out and returns flag.ErrHelp.
func Parse(command Command, args []string, getenv func(string) string, out io.Writer) (*Settings, error) {
	s := &Settings{Gates: defaultGates()}
	flags := s.flags()
	if command.Flags != nil {
		command.Flags(flags)
	}
	configFile := flags.String("config", "", "A YAML `file` of kind Configuration. Flags win over it.")
	showVersion := flags.Bool("version", false, "Print the version and exit.")

	flags.SetOutput(io.Discard)
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprintln(out, command.Usage)
		flags.SetOutput(out)
		flags.PrintDefaults()
		return nil, flag.ErrHelp
	case err != nil:
		return nil, fmt.Errorf("%w (%s)", err, flagHint(flags, err))
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q; the commands are preflight and crds, "+
			"and a boolean flag is written as --name=false", flags.Arg(0))
	case *showVersion:
		fmt.Fprintln(out, "remora", version.Current)
		return nil, flag.ErrHelp
	}

	if *configFile != "" {
		if err := s.readFile(*configFile, flags); err != nil {
			return nil, fmt.Errorf("--config %s: %w", *configFile, err)
		}
	}
	s.readEnv(getenv)
	s.applyGates()
	return s, errors.Join(s.chooseScheduler(), s.validate())
}

func (s *Settings) validate() error {
	switch {
	case s.Concurrency < 1:
		return errors.New("--reconcile-concurrency must be at least 1")
	case s.Limits.MaxPods < 1:
		return errors.New("--max-cluster-pods must be at least 1")
	case s.LeaseDuration < 2*time.Second || s.LeaseDuration%time.Second != 0:
		return errors.New("--leader-election-lease-duration must be whole seconds, and at least 2s")
	case s.HistoryIntakeURL != "" && s.Manifest.HistoryServer == nil:
		return errors.New("--history-intake-url needs --history-server")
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
