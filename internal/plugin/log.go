package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/logfiles"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

func logCommand(a *app) *cobra.Command {
	var folder, nodeType, link string
	cmd := &cobra.Command{
		Use: "log NAME|TYPE/NAME", Aliases: []string{"logs"}, Short: "Download the log files of a cluster's nodes",
		Long: "Download each pod's output and Ray's log files, into a folder for each pod.\n" +
			"For a job's own output, see \"kubectl ray job logs\".",
		Example: `  kubectl ray log dev
  kubectl ray log rayjob/train --node-type head --out-dir /tmp/train`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case !slices.Contains([]string{logfiles.AllNodes, rayv1.NodeTypeHead, rayv1.NodeTypeWorker}, nodeType):
				return usageError(cmd, errors.New("--node-type must be all, head or worker"))
			case link != "" && link != "gke":
				return usageError(cmd, errors.New("--link must be gke"))
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&folder, "out-dir", "", "The `folder` to write to (default: ./NAME)")
	cmd.Flags().StringVar(&nodeType, "node-type", logfiles.AllNodes, "Which pods: `all|head|worker`")
	cmd.Flags().StringVar(&link, "link", "", "With `gke`, print the address of the logs in Cloud Logging instead")
	_ = cmd.MarkFlagDirname("out-dir")
	return a.onTarget(cmd, func(ctx context.Context, c *ops.Client, ref view.Ref) error {
		if link != "" {
			return a.printLoggingLink(ctx, c, ref, nodeType)
		}
		return a.downloadLogs(ctx, c, ref, nodeType, cmp.Or(folder, ref.Name))
	}, withClusters...)
}

func (a *app) downloadLogs(ctx context.Context, c *ops.Client, ref view.Ref, nodeType, folder string) error {
	onPod := func(name string) { a.Progress("Downloading the logs of " + name) }
	result, err := logfiles.Download(ctx, c, ref, logfiles.Options{NodeType: nodeType, Folder: folder, OnPod: onPod})
	if result == nil {
		return err
	}
	a.Progress("")
	a.warnAll(result.Gaps)
	fmt.Fprintln(a.out, folder)
	if err == nil && result.Failed {
		return exitError(1)
	}
	return err
}

// printLoggingLink needs no cluster to exist, as those logs outlive it.
func (a *app) printLoggingLink(ctx context.Context, c *ops.Client, ref view.Ref, nodeType string) error {
	if ref.Kind != view.Cluster {
		object, err := c.Get(ctx, ref)
		if err != nil {
			return err
		}
		clusters := view.Summarize(object).Clusters
		if len(clusters) == 0 {
			return fmt.Errorf("%s has no cluster", ref)
		}
		ref.Name = clusters[0]
	}
	query := fmt.Sprintf("resource.type=\"k8s_container\"\nresource.labels.namespace_name=%q\n"+
		"labels.\"k8s-pod/ray_io/cluster\"=%q", ref.Namespace, ref.Name)
	if nodeType != logfiles.AllNodes {
		query += fmt.Sprintf("\nlabels.\"k8s-pod/ray_io/node-type\"=%q", nodeType)
	}
	address := "https://console.cloud.google.com/logs/query;query=" +
		strings.ReplaceAll(url.QueryEscape(query), "+", "%20")
	// gcloud names a context gke_PROJECT_LOCATION_CLUSTER.
	config, _ := a.flags.ToRawKubeConfigLoader().RawConfig()
	parts := strings.Split(cmp.Or(*a.flags.Context, config.CurrentContext), "_")
	if len(parts) == 4 && parts[0] == "gke" {
		address += "?project=" + url.QueryEscape(parts[1])
	}
	fmt.Fprintln(a.out, address)
	return nil
}
