package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/remotecommand"
	remoteexec "k8s.io/client-go/util/exec"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

type execFlags struct {
	pod, group, container string
	stdin, tty            bool
}

func execCommand(a *app) *cobra.Command {
	var f execFlags
	cmd := &cobra.Command{
		Use: "exec NAME|TYPE/NAME [flags] [-- COMMAND [ARGUMENT...]]", DisableFlagsInUseLine: true,
		Short: "Run a command on a cluster's head, or open a shell there",
		Example: `  kubectl ray exec dev
  kubectl ray exec rayjob/train -- ray status
  kubectl ray exec dev --worker-group gpu -- nvidia-smi`,
		Args: cobra.MatchAll(argCount(1, -1), func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 && cmd.ArgsLenAtDash() != 1 {
				return usageError(cmd, errors.New(`put "--" between the name and the command`))
			}
			return nil
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.pod, "pod", "", "Run in the cluster's pod of this `name`")
	flags.StringVarP(&f.group, "worker-group", "w", "", "Run on a worker of this `group`")
	flags.StringVarP(&f.container, "container", "c", "", "The container's `name` (default: Ray's)")
	flags.BoolVarP(&f.stdin, "stdin", "i", false, "Pass standard input to the command")
	flags.BoolVarP(&f.tty, "tty", "t", false, "Give the command a terminal")
	cmd.MarkFlagsMutuallyExclusive("pod", "worker-group")
	_ = cmd.RegisterFlagCompletionFunc("pod", a.completePods)
	_ = cmd.RegisterFlagCompletionFunc("worker-group", a.completeGroups)
	return a.onTarget(cmd, func(ctx context.Context, c *ops.Client, ref view.Ref) error {
		pod, err := a.choosePod(ctx, c, ref, &f)
		if err != nil {
			return err
		}
		command := flags.Args()[1:]
		if len(command) == 0 {
			command, f.stdin, f.tty = []string{"bash"}, true, true
		}
		return a.exec(ctx, c, pod, &f, command)
	}, withClusters...)
}

func (a *app) choosePod(ctx context.Context, c *ops.Client, ref view.Ref, f *execFlags) (*corev1.Pod, error) {
	cluster, err := c.ClusterOf(ctx, ref)
	if err != nil {
		return nil, err
	}
	pods, err := c.Pods(ctx, cluster)
	if err != nil {
		return nil, err
	}
	group := cmp.Or(f.group, rayv1.HeadGroupName)
	fits := func(pod *corev1.Pod) bool {
		if f.pod != "" {
			return pod.Name == f.pod
		}
		return pod.Labels[rayv1.LabelGroup] == group &&
			pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
	}
	// A pod on a dead node is still Running, but no longer ready.
	at := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return fits(pod) && raypod.Ready(pod) })
	if at < 0 {
		at = slices.IndexFunc(pods, fits)
	}
	switch {
	case at >= 0:
		return pods[at], nil
	case f.pod != "":
		return nil, fmt.Errorf("%s has no pod %q", ref, f.pod)
	}
	return nil, fmt.Errorf("%s has no running pod in the group %s; `%s` says more",
		ref, group, a.hint(ref.Namespace, "status", ref.String()))
}

func (a *app) exec(ctx context.Context, c *ops.Client, pod *corev1.Pod, f *execFlags, command []string) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	streams := remotecommand.StreamOptions{Stdout: a.out, Stderr: a.file}
	if f.stdin {
		streams.Stdin = a.in
	}
	if fd, isTerminal := terminalFD(a.in); f.tty && f.stdin && isTerminal {
		before, err := term.MakeRaw(fd)
		if err != nil {
			return err
		}
		defer func() { _ = term.Restore(fd, before) }()
		screen, _ := terminalFD(a.out)
		streams.Tty, streams.Stderr, streams.TerminalSizeQueue = true, nil, &windowSizes{ended: ctx.Done(), fd: screen}
	}
	err := c.Exec(ctx, pod, f.container, command, streams)
	if exit, ok := errors.AsType[remoteexec.CodeExitError](err); ok {
		return exitError(exit.Code)
	}
	return err
}

const resizeInterval = 250 * time.Millisecond

// windowSizes reports each new size of a terminal. It polls, as Windows has no signal for that.
type windowSizes struct {
	ended <-chan struct{}
	fd    int
	last  remotecommand.TerminalSize
}

func (w *windowSizes) Next() *remotecommand.TerminalSize {
	for {
		width, height, err := term.GetSize(w.fd)
		//nolint:gosec // The kernel keeps 16 bits of each.
		size := remotecommand.TerminalSize{Width: uint16(width), Height: uint16(height)}
		if err == nil && size != w.last {
			w.last = size
			return &size
		}
		select {
		case <-w.ended:
			return nil
		case <-time.After(resizeInterval):
		}
	}
}
