package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/remora-ray/remora/internal/model/yamljson"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/version"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/pack"
	"github.com/remora-ray/remora/internal/user/view"
)

// app is what all commands share.
type app struct {
	in  io.Reader
	out io.Writer
	*terminal
	flags *genericclioptions.ConfigFlags
	// client is made on first need, so that help and dry runs work without a cluster.
	client func() (*ops.Client, error)
	// reports is set by forJSON, and has the real standard output.
	reports *app
}

func newApp(stdin io.Reader, stdout, stderr io.Writer) *app {
	a := &app{in: stdin, out: stdout, terminal: newTerminal(stderr)}
	a.client = sync.OnceValues(a.connect)
	return a
}

func (a *app) connect() (*ops.Client, error) {
	config, err := a.flags.ToRESTConfig()
	switch {
	case clientcmd.IsEmptyConfig(err) || err == nil && a.unconfigured(config):
		return nil, errors.New("there is no kubeconfig; set KUBECONFIG or give --kubeconfig")
	case err != nil && *a.flags.ClusterName != "":
		return nil, fmt.Errorf("%w\n--cluster names a cluster of the kubeconfig. "+
			"For a Ray cluster, use --ray-cluster", err)
	case err != nil:
		return nil, err
	}
	config.UserAgent = "kubectl-ray/" + version.Current
	config.WarningHandler = rest.NewWarningWriter(a.terminal, rest.WarningWriterOptions{Deduplicate: true})
	client, err := ops.New(config)
	if err != nil {
		return nil, err
	}
	client.OwnToken = os.Getenv(ray.EnvAuthToken)
	return client, nil
}

// unconfigured recognises client-go's fallback, a local port that nobody has asked for.
func (a *app) unconfigured(config *rest.Config) bool {
	raw, err := a.flags.ToRawKubeConfigLoader().RawConfig()
	return err == nil && cmp.Or(raw.CurrentContext, *a.flags.Context, *a.flags.APIServer) == "" &&
		config.Host == clientcmd.ClusterDefaults.Server
}

func (a *app) namespace() (string, error) {
	namespace, _, err := a.flags.ToRawKubeConfigLoader().Namespace()
	if clientcmd.IsEmptyConfig(err) {
		return "default", nil
	}
	return namespace, err
}

// namespaceFor settles between the flag and what a file says.
func (a *app) namespaceFor(inFile string) (string, error) {
	switch flag := *a.flags.Namespace; {
	case inFile == "":
		return a.namespace()
	case flag != "" && flag != inFile:
		return "", fmt.Errorf("the file's namespace is %q, but --namespace is %q", inFile, flag)
	}
	return inFile, nil
}

// parseRef reads TYPE/NAME, or a bare name of the first of the kinds that a command takes.
func parseRef(arg, namespace string, kinds []view.Kind) (view.Ref, error) {
	ref := view.Ref{Kind: kinds[0], Namespace: namespace, Name: arg}
	if word, name, typed := strings.Cut(arg, "/"); typed {
		ref.Name = name
		if ref.Kind, _ = view.ParseKind(word); !slices.Contains(kinds, ref.Kind) {
			var words []string
			for _, kind := range kinds {
				words = append(words, kind.Singular())
			}
			return ref, fmt.Errorf("in %q, the type must be %s", arg, strings.Join(words, " or "))
		}
	}
	if ref.Name == "" || strings.Contains(ref.Name, "/") {
		return ref, fmt.Errorf("%q is neither NAME nor TYPE/NAME", arg)
	}
	return ref, nil
}

// target returns the client, and the object that an argument names.
func (a *app) target(arg string, kinds ...view.Kind) (*ops.Client, view.Ref, error) {
	namespace, err := a.namespace()
	if err != nil {
		return nil, view.Ref{}, err
	}
	ref, err := parseRef(arg, namespace, kinds)
	if err != nil {
		return nil, ref, err
	}
	client, err := a.client()
	return client, ref, err
}

// onTarget makes a command act on the one object that its first argument names.
func (a *app) onTarget(cmd *cobra.Command, run targetFunc, kinds ...view.Kind) *cobra.Command {
	if cmd.Args == nil {
		cmd.Args = argCount(1, 1)
	}
	cmd.ValidArgsFunction = onlyFirst(a.completeRefs(kinds...))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, ref, err := a.target(args[0], kinds...)
		if err != nil {
			return err
		}
		return run(cmd.Context(), c, ref)
	}
	return cmd
}

type targetFunc func(context.Context, *ops.Client, view.Ref) error

// withClusters are the kinds that lead to a head.
var withClusters = []view.Kind{view.Cluster, view.Job, view.Service}

// hint writes a command for the user to copy, which reaches the same place as this one.
func (a *app) hint(namespace string, words ...string) string {
	words = append([]string{"kubectl", "ray"}, words...)
	if usual, _ := a.namespace(); *a.flags.Namespace != "" || namespace != usual {
		words = append(words, "-n", namespace)
	}
	if context := *a.flags.Context; context != "" {
		words = append(words, "--context", context)
	}
	if file := *a.flags.KubeConfig; file != "" {
		words = append(words, "--kubeconfig", file)
	}
	return shellLine(words)
}

// readFile reads a small file that the user names, or standard input for "-".
func (a *app) readFile(name string) ([]byte, error) {
	if name != "-" {
		return pack.ReadFile(name)
	}
	text, err := yamljson.ReadText(a.in)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return text, nil
}
