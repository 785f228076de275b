package plugin

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// completionTimeout keeps a slow cluster from freezing the shell.
const completionTimeout = 5 * time.Second

// objects lists for a completion, to which a failure is just nothing to offer.
func (a *app) objects(cmd *cobra.Command, blank client.ObjectList, options ...client.ListOption) []client.Object {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	c, err := a.client()
	if err != nil {
		return nil
	}
	namespace, _ := a.namespace()
	objects, _ := c.List(ctx, blank, append(options, client.InNamespace(namespace))...)
	return objects
}

func completions(candidates []string, typed string, taken ...string) ([]string, cobra.ShellCompDirective) {
	slices.Sort(candidates)
	return slices.DeleteFunc(slices.Compact(candidates), func(word string) bool {
		return !strings.HasPrefix(word, typed) || slices.Contains(taken, word)
	}), cobra.ShellCompDirectiveNoFileComp
}

func names(prefix string, objects []client.Object) (words []string) {
	for _, object := range objects {
		words = append(words, prefix+object.GetName())
	}
	return words
}

// completeRefs offers the bare names of the first kind, and TYPE/NAME for the others.
func (a *app) completeRefs(kinds ...view.Kind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		var words []string
		word, _, hasType := strings.Cut(typed, "/")
		typedKind, _ := view.ParseKind(word)
		for i, kind := range kinds {
			switch {
			case hasType && kind == typedKind:
				words = names(word+"/", a.objects(cmd, kind.NewList()))
			case hasType:
			case i == 0:
				words = names("", a.objects(cmd, kind.NewList()))
			case strings.HasPrefix(kind.Singular(), typed):
				words = append(words, names(kind.Singular()+"/", a.objects(cmd, kind.NewList()))...)
			}
		}
		return completions(words, typed, args...)
	}
}

// onlyFirst completes a command's one argument.
func onlyFirst(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

func (a *app) completeNamespaces(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return completions(names("", a.objects(cmd, &corev1.NamespaceList{})), typed)
}

func (a *app) completePods(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return completions(names("", a.objects(cmd, &corev1.PodList{}, ops.RayPods(""))), typed)
}

// completeGroups offers the groups of the cluster that has been named, or else of all.
func (a *app) completeGroups(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	named, _ := cmd.Flags().GetString("ray-cluster")
	if len(args) > 0 {
		named = args[0]
	}
	var words []string
	for _, object := range a.objects(cmd, view.Cluster.NewList()) {
		if cluster, ok := object.(*rayv1.RayCluster); ok && (named == "" || named == cluster.Name) {
			words = append(words, build.GroupNames(cluster)...)
		}
	}
	return completions(words, typed)
}

// clusterFlag adds -c, as --cluster is kubectl's.
func (a *app) clusterFlag(cmd *cobra.Command, name *string, usage string) {
	cmd.Flags().StringVarP(name, "ray-cluster", "c", "", usage)
	_ = cmd.RegisterFlagCompletionFunc("ray-cluster", a.completeRefs(view.Cluster))
}
