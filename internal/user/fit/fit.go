// Package fit adapts a new job, cluster or worker group to its namespace's ResourceQuotas, LimitRanges and
// Pod Security, or says why it cannot start there. A rule that the user may not read is left to the operator.
package fit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/limits"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/view"
)

// maxProblems bounds the reasons in one refusal.
const maxProblems = 4

// API reaches the API server with the user's rights.
type API struct {
	Kube   client.Client
	Config *rest.Config
}

// Object adapts a new job or cluster in what its options left open. Without options, as for a user's
// manifest, it only checks. It returns what the user should know, or a RefusedError if the object could
// never start.
func (api API) Object(ctx context.Context, object client.Object, options *build.ClusterOptions) ([]string, error) {
	f := newFitting(object, options)
	if api.runsElsewhere(ctx, object, f.queued) {
		return nil, nil
	}
	var err error
	if options != nil {
		f.notes, err = api.Named(ctx, object, options)
	}
	if err != nil || len(f.parts) == 0 {
		return nil, err
	}
	return api.fit(ctx, f)
}

// LastGroup is Object for a cluster's last worker group, which was just made from the options. The
// cluster's other pods only take their share of a quota.
func (api API) LastGroup(
	ctx context.Context, cluster *rayv1.RayCluster, options *build.ClusterOptions,
) ([]string, error) {
	if rayv1.ManagedElsewhere(cluster.Spec.ManagedBy) {
		return nil, nil
	}
	f := newFitting(cluster, nil)
	last := len(f.parts) - 1
	f.existing, f.parts, f.objects, f.words = f.parts[:last], f.parts[last:], nil, options.Words
	f.subject, f.parts[0].options = "the worker group", &options.WorkerGroups[0].NodeOptions
	return api.fit(ctx, f)
}

// runsElsewhere asks the API server about a queued object, as MultiKueue claims one at its creation.
func (api API) runsElsewhere(ctx context.Context, object client.Object, queued bool) bool {
	if queued {
		object, _ = object.DeepCopyObject().(client.Object)
		_ = api.Kube.Create(ctx, object, client.DryRunAll) // The real one reports a failure.
	}
	return view.ExternalManager(object) != ""
}

func (api API) readRules(ctx context.Context, f *fitting) error {
	var ranges corev1.LimitRangeList
	var quotas corev1.ResourceQuotaList
	for _, list := range []client.ObjectList{&ranges, &quotas} {
		err := api.Kube.List(ctx, list, client.InNamespace(f.cluster.Namespace))
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	f.ranges, f.quotas = ranges.Items, quotas.Items
	return nil
}

// BeyondQuota tells of a cluster that no quota will ever give all its workers. It only adds a warning,
// so failing to find out is no error.
func (api API) BeyondQuota(ctx context.Context, cluster *rayv1.RayCluster) string {
	f := newFitting(cluster, nil)
	if build.ValidateCluster(cluster) != nil || api.readRules(ctx, f) != nil {
		return ""
	}
	return f.tooLargeNote()
}

func (api API) fit(ctx context.Context, f *fitting) ([]string, error) {
	if err := api.readRules(ctx, f); err != nil {
		return nil, err
	}
	f.chooseSizes()

	var problems []string
	for _, p := range f.parts {
		result, err := api.applyPodSecurity(ctx, f, p)
		switch {
		case err != nil:
			return nil, err
		case result.securityViolation != "":
			problems = append(problems, p.name+" "+result.securityViolation)
		case !result.admitted: // If it is, a webhook has mended whatever seems wrong here.
			for _, violation := range f.violations(p) {
				problems = append(problems, f.describe(p, violation))
			}
		}
	}
	for _, shortage := range f.shortages(func(p *part) int64 { return p.needed }, f.usedByExisting) {
		problems = append(problems, "it "+shortage.String()+seeOptions(f.optionNames(shortage)...))
	}
	if len(problems) > 0 {
		return nil, view.Refuse("%s does not fit the namespace %s: %s", f.subject, f.cluster.Namespace,
			strings.Join(problems[:min(len(problems), maxProblems)], "; "))
	}
	return append(f.notes, f.quotaNotes()...), nil
}

// pod is as the operator will make it, and the LimitRanges complete it.
func (f *fitting) pod(p *part) *corev1.PodSpec {
	return f.ranges.Defaulted(&p.newPod(manifest.Options{LimitRanges: f.ranges}).Spec)
}

func (f *fitting) violations(p *part) []limits.Violation {
	pod := f.pod(p)
	violations := f.ranges.Check(pod)
	for i := range f.quotas {
		violations = append(violations, limits.Unstated(&f.quotas[i], pod)...)
	}
	return violations
}

func (f *fitting) describe(p *part, violation limits.Violation) string {
	switch {
	case p.group.Template == nil:
		return p.name + " " + violation.Text
	case violation.Container == "":
		return "the whole pod of " + p.name + " " + violation.Text + seeOptions(f.optionName(p, violation.Resource))
	case violation.Container == p.group.Ray().Name:
		return p.name + " " + violation.Text + seeOptions(f.optionName(p, violation.Resource))
	}
	return fmt.Sprintf("the container %s of %s %s", violation.Container, p.name, violation.Text)
}

// optionName returns the user's word for the option that sets a resource of a part, or nothing.
func (f *fitting) optionName(p *part, name corev1.ResourceName) string {
	key := map[corev1.ResourceName]string{
		corev1.ResourceCPU:              "cpu",
		corev1.ResourceMemory:           "memory",
		corev1.ResourceEphemeralStorage: "ephemeral-storage",
		build.ResourceGPU:               "gpu",
		rayspec.ResourceTPU:             "tpu",
	}[name]
	if key == "" || p.options == nil {
		return ""
	}
	return f.words.Child(p.path, key)
}

func seeOptions(names ...string) string {
	if names = slices.DeleteFunc(names, func(name string) bool { return name == "" }); len(names) == 0 {
		return ""
	}
	return " (see " + strings.Join(names, ", ") + ")"
}
