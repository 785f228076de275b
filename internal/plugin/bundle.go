package plugin

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/shared/version"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// operatorLines is how far back the operator's log is searched for lines about the namespace.
const operatorLines = 20_000

const noJobLogs = "It has no log of a job or a Ray pod. Those come from `kubectl ray job logs` and `kubectl ray log`."

func bundleCommand(a *app) *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use: "bundle [NAME|TYPE/NAME]", Aliases: []string{"support-bundle"}, Short: "Write a support bundle that holds no secret",
		Long: `Write an archive for a bug report: one object or all Ray objects of the namespace, their pods and events,
and what the operator logged about the namespace.

It reads no Secret and no output of your pods. It masks variables, commands, runtime environments, Serve
configs, annotations, and credentials in URLs.`,
		Example: `  kubectl ray bundle rayjob/train
  kubectl ray bundle -n team-a -o team-a.tar.gz`,
		Args: takes(0, 1), ValidArgsFunction: onlyFirst(a.completeRefs(view.Kinds...)),
		RunE: func(cmd *cobra.Command, args []string) error {
			b, err := a.gather(cmd.Context(), args)
			if err != nil {
				return err
			}
			if file == "-" {
				return b.write(a.out)
			}
			file = cmp.Or(file, "ray-bundle-"+time.Now().Format("20060102-150405")+".tar.gz")
			var archive bytes.Buffer
			if err := b.write(&archive); err != nil {
				return err
			}
			if err := os.WriteFile(file, archive.Bytes(), 0o600); err != nil {
				return err
			}
			fmt.Fprintln(a.out, file)
			return nil
		},
	}
	cmd.Flags().StringVarP(&file, "output", "o", "", "The `file` to write, or - (default: ray-bundle-TIME.tar.gz)")
	return cmd
}

// bundle holds what was read, as it was read.
type bundle struct {
	// objects and logs are by their path in the archive.
	objects map[string]map[string]any
	logs    map[string]string
	gaps    []string
}

func (a *app) gather(ctx context.Context, args []string) (*bundle, error) {
	c, err := a.client()
	if err != nil {
		return nil, err
	}
	namespace, err := a.namespace()
	if err != nil {
		return nil, err
	}
	b := &bundle{objects: map[string]map[string]any{}, logs: map[string]string{}}
	subjects, err := b.subjects(ctx, c, namespace, args)
	if err != nil {
		return nil, err
	}
	var objects []client.Object
	for _, subject := range subjects {
		seen := c.Inspect(ctx, subject)
		objects, b.gaps = append(objects, seen.Objects()...), append(b.gaps, seen.Gaps...)
	}
	events, err := c.Events(ctx, objects...)
	if err != nil {
		b.gaps = append(b.gaps, "events cannot be shown: "+err.Error())
	}
	for n := range events {
		objects = append(objects, &events[n])
	}
	for _, object := range objects {
		b.add(c, object)
	}
	if err := b.addOperators(ctx, c, namespace); err != nil {
		b.gaps = append(b.gaps, "the operator cannot be shown: "+err.Error())
	}
	slices.Sort(b.gaps)
	b.gaps = slices.Compact(b.gaps)
	for _, gap := range b.gaps {
		a.warn("%s", gap)
	}
	return b, ctx.Err()
}

func (b *bundle) subjects(ctx context.Context, c *ops.Client, namespace string, args []string) (subjects []client.Object, err error) {
	if len(args) > 0 {
		ref, err := parseRef(args[0], namespace, view.Kinds)
		if err != nil {
			return nil, err
		}
		object, err := c.Get(ctx, ref)
		return []client.Object{object}, err
	}
	var errs []error
	for _, kind := range view.Kinds {
		objects, err := c.List(ctx, kind.NewList(), client.InNamespace(namespace))
		if subjects = append(subjects, objects...); err != nil {
			errs, b.gaps = append(errs, err), append(b.gaps, fmt.Sprintf("%s cannot be shown: %v", kind.Resource(), err))
		}
	}
	if len(errs) == len(view.Kinds) {
		return nil, errs[0]
	}
	return subjects, nil
}

func (b *bundle) add(c *ops.Client, object client.Object) {
	kind, _ := apiutil.GVKForObject(object, c.Kube.Scheme()) // The client has read it, and so knows it.
	object.GetObjectKind().SetGroupVersionKind(kind)
	var fields map[string]any
	text, err := view.YAML(object)
	if err == nil {
		err = yaml.Unmarshal(text, &fields)
	}
	if err != nil {
		b.gaps = append(b.gaps, fmt.Sprintf("%s %s cannot be shown", kind.Kind, object.GetName()))
		return
	}
	b.objects[path.Join(object.GetNamespace(), strings.ToLower(kind.Kind)+"s", object.GetName()+".yaml")] = fields
}

// addOperators keeps only the lines about one namespace, as the others are other tenants'.
func (b *bundle) addOperators(ctx context.Context, c *ops.Client, namespace string) error {
	deployments, err := c.Operators(ctx)
	for _, deployment := range deployments {
		b.add(c, deployment)
		var pods corev1.PodList
		err = errors.Join(err, c.Kube.List(ctx, &pods, client.InNamespace(deployment.Namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels)))
		for _, pod := range pods.Items {
			b.add(c, &pod)
			err = errors.Join(err, b.addLog(ctx, c, &pod, namespace))
		}
	}
	return err
}

func (b *bundle) addLog(ctx context.Context, c *ops.Client, pod *corev1.Pod, namespace string) error {
	var log, kept strings.Builder
	gap := func(text string) { b.gaps = append(b.gaps, text) }
	err := c.CopyPodLog(ctx, pod, corev1.PodLogOptions{TailLines: new(int64(operatorLines))}, &log, gap)
	if strings.Count(log.String(), "\n") >= operatorLines {
		gap(fmt.Sprintf("Only the last %d lines of pod %s were searched.", operatorLines, pod.Name))
	}
	if raypod.RayRestarts(pod) > 0 {
		gap(fmt.Sprintf("What pod %s printed before its last restart is left out.", pod.Name))
	}
	for line := range strings.Lines(log.String()) {
		if strings.Contains(line, `"`+namespace+`"`) || strings.Contains(line, `"`+namespace+`/`) {
			kept.WriteString(line)
		}
	}
	b.logs[path.Join(pod.Namespace, "pods", pod.Name+".log")] = kept.String()
	return err
}

func (b *bundle) write(out io.Writer) error {
	scrub := redact.Objects(slices.Collect(maps.Values(b.objects)))
	files := map[string]string{"about.txt": fmt.Sprintf("Written by kubectl ray %s at %s.\n%s\n%s\n",
		version.Current, time.Now().UTC().Format(time.RFC3339), noJobLogs, scrub(strings.Join(b.gaps, "\n")))}
	for name, log := range b.logs {
		files[name] = scrub(log)
	}
	for name, fields := range b.objects {
		text, err := yaml.Marshal(fields)
		if err != nil {
			return err
		}
		files[name] = string(text)
	}

	compressed := gzip.NewWriter(out)
	archive := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: "ray-bundle/" + name, Mode: 0o644, Size: int64(len(files[name])), ModTime: time.Now()}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.WriteString(archive, files[name]); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}
