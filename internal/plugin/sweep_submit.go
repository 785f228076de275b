package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	writes "github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/submit"
	"github.com/remora-ray/remora/internal/user/sweep"
	"github.com/remora-ray/remora/internal/user/view"
)

// defaultMaxRunning keeps a sweep from taking a whole team's nodes by accident.
const defaultMaxRunning = 4

// sweepFlags are the flags of sweep submit.
type sweepFlags struct {
	submitFlags
	lists      []string
	table      string
	maxRunning *int32
	resume     bool
}

// notForSweeps are the flags of job submit that are about one job, or the way straight to Ray.
var notForSweeps = []string{"submission-id", "timeout", "address", "headers", "verify", "entrypoint-memory"}

func sweepSubmitCommand(a *app) *cobra.Command {
	var f sweepFlags
	cmd := &cobra.Command{
		Use:   "submit --name NAME --param NAME=VALUES [flags] -- COMMAND [ARGUMENT...]",
		Short: "Create a job for each combination of values", DisableFlagsInUseLine: true,
		Long: fmt.Sprintf(`Upload a folder once, and create a job for each combination of values, up to %d.
Each {NAME} in the command becomes that job's value.

It returns once the jobs exist; the operator then starts them in order.`,
			sweep.MaxJobs),
		Example: `  kubectl ray sweep submit --name lr --working-dir . --output results \
    --param lr=0.1,0.01 --param batch=32,64 -- python train.py --lr {lr} --batch {batch}

  # A job for each row of a table
  kubectl ray sweep submit --name best --working-dir . --params best.csv --max-running 2 -- python train.py {model}`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.checkArgs(a, cmd, args); err != nil {
				return usageError(cmd, err)
			}
			return f.submit(cmd.Context(), a, args)
		},
	}
	flags := cmd.Flags()
	f.add(flags)
	a.clusterFlag(cmd, &f.ExistingCluster, "Run on the existing cluster of this `name`")
	flags.StringArrayVar(&f.lists, "param", nil, "A parameter's values, as `name=value,...`; may be repeated")
	flags.StringVar(&f.table, "params", "", "A CSV `file` with a column for each parameter and a row for each job")
	flags.Var(optionalCount{&f.maxRunning}, "max-running", fmt.Sprintf(
		"The most jobs that run at once, or 0 for any number (default %d; with --queue, 0)", defaultMaxRunning))
	flags.BoolVar(&f.resume, "resume", false, "Create only the jobs that the same command left out before")
	flags.Lookup("name").Usage = "The sweep's `name`, which begins those of its jobs"
	flags.Lookup("dry-run").Usage = "Check the folder, print each job's command, and create nothing"
	// A cluster that outlived its job would hold nodes beside those of the next job.
	ttl := flags.Lookup("ttl-seconds-after-finished")
	f.TTLSeconds, ttl.DefValue, ttl.Usage = 0, "0", "Delete each job's cluster this many `seconds` after its end"
	for _, name := range append(notForSweeps, "no-wait") {
		flags.Lookup(name).Hidden = true
	}
	_ = cmd.MarkFlagDirname("working-dir")
	a.completePools(cmd)
	submitFormatFlag(cmd, &f.format)
	return cmd
}

func (f *sweepFlags) checkArgs(a *app, cmd *cobra.Command, args []string) error {
	for _, name := range notForSweeps {
		if cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s does not apply to a sweep", name)
		}
	}
	switch err := sweep.CheckName(f.Name); {
	case len(args) > 0 && cmd.ArgsLenAtDash() != 0:
		return fmt.Errorf(`put "--" before the command, and %q after it`, args[0])
	case f.Name == "":
		return errors.New("give the sweep a --name")
	case err != nil:
		return fmt.Errorf("--name: %w", err)
	case len(f.lists) == 0 && f.table == "":
		return errors.New("give --param NAME=VALUE,VALUE or --params FILE")
	}
	return f.validate(a)
}

// settings combines each row of the table with each value of each list.
func (f *sweepFlags) settings(a *app) ([]sweep.Setting, error) {
	var lists [][]sweep.Setting
	if f.all.Changed("params") {
		text, err := a.readFile(f.table)
		if err != nil {
			return nil, fmt.Errorf("--params: %w", err)
		}
		rows, warnings, err := sweep.ParseTable(string(text))
		if err != nil {
			return nil, fmt.Errorf("--params %s: %w", f.table, err)
		}
		a.warnAll(warnings)
		lists = append(lists, rows)
	}
	for _, text := range f.lists {
		list, err := sweep.ParseList(text)
		if err != nil {
			return nil, fmt.Errorf("--param %q: %w", text, err)
		}
		lists = append(lists, list)
	}
	return sweep.Combine(lists...)
}

// checkEnv refuses a parameter in a variable, where every job would get its name in place of a value.
func (f *sweepFlags) checkEnv(setting sweep.Setting) error {
	for variable, value := range f.jobOptions().Env {
		for _, name := range setting.Names() {
			if strings.Contains(strings.ReplaceAll(value, "${", ""), "{"+name+"}") {
				return fmt.Errorf("--env: only the command gets the value of {%s}; "+
					"set the variable there, as in: -- '%s={%[1]s} python train.py'", name, variable)
			}
		}
	}
	return nil
}

// limit leaves a queued sweep to Kueue: a job that it has admitted would hold quota while it waits for its turn.
func (f *sweepFlags) limit(a *app, job *rayv1.RayJob) int {
	switch queued := view.QueueOf(job) != ""; {
	case f.maxRunning == nil && queued:
		return 0
	case f.maxRunning == nil:
		return defaultMaxRunning
	case queued && *f.maxRunning > 0:
		a.Warn("with --max-running, a job that Kueue has admitted holds its quota while it waits for its turn")
	}
	return int(*f.maxRunning)
}

// plan does all that needs no cluster.
func (f *sweepFlags) plan(ctx context.Context, a *app, command []string) (*submit.Request, *sweep.Plan, error) {
	settings, err := f.settings(a)
	if err != nil {
		return nil, nil, err
	}
	if err := f.checkEnv(settings[0]); err != nil {
		return nil, nil, f.defaults.blame(err)
	}
	request, err := f.prepare(ctx, a, command)
	if err != nil {
		return nil, nil, err
	}
	spec := &request.Job.Spec
	plan, err := sweep.NewPlan(f.Name, spec.Entrypoint, settings, f.limit(a, request.Job))
	if err != nil {
		return nil, nil, err
	}
	for _, trial := range plan.Trials {
		if err := checkEntrypoint(trial.Entrypoint); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", trial.Name, err)
		}
	}
	if !spec.SelectsCluster() && !spec.ShutsDown() {
		a.Warn("each of the %d jobs may leave its cluster running", len(plan.Trials))
	}
	return request, plan, nil
}

func (f *sweepFlags) submit(ctx context.Context, a *app, command []string) error {
	request, plan, err := f.plan(ctx, a, command)
	if err != nil {
		return err
	}
	if f.dryRun {
		return a.printPlan(plan, f.format.chosen)
	}
	c, err := f.connect(ctx, a, request.Job)
	if err != nil {
		return err
	}
	namespace := request.Job.Namespace
	missing, existing, err := plan.Missing(ctx, c, namespace, f.resume)
	if errors.Is(err, sweep.ErrNameTaken) {
		return fmt.Errorf("%w. Choose another --name, or delete it with: %s",
			err, a.hint(namespace, "sweep", "delete", plan.Name))
	} else if err != nil {
		return err
	}
	if name := request.Job.Spec.ClusterSelector[rayv1.LabelCluster]; name != "" {
		if _, err := c.Get(ctx, view.Ref{Kind: view.Cluster, Namespace: namespace, Name: name}); err != nil {
			return err
		}
	}
	stored, err := submit.Store(ctx, c, *request, a)
	if err != nil {
		return fmt.Errorf("a sweep needs jobs that the cluster has stored, but %w", err)
	}
	if err := checkSweep(ctx, c, plan, stored.Job, missing, existing); err != nil {
		return err
	}
	if err := a.createSweep(ctx, c, plan, stored, missing); err != nil {
		return err
	}
	return a.printNewSweep(ctx, c, plan, namespace, f.format.chosen)
}

// checkSweep finds what would stop a sweep halfway, or would mix the results of two folders.
func checkSweep(
	ctx context.Context, c *ops.Client, plan *sweep.Plan, template *rayv1.RayJob,
	missing []sweep.Trial, existing []*rayv1.RayJob,
) error {
	for _, job := range existing {
		if job.Annotations[rayv1.AnnotationPackages] != template.Annotations[rayv1.AnnotationPackages] {
			return fmt.Errorf("--resume: the folder has changed since %s was created. Choose another --name",
				view.RefOf(job))
		}
	}
	for _, trial := range missing {
		if err := build.ValidateJob(plan.Job(template, trial)); err != nil {
			return fmt.Errorf("%s: %w", trial.Name, err)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return c.Kube.Create(ctx, plan.Job(template, missing[0]), client.DryRunAll)
}

// createSweep creates jobs one by one, which is the order that they start in. After a failure it says what exists.
func (a *app) createSweep(
	ctx context.Context, c *ops.Client, plan *sweep.Plan, stored *submit.Stored, missing []sweep.Trial,
) error {
	for i, trial := range missing {
		err := stored.Create(ctx, c, plan.Job(stored.Job, trial))
		if err == nil {
			continue
		}
		status, namespace := exitError(exitInterrupted), stored.Job.Namespace
		if !errors.Is(err, context.Canceled) {
			status = exitError(1)
			a.printError(fmt.Errorf("%s: %w", trial.Name, err))
			if !writes.Refused(err) {
				a.Warn("%s may have been created all the same.", trial.Name)
			}
		}
		made := len(plan.Trials) - len(missing) + i
		if made == 0 {
			a.Say("None of the sweep's %d jobs was created.", len(plan.Trials))
			return status
		}
		a.Say("The sweep %s has %d of its %d jobs, which will run: those before %s.",
			plan.Name, made, len(plan.Trials), trial.Name)
		a.Say("  Finish it: run the same command with --resume")
		a.Say("  Remove it: %s", a.hint(namespace, "sweep", "delete", plan.Name))
		return status
	}
	return nil
}

func (a *app) printNewSweep(ctx context.Context, c *ops.Client, plan *sweep.Plan, namespace, format string) error {
	pace := ""
	if plan.Limit > 0 && plan.Limit < len(plan.Trials) {
		pace = fmt.Sprintf(", and runs %d at a time", plan.Limit)
	}
	a.Say("The sweep %s has its %d jobs%s.", plan.Name, len(plan.Trials), pace)
	a.Say("  See them:    %s", a.hint(namespace, "sweep", "show", plan.Name))
	a.Say("  Wait for it: %s", a.hint(namespace, "sweep", "wait", plan.Name))
	if format != "json" {
		for _, trial := range plan.Trials {
			fmt.Fprintln(a.out, view.Ref{Kind: view.Job, Name: trial.Name})
		}
		return nil
	}
	s, err := sweep.Get(ctx, c, namespace, plan.Name)
	if err != nil {
		return err
	}
	return a.printJSON(reportSweep(s))
}

func (a *app) printPlan(plan *sweep.Plan, format string) error {
	if format == "json" {
		return a.printJSON(map[string]any{"name": plan.Name, "size": len(plan.Trials), "jobs": plan.Trials})
	}
	for _, trial := range plan.Trials {
		fmt.Fprintf(a.out, "%s   %s\n", trial.Name, plain(trial.Entrypoint))
	}
	return nil
}
