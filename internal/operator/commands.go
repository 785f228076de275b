package operator

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/remora-ray/remora/internal/operator/config"
	"github.com/remora-ray/remora/internal/shared/crds"
	"github.com/remora-ray/remora/internal/user/preflight"
)

const (
	operatorUsage = `Remora runs Ray on Kubernetes.

Usage:
  remora [flags]             run the operator
  remora preflight [flags]   say what taking over from KubeRay would do
  remora crds [--apply]      print the CRDs, or install or upgrade them
`
	preflightUsage = `Says what taking over from KubeRay would do to each object, and changes nothing.

Usage: remora preflight [--json] [the flags that the operator will get]

Exit status: 0 safe; 2 a pod would restart or an object be refused; 3 safe once KubeRay is gone;
1 the check failed.
`
)

// Main runs the command that args name, and returns the exit status.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) (status int) {
	var err error
	switch command := append(args, "")[0]; command {
	case "preflight":
		status, err = runPreflight(ctx, args[1:], stdout, stderr)
	case "crds":
		err = runCRDs(ctx, args[1:], stdout)
	default:
		err = runOperator(ctx, args, stdout)
	}
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(stderr, "remora:", err)
		return 1
	}
	return status
}

func runOperator(ctx context.Context, args []string, stdout io.Writer) error {
	s, err := config.Parse(config.Command{Usage: operatorUsage}, args, os.Getenv, stdout)
	if err != nil {
		return err
	}
	s.WarnOfMisspelt(os.Environ())
	return Run(ctx, s)
}

func runPreflight(ctx context.Context, args []string, stdout, stderr io.Writer) (status int, err error) {
	log.SetLogger(logr.Discard())
	var asJSON bool
	bind := func(flags *flag.FlagSet) { flags.BoolVar(&asJSON, "json", false, "Print the report as JSON.") }
	s, err := config.Parse(config.Command{Usage: preflightUsage, Flags: bind}, args, os.Getenv, stdout)
	if err != nil {
		return 0, err
	}
	for _, warning := range s.Warnings {
		fmt.Fprintln(stderr, "Warning:", warning)
	}
	connection, err := connect(s)
	if err != nil {
		return 0, err
	}
	report, err := preflight.Check(ctx, connection.api, preflightOptions(s))
	switch {
	case err != nil:
		return 0, err
	case asJSON:
		return report.ExitStatus(), json.NewEncoder(stdout).Encode(report)
	default:
		return report.ExitStatus(), report.Print(stdout)
	}
}

func preflightOptions(s *config.Settings) preflight.Options {
	options := preflight.Options{
		Namespaces:            s.Namespaces,
		Manifest:              s.Manifest,
		Limits:                s.Limits,
		EntrypointShell:       s.EntrypointShell,
		DeleteSurplus:         s.DeleteSurplus,
		NoIncrementalUpgrades: !s.Gates[config.GateIncrementalUpgrade],
		NoUpgradeByDefault:    !s.ZeroDowntime,
		DeleteFinishedJobs:    s.DeleteFinishedJobs,
		NoRedisCleanup:        !s.RedisCleanup,
	}
	if s.LeaderElection && s.LeaseName == preflight.LeaseName {
		options.LeaseNamespace = s.LeaseNamespace
	}
	return options
}

func runCRDs(ctx context.Context, args []string, stdout io.Writer) error {
	log.SetLogger(logr.Discard())
	s := &config.Settings{}
	flags := flag.NewFlagSet("remora crds", flag.ContinueOnError)
	s.BindKubeconfig(flags)
	apply := flags.Bool("apply", false, "Install or upgrade the CRDs, instead of printing them.")
	switch err := flags.Parse(args); {
	case err != nil:
		return err
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q (see remora crds --help)", flags.Arg(0))
	case !*apply:
		return crds.Print(stdout)
	}
	connection, err := connect(s)
	if err != nil {
		return err
	}
	writer, err := client.New(connection.api, client.Options{})
	if err != nil {
		return err
	}
	return crds.Apply(ctx, writer, stdout)
}
