package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/rand"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/pack"
	"github.com/remora-ray/remora/internal/user/submit"
)

// defaultTTL leaves a moment to look at the dashboard or to read the log again.
const defaultTTL = 60

// submitFlags are the flags of job submit.
type submitFlags struct {
	build.JobOptions
	all, cluster *pflag.FlagSet

	file, workingDir           string
	runtimeEnv, runtimeEnvJSON string
	metadata, resources        string
	submission                 ray.Submission
	address                    addressFlags
	logStyle, logColour        string
	dryRun, noWait, verbose    bool
	timeout                    time.Duration
}

func submitCommand(a *app) *cobra.Command {
	var f submitFlags
	cmd := &cobra.Command{
		Use: "submit [flags] -- COMMAND [ARGUMENT...]", DisableFlagsInUseLine: true,
		Short: "Run a local folder as a job",
		Long: `Create a RayJob, upload a folder to its cluster, run a command there, print its log, and exit with its
status. Ctrl-C leaves a job that has been submitted running.

Each argument arrives as you typed it. A lone argument is a line for the cluster's shell.`,
		Example: `  # On a cluster of its own, which goes a minute after the job
  kubectl ray job submit --working-dir . --worker-gpu 1 -- python train.py --epochs 3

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
	return cmd
}

func (f *submitFlags) add(flags *pflag.FlagSet) {
	f.all, f.cluster = flags, clusterFlags(&f.ClusterOptions, "--name")
	flags.AddFlagSet(f.cluster)
	metadataFlags(flags, &f.ClusterOptions)
	flags.StringVar(&f.Name, "name", "", "The RayJob's `name` (default: the folder's, with a random suffix)")
	flags.StringVarP(&f.file, "filename", "f", "", "A `file` with a RayJob in InteractiveMode")
	flags.Int32Var(&f.TTLSeconds, "ttl-seconds-after-finished", defaultTTL,
		"Delete the job's cluster this many `seconds` after its end; with -f, only if this is given")
	flags.BoolVar(&f.KeepCluster, "keep-cluster", false, "Leave the job's cluster running after its end")
	flags.BoolVar(&f.dryRun, "dry-run", false, "Check the folder, print the RayJob, and create nothing")
	flags.BoolVar(&f.noWait, "no-wait", false, "Return once Ray has the job, and print its name")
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

// validate refuses flags that contradict each other, and applies those about the terminal.
func (f *submitFlags) validate(a *app) error {
	clusterFlag, hasTTL := changedBesides(f.cluster), f.all.Changed("ttl-seconds-after-finished")
	style, colour := strings.ToLower(f.logStyle), strings.ToLower(f.logColour)
	switch {
	case f.runtimeEnv != "" && f.runtimeEnvJSON != "":
		return errors.New("give --runtime-env or --runtime-env-json, not both")
	case f.all.Changed("working-dir") && f.workingDir == "":
		return errors.New("--working-dir is empty")
	case f.all.Changed("ray-cluster") && f.ExistingCluster == "":
		return errors.New("--ray-cluster is empty")
	case f.ExistingCluster != "" && f.file != "":
		return errors.New("--ray-cluster does not go with --filename; put clusterSelector in the file")
	case clusterFlag != "" && (f.file != "" || f.ExistingCluster != ""):
		return fmt.Errorf("%s describes a new cluster, so it goes with neither --filename nor --ray-cluster",
			clusterFlag)
	case hasTTL && (f.KeepCluster || f.ExistingCluster != ""):
		return errors.New("--ttl-seconds-after-finished goes with neither --keep-cluster nor --ray-cluster")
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
		return a.printYAML(request.Job)
	}
	c, err := a.client()
	if err != nil {
		return err
	}
	options := &f.ClusterOptions
	if f.file != "" { // A job from a file is only checked.
		options = nil
	}
	if err := a.printNotes(c.Fit(ctx, request.Job, options)); err != nil {
		return err
	}
	c.OwnToken = cmp.Or(f.address.token(), c.OwnToken)
	return a.submit(ctx, c, *request)
}

// prepare does all that needs no cluster, so that bad input creates nothing.
func (f *submitFlags) prepare(ctx context.Context, a *app, command []string) (_ *submit.Request, err error) {
	r := &submit.Request{Submission: f.submission, Timeout: f.timeout, Follow: !f.noWait, Verbose: f.verbose}
	if r.Job, err = f.baseJob(a); err != nil {
		return nil, err
	}
	spec := &r.Job.Spec
	if err := f.fillSubmission(&r.Submission, spec); err != nil {
		return nil, err
	}
	if r.Address, err = f.address.parse(); err != nil {
		return nil, err
	}
	if r.Address == nil && f.all.Changed("headers") && f.address.token() == "" {
		a.Warn("without --address, the only one of --headers that is used is a token in Authorization")
	}
	if len(command) == 0 && spec.Entrypoint == "" {
		return nil, errors.New(`give the command after "--", as in: ` +
			`kubectl ray job submit --working-dir . -- python train.py`)
	}

	text := cmp.Or(f.runtimeEnvJSON, spec.RuntimeEnvYAML)
	if f.runtimeEnv != "" {
		content, err := a.readFile(f.runtimeEnv)
		if err != nil {
			return nil, fmt.Errorf("--runtime-env: %w", err)
		}
		text = string(content)
	}
	packer := pack.Packer{LookupEnv: os.LookupEnv, Warn: func(text string) { a.Warn("%s", text) }}
	environment, err := packer.Prepare(ctx, text, f.workingDir)
	if err != nil {
		return nil, err
	}
	if len(command) > 0 {
		spec.Entrypoint = entrypoint(command, environment.Folder)
	}
	if line := spec.Entrypoint; !utf8.ValidString(line) || strings.TrimSpace(line) == "" || len(line) > maxEntrypoint {
		return nil, fmt.Errorf("the command must be UTF-8 text, not blank, and of at most %d KiB", maxEntrypoint>>10)
	}
	// The runtime environment stays out of the RayJob, where more people could read its secrets.
	r.Submission.RuntimeEnv, r.Packages = environment.JSON, environment.Packages
	spec.JobID, r.Submission.Entrypoint = r.Submission.ID, spec.Entrypoint
	return r, nil
}

// maxEntrypoint keeps the line below Linux's limit on one argument, as which Ray gives it to a shell.
const maxEntrypoint = 120 << 10

// entrypoint returns the line for the cluster's shell.
func entrypoint(command []string, folder string) string {
	if len(command) == 1 {
		// Joining would cancel "python tools/.." out of a line, and leave a file's name.
		info, err := os.Stat(filepath.Join(folder, command[0]))
		if folder == "" || strings.Contains(command[0], "..") || err != nil || !info.Mode().IsRegular() {
			return command[0]
		}
	}
	return shellLine(command)
}

// baseJob returns the RayJob that the file or the flags describe.
func (f *submitFlags) baseJob(a *app) (job *rayv1.RayJob, err error) {
	if f.file != "" {
		return f.jobFromFile(a)
	}
	if f.Namespace, err = a.namespace(); err != nil {
		return nil, err
	}
	if f.Name == "" {
		folder, _ := filepath.Abs(f.workingDir)                          // Without it the name is just "job".
		if f.workingDir == "" || strings.Contains(f.workingDir, "://") { // A URI may hold a credential.
			folder = ""
		}
		f.Name = build.NewJobName(filepath.Base(folder))
	}
	f.Interactive = true
	return build.Job(f.JobOptions)
}

// fillSubmission completes what Ray is sent. A flag wins over the RayJob's field.
func (f *submitFlags) fillSubmission(request *ray.Submission, spec *rayv1.RayJobSpec) (err error) {
	request.ID = cmp.Or(request.ID, spec.JobID, "raysubmit_"+rand.String(16))
	if strings.ContainsAny(request.ID, "/\x00") || strings.Trim(request.ID, ".") == "" {
		return errors.New("--submission-id must not be a path: Ray names a file after it")
	}
	request.NumCPUs = cmp.Or(request.NumCPUs, spec.EntrypointNumCpus)
	request.NumGPUs = cmp.Or(request.NumGPUs, spec.EntrypointNumGpus)
	if f.metadata == "" {
		request.Metadata = spec.Metadata
	} else if json.Unmarshal([]byte(f.metadata), &request.Metadata) != nil {
		return errors.New(`--metadata-json must be a JSON object of strings, such as {"owner": "ana"}`)
	}
	resources := &rayv1.RayJobSpec{EntrypointResources: cmp.Or(f.resources, spec.EntrypointResources)}
	if request.Resources, err = manifest.EntrypointResources(resources); err != nil {
		return fmt.Errorf("--entrypoint-resources: %w", err)
	}
	return nil
}
