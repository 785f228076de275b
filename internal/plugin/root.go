// Package plugin is `kubectl ray`: flags, tables and messages around internal/user. Data goes to
// standard output, and everything else to standard error.
package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/remora-ray/remora/internal/user/view"
)

const exitInterrupted = 130

// exitError ends the program with a status, once the command has said why.
type exitError int

func (e exitError) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// The libraries' own logs are not for a terminal.
var silenceLibraries = sync.OnceFunc(func() {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
})

// Main runs the command that args name, and returns the exit status.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	silenceLibraries()
	a := newApp(stdin, stdout, stderr)
	return a.run(ctx, args)
}

func (a *app) run(ctx context.Context, args []string) int {
	root := rootCommand(a)
	root.SetArgs(append([]string{}, args...)) // With nil, cobra would read the process's own.
	err := root.ExecuteContext(ctx)
	a.Progress("")
	status, explained := errors.AsType[exitError](err)
	switch {
	case err == nil:
		return 0
	case explained:
		return int(status)
	case ctx.Err() != nil:
		return exitInterrupted
	}
	a.printError(err)
	return 1
}

func (a *app) printError(err error) {
	a.sayAs(red, "error:", "%s", view.Explain(err))
}

func rootCommand(a *app) *cobra.Command {
	root := parent(&cobra.Command{
		Use:   "ray",
		Short: "Run Ray on Kubernetes",
		Example: `  # Run a folder on a cluster of its own
  kubectl ray job submit --working-dir . -- python train.py

  # See what is there, and why something is stuck
  kubectl ray get jobs
  kubectl ray status rayjob/train`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl ray"},
		SilenceErrors: true,
		SilenceUsage:  true,
	})
	root.SetIn(a.in)
	root.SetOut(a.out)
	root.SetErr(a.file)
	root.SetFlagErrorFunc(usageError)
	root.CompletionOptions.HiddenDefaultCmd = true
	a.addConnectionFlags(root)

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Run",
		jobCommand(a),
		sweepCommand(a),
		createCommand(a),
	)
	group("Look",
		getCommand(a),
		statusCommand(a),
		historyCommand(a),
		usageCommand(a),
		sessionCommand(a),
		execCommand(a),
		cpCommand(a),
		logCommand(a),
		consoleCommand(a),
	)
	group("Change",
		scaleCommand(a),
		suspendCommand(a),
		resumeCommand(a),
		upgradeCommand(a),
		deleteCommand(a),
	)
	group("Administer",
		preflightCommand(a),
		bundleCommand(a),
		versionCommand(a),
	)
	return root
}

// addConnectionFlags adds kubectl's flags, which would drown every command's own in its help.
func (a *app) addConnectionFlags(root *cobra.Command) {
	a.flags = genericclioptions.NewConfigFlags(true)
	flags := root.PersistentFlags()
	a.flags.AddFlags(flags)
	hideAllBut(flags, "namespace", "context", "kubeconfig")
	root.SetUsageTemplate(root.UsageTemplate() +
		"The other flags of `kubectl options` that choose a cluster or a user work too.\n")
	_ = root.RegisterFlagCompletionFunc("namespace", a.completeNamespaces) // It fails only for an unknown flag.
}

// parent gives a command its subcommands. Left to itself, cobra answers a misspelt one with success.
func parent(command *cobra.Command, children ...*cobra.Command) *cobra.Command {
	command.AddCommand(children...)
	command.Args = cobra.ArbitraryArgs
	command.SuggestionsMinimumDistance = 2
	command.FParseErrWhitelist.UnknownFlags = true // They belong to the subcommand that was meant.
	command.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		problem := fmt.Sprintf("there is no command %q", args[0])
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			problem += "; did you mean " + strings.Join(near, " or ") + "?"
		}
		return usageError(cmd, errors.New(problem))
	}
	return command
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nSee `%s --help`", err, cmd.CommandPath())
}

// argCount checks the number of arguments. A negative most is no limit.
func argCount(fewest, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < fewest:
			return usageError(cmd, errors.New("an argument is missing: "+cmd.UseLine()))
		case most >= 0 && len(args) > most:
			return usageError(cmd, fmt.Errorf("unexpected argument %q: %s", args[most], cmd.UseLine()))
		}
		return nil
	}
}
