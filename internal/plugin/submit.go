package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/fit"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/submit"
)

// defaultTTL leaves a moment to look at the dashboard or to read the log again.
const defaultTTL = 60

// submitFlags are the flags of job submit. A command that shares them calls add (and completePools), and then in order:
//
//   - validate, which also reads the folder's defaults file;
//   - prepare, which packs the folder, and takes the defaults' command if it is given none (see command);
//   - connect, unless it is a dry run, which fits the job to its namespace and checks what the flags name.
type submitFlags struct {
	build.JobOptions
	// all are the command's flags, own those that add gave it, and cluster those that describe a new cluster.
	all, own, cluster *pflag.FlagSet
	defaults          defaults

	env                        []string
	noDefaults                 bool
	file, workingDir           string
	runtimeEnv, runtimeEnvJSON string
	metadata, resources        string
	submission                 ray.Submission
	address                    addressFlags
	format                     format
	logStyle, logColour        string
	dryRun, noWait, verbose    bool
	timeout                    time.Duration
}

func submitCommand(a *app) *cobra.Command {
	var f submitFlags
	cmd := &cobra.Command{
		Use: "submit [flags] -- COMMAND [ARGUMENT...]", DisableFlagsInUseLine: true,
		Short: "Run a local folder as a job",
		Long: `Upload a folder, run a command in it as a RayJob, print its log, and exit with its status.

With Remora's server, the folder is stored in the cluster first. From then on the job needs this computer no more:
--no-wait returns, and Ctrl-C leaves the job running. Without the server, that is so once Ray has the job.

Each argument arrives as you typed it. A lone argument is a line for the cluster's shell.

A file ` + defaultsName + ` in the folder may hold defaults, under the flags' names and "command". Flags win.
Without --working-dir, the file is looked for in the current folder, which is then the one to upload.`,
		Example: `  # On a cluster of its own, which goes a minute after the job
  kubectl ray job submit --working-dir . --worker-gpu 1 -- python train.py --epochs 3

  # On a pool's warm cluster, with a package, a Secret, and results to fetch later
  kubectl ray job submit --pool gpu --working-dir . --pip wandb --secret wandb --output results -- python train.py

  # On an existing cluster
  kubectl ray job submit --ray-cluster dev --working-dir . -- 'python prepare.py && python train.py'

  # On the cluster that a RayJob's manifest describes
  kubectl ray job submit -f job.yaml --runtime-env env.yaml -- python train.py`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.validate(a); err != nil {
				return usageError(cmd, err)
			}
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 { // The script's flags would be taken for ours.
				return usageError(cmd, fmt.Errorf(`put "--" before the command, and %q after it`, args[0]))
			}
			return f.run(cmd.Context(), a, args)
		},
	}
	f.add(cmd.Flags())
	a.clusterFlag(cmd, &f.ExistingCluster, "Run on the existing cluster of this `name`")
	_ = cmd.MarkFlagDirname("working-dir")
	a.completePools(cmd)
	submitFormatFlag(cmd, &f.format)
	return cmd
}

func (a *app) completePools(cmd *cobra.Command) {
	_ = cmd.RegisterFlagCompletionFunc("pool",
		func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return completions(names("", a.objects(cmd, &v1alpha1.RayClusterPoolList{})), typed)
		})
}

func (f *submitFlags) add(all *pflag.FlagSet) {
	flags := pflag.NewFlagSet("submit", pflag.ContinueOnError)
	defer all.AddFlagSet(flags)
	f.all, f.own, f.cluster = all, flags, clusterFlags(&f.ClusterOptions, "--name")
	flags.AddFlagSet(f.cluster)
	metadataFlags(flags, &f.ClusterOptions)
	secretFlag(flags, &f.ClusterOptions)
	flags.StringVar(&f.Pool, "pool", "", "Run on a cluster of the RayClusterPool of this `name`")
	flags.Int32Var(&f.Priority, "priority", 0, "The job's rank in the pool's queue; a higher `number` goes first")
	flags.StringArrayVar(&f.env, "env", nil, "Set a variable: `NAME=VALUE`, or NAME for its value here (repeatable)")
	flags.StringArrayVar(&f.Pip, "pip", nil, "Install a `package`, or those of a requirements.txt (repeatable)")
	flags.Int32Var(&f.Retries, "retries", 0, "Run a failed job again up to this `number` of times, on a new cluster")
	flags.DurationVar(&f.Deadline, "deadline", 0,
		"Fail the job if an attempt takes this long, counting its wait for nodes or in a pool's queue (default: never)")
	flags.StringVar(&f.Output, "output", "", "Keep what the job writes to this `folder`, which is not uploaded")
	flags.BoolVar(&f.noDefaults, "no-defaults", false, "Ignore the folder's "+defaultsName)
	flags.StringVar(&f.Name, "name", "", "The RayJob's `name` (default: the folder's, with a random suffix)")
	flags.StringVarP(&f.file, "filename", "f", "", "A `file` with a RayJob in InteractiveMode")
	flags.Int32Var(&f.TTLSeconds, "ttl-seconds-after-finished", defaultTTL,
		"Delete the job's cluster this many `seconds` after its end; 0 with --pool, and with -f only if given")
	flags.BoolVar(&f.KeepCluster, "keep-cluster", false, "Leave the job's cluster running after its end")
	flags.BoolVar(&f.dryRun, "dry-run", false, "Check the folder, print the RayJob, and create nothing")
	flags.BoolVar(&f.noWait, "no-wait", false, "Return once the folder is safe in the cluster; print the job's name")
	flags.DurationVar(&f.timeout, "timeout", 0, "Give up if the cluster is not ready in this time (default: never)")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "Say more of each step")

	flags.StringVar(&f.workingDir, "working-dir", "", "The `folder` to upload and run in; or a .zip file, or its URI")
	flags.StringVar(&f.runtimeEnv, "runtime-env", "", "A YAML `file` with Ray's runtime environment")
	flags.StringVar(&f.runtimeEnvJSON, "runtime-env-json", "", "The runtime environment as `JSON`")
	flags.StringVar(&f.submission.ID, "submission-id", "", "Ray's `ID` for the job")
	flags.StringVar(&f.metadata, "metadata-json", "", "Strings for Ray to keep with the job, as `JSON`")
	flags.Float64Var(&f.submission.NumCPUs, "entrypoint-num-cpus", 0, "The CPUs to reserve for the command itself")
	flags.Float64Var(&f.submission.NumGPUs, "entrypoint-num-gpus", 0, "The GPUs to reserve for it")
	flags.Int64Var(&f.submission.Memory, "entrypoint-memory", 0, "The `bytes` of memory to reserve for it")
	flags.StringVar(&f.resources, "entrypoint-resources", "", "Custom resources to reserve for it, as `JSON`")
	flags.StringVar(&f.address.url, "address", "", "Call the dashboard at this `URL`, instead of forwarding a port")
	flags.StringVar(&f.address.headers, "headers", "",
		"HTTP headers for --address, as `JSON` (default: $RAY_JOB_HEADERS)")
	flags.StringVar(&f.address.verify, "verify", "true", "Check the certificate of --address: `true|false|CA-FILE`")
	flags.StringVar(&f.logStyle, "log-style", "auto", "With record, no spinner: `auto|record|pretty`")
	flags.StringVar(&f.logColour, "log-color", "auto", "Colour the plugin's own messages: `auto|true|false`")
}

// validate adds the folder's defaults, refuses flags that contradict each other, and applies those about the terminal.
func (f *submitFlags) validate(a *app) (err error) {
	groups := groupsOf(f.all)
	if f.Env, err = parseEnv(f.env); err != nil {
		return err
	}
	if err := cmp.Or(groups.parse(), refuseEmpty(f.all, "working-dir")); err != nil {
		return err
	}
	if err := f.readDefaults(a); err != nil {
		return err
	}
	groups.apply()
	return f.defaults.blame(f.check(a))
}

func (f *submitFlags) check(a *app) error {
	err := refuseEmpty(f.all, "ray-cluster", "pool", "queue", "output")
	for _, conflict := range f.conflicts() {
		err = cmp.Or(err, conflict.check(f.all))
	}
	style, colour := strings.ToLower(f.logStyle), strings.ToLower(f.logColour)
	switch {
	case err != nil:
		return err
	case f.Output == "json" || f.Output == "yaml":
		return fmt.Errorf("--output names a folder; for JSON give -o json, and for this folder write ./%s", f.Output)
	case f.TTLSeconds < 0 || f.timeout < 0:
		return errors.New("--ttl-seconds-after-finished and --timeout must not be negative")
	case !isAmount(f.submission.NumCPUs) || !isAmount(f.submission.NumGPUs) || f.submission.Memory < 0:
		return errors.New("--entrypoint-num-cpus, --entrypoint-num-gpus and --entrypoint-memory " +
			"must be numbers of 0 or more")
	case !slices.Contains([]string{"auto", "record", "pretty"}, style):
		return errors.New("--log-style must be auto, record or pretty")
	case !slices.Contains([]string{"auto", "true", "false"}, colour):
		return errors.New("--log-color must be auto, true or false")
	}
	a.animated = a.animated && style != "record"
	a.palette = colour == "true" || colour == "auto" && a.palette
	return nil
}

func isAmount(n float64) bool { return n >= 0 && !math.IsInf(n, 0) }

func (f *submitFlags) run(ctx context.Context, a *app, command []string) error {
	request, err := f.prepare(ctx, a, command)
	if err != nil {
		return err
	}
	if f.dryRun {
		job, err := submit.Preview(*request)
		if err != nil {
			return f.defaults.blame(err)
		}
		return a.printJob(job, f.format.chosen)
	}
	c, err := f.connect(ctx, a, request.Job)
	if err != nil {
		return err
	}
	if f.format.chosen == "json" {
		a = a.forJSON()
	}
	return f.defaults.blame(a.submit(ctx, c, *request))
}

// connect returns the client, once it has fitted the job to its namespace.
func (f *submitFlags) connect(ctx context.Context, a *app, job *rayv1.RayJob) (*ops.Client, error) {
	c, err := a.client()
	if err != nil {
		return nil, err
	}
	options := &f.ClusterOptions
	if f.file != "" { // A job from a file is only checked.
		if err := a.printNotes(fit.API{Kube: c.Kube}.Named(ctx, job, options)); err != nil {
			return nil, err
		}
		options = nil
	}
	c.OwnToken = cmp.Or(f.address.token(), c.OwnToken)
	return c, f.defaults.blame(a.printNotes(c.Fit(ctx, job, options)))
}
