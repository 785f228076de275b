// Package bundle makes a support bundle: Ray objects, their pods and events, and the operator's log, with
// secrets masked.
package bundle

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/shared/version"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// operatorLines is how far back the operator's log is searched for lines about the namespace.
const operatorLines = 20_000

const noJobLogs = "It has no log of a job or a Ray pod. Those come from `kubectl ray job logs` and `kubectl ray log`."

// A Bundle holds what was read, as it was read. Write masks its secrets.
type Bundle struct {
	// objects and logs are by their path in the archive.
	objects map[string]map[string]any
	logs    map[string]string
	// Gaps says what could not be read.
	Gaps []string
}

// Collect reads an object and its parts, or all Ray objects of the namespace if the subject has no name.
func Collect(ctx context.Context, c *ops.Client, subject view.Ref) (*Bundle, error) {
	b := &Bundle{objects: map[string]map[string]any{}, logs: map[string]string{}}
	subjects, err := b.subjects(ctx, c, subject)
	if err != nil {
		return nil, err
	}
	var objects []client.Object
	for _, object := range subjects {
		inspection := c.Inspect(ctx, object)
		objects, b.Gaps = append(objects, inspection.Objects()...), append(b.Gaps, inspection.Gaps...)
	}
	events, err := c.Events(ctx, objects...)
	if err != nil {
		b.Gaps = append(b.Gaps, "events cannot be shown: "+err.Error())
	}
	for n := range events {
		objects = append(objects, &events[n])
	}
	for _, object := range objects {
		b.add(c, object)
	}
	if err := b.addOperators(ctx, c, subject.Namespace); err != nil {
		b.Gaps = append(b.Gaps, "the operator cannot be shown: "+err.Error())
	}
	slices.Sort(b.Gaps)
	b.Gaps = slices.Compact(b.Gaps)
	return b, nil
}

func (b *Bundle) subjects(ctx context.Context, c *ops.Client, ref view.Ref) (subjects []client.Object, err error) {
	if ref.Name != "" {
		object, err := c.Get(ctx, ref)
		return []client.Object{object}, err
	}
	var errs []error
	for _, kind := range view.Kinds {
		objects, err := c.List(ctx, kind.NewList(), client.InNamespace(ref.Namespace))
		if subjects = append(subjects, objects...); err != nil {
			errs = append(errs, err)
		}
		if err != nil && !meta.IsNoMatchError(err) { // Without its CRD, a kind has no objects.
			b.Gaps = append(b.Gaps, fmt.Sprintf("%s cannot be shown: %v", kind.Resource(), err))
		}
	}
	if len(errs) == len(view.Kinds) {
		return nil, errs[0]
	}
	return subjects, nil
}

func (b *Bundle) add(c *ops.Client, object client.Object) {
	kind, _ := apiutil.GVKForObject(object, c.Kube.Scheme()) // The client has read it, and so knows it.
	object.GetObjectKind().SetGroupVersionKind(kind)
	// A sweep's values come from a job's command or variables, which are masked.
	if marks := object.GetAnnotations(); marks[rayv1.AnnotationParameters] != "" {
		marks[rayv1.AnnotationParameters] = redact.Mask
	}
	var fields map[string]any
	text, err := view.YAML(object)
	if err == nil {
		err = yaml.Unmarshal(text, &fields)
	}
	if err != nil {
		b.Gaps = append(b.Gaps, fmt.Sprintf("%s %s cannot be shown", kind.Kind, object.GetName()))
		return
	}
	b.objects[path.Join(object.GetNamespace(), strings.ToLower(kind.Kind)+"s", object.GetName()+".yaml")] = fields
}

// addOperators keeps only the lines about one namespace, as the others are other tenants'.
func (b *Bundle) addOperators(ctx context.Context, c *ops.Client, namespace string) error {
	deployments, err := c.Operators(ctx)
	for _, deployment := range deployments {
		b.add(c, &deployment)
		var pods corev1.PodList
		own := client.MatchingLabels(deployment.Spec.Selector.MatchLabels)
		err = errors.Join(err, c.Kube.List(ctx, &pods, client.InNamespace(deployment.Namespace), own))
		for _, pod := range pods.Items {
			b.add(c, &pod)
			err = errors.Join(err, b.addLog(ctx, c, &pod, namespace))
		}
	}
	return err
}

func (b *Bundle) addLog(ctx context.Context, c *ops.Client, pod *corev1.Pod, namespace string) error {
	var log, kept strings.Builder
	gap := func(text string) { b.Gaps = append(b.Gaps, text) }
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

// Write writes the bundle as a .tar.gz file.
func (b *Bundle) Write(out io.Writer) error {
	scrub := redact.Objects(slices.Collect(maps.Values(b.objects)))
	files := map[string]string{"about.txt": fmt.Sprintf("Written by kubectl ray %s at %s.\n%s\n%s\n",
		version.Current, time.Now().UTC().Format(time.RFC3339), noJobLogs, scrub(strings.Join(b.Gaps, "\n")))}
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
		header := &tar.Header{
			Name:    "ray-bundle/" + name,
			Mode:    0o644,
			Size:    int64(len(files[name])),
			ModTime: time.Now(),
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.WriteString(archive, files[name]); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}
