package ops

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/limits"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/view"
)

// maxMisfits bounds the reasons in one refusal.
const maxMisfits = 4

// Fit adapts a new job or cluster to its namespace's ResourceQuotas, LimitRanges and Pod Security, in
// what its options left open. Without options, as for a user's manifest, it only checks. It returns
// what the user should know, or a RefusedError if the object could never start. A rule that the user
// may not read is left to the operator's cause.
func (c *Client) Fit(ctx context.Context, object client.Object, options *build.ClusterOptions) (notes []string, err error) {
	f := newFitting(object, options)
	if len(f.parts) == 0 || c.runsElsewhere(ctx, object, f.queued) {
		return nil, nil
	}
	return c.fit(ctx, f)
}

// runsElsewhere asks the API server about a queued object, as MultiKueue claims one at its creation.
func (c *Client) runsElsewhere(ctx context.Context, object client.Object, queued bool) bool {
	if queued {
		object, _ = object.DeepCopyObject().(client.Object)
		_ = c.Kube.Create(ctx, object, client.DryRunAll) // The real one reports a failure.
	}
	switch object := object.(type) {
	case *rayv1.RayCluster:
		return rayv1.ManagedElsewhere(object.Spec.ManagedBy)
	case *rayv1.RayJob:
		return rayv1.ManagedElsewhere(object.Spec.ManagedBy)
	}
	return false
}

func (c *Client) readRules(ctx context.Context, f *fitting) error {
	var ranges corev1.LimitRangeList
	var quotas corev1.ResourceQuotaList
	for _, list := range []client.ObjectList{&ranges, &quotas} {
		if err := c.Kube.List(ctx, list, client.InNamespace(f.cluster.Namespace)); err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	f.ranges, f.quotas = ranges.Items, quotas.Items
	return nil
}

// beyondQuota tells of a cluster that no quota will ever give all its workers. It only adds a warning,
// so failing to find out is no error.
func (c *Client) beyondQuota(ctx context.Context, cluster *rayv1.RayCluster) string {
	f := newFitting(cluster, nil)
	if build.ValidateCluster(cluster) != nil || c.readRules(ctx, f) != nil {
		return ""
	}
	return f.outOfReach()
}

func (c *Client) fit(ctx context.Context, f *fitting) ([]string, error) {
	if err := c.readRules(ctx, f); err != nil {
		return nil, err
	}
	f.chooseSizes()

	var misfits []string
	for _, p := range f.parts {
		verdict, err := c.secure(ctx, f, p)
		switch {
		case err != nil:
			return nil, err
		case verdict.insecure != "":
			misfits = append(misfits, p.name+" "+verdict.insecure)
		case !verdict.admitted: // If it is, a webhook has mended whatever seems wrong here.
			for _, violation := range f.violations(p) {
				misfits = append(misfits, f.describe(p, violation))
			}
		}
	}
	for _, shortage := range f.shortages(func(p *part) int64 { return p.needed }, f.allowed) {
		misfits = append(misfits, "it "+shortage.String()+see(f.leversOf(shortage)...))
	}
	if len(misfits) > 0 {
		return nil, view.Refuse("%s does not fit the namespace %s: %s", f.subject, f.cluster.Namespace,
			strings.Join(misfits[:min(len(misfits), maxMisfits)], "; "))
	}
	return append(f.notes, f.outlook()...), nil
}

// fitting is an object on its way into a namespace.
type fitting struct {
	subject string
	// cluster shares its containers with the object.
	cluster *rayv1.RayCluster
	parts   []*part
	// existing are the parts that it has already.
	existing []*part
	// objects is what it takes of a quota besides its pods.
	objects corev1.ResourceList
	queued  bool
	words   build.Words

	ranges limits.Ranges
	quotas []corev1.ResourceQuota
	notes  []string
}

// A part is a set of like pods.
type part struct {
	// name is that of one pod in a sentence.
	name string
	// group is unset for the submitter.
	group rayspec.Group
	build func(manifest.Options) *corev1.Pod
	// options are nil for what is not ours to change. path leads to them.
	options *build.NodeOptions
	path    *field.Path
	// It cannot start with fewer than needed, starts with wanted, and may be scaled to most.
	needed, wanted, most int64
}

func newFitting(object client.Object, options *build.ClusterOptions) *fitting {
	f := &fitting{subject: view.RefOf(object).String(), cluster: &rayv1.RayCluster{}, objects: corev1.ResourceList{}}
	switch object := object.(type) {
	case *rayv1.RayCluster:
		f.cluster = object
		// An autoscaled cluster is of use before it has all its workers.
		f.addGroups(options, rayspec.Autoscaling(&object.Spec))
	case *rayv1.RayJob:
		f.cluster.ObjectMeta = object.ObjectMeta
		if !object.Spec.SelectsCluster() && object.Spec.RayClusterSpec != nil {
			f.cluster.Spec = *object.Spec.RayClusterSpec
			f.addGroups(options, object.Spec.MinReadyWorkers != nil)
			f.count("count/rayclusters.ray.io")
		}
		f.addSubmitter(object)
	}
	f.queued = rayspec.Queued(object, &f.cluster.Spec)
	return f
}

// lastGroupFitting is for a group that is added. The cluster's other pods only take their share of a quota.
func lastGroupFitting(cluster *rayv1.RayCluster, options *build.ClusterOptions) *fitting {
	f := newFitting(cluster, nil)
	last := len(f.parts) - 1
	f.existing, f.parts, f.objects, f.words = f.parts[:last], f.parts[last:], nil, options.Words
	f.subject, f.parts[0].options = "the worker group", &options.WorkerGroups[0].NodeOptions
	return f
}

// addGroups adds the head and the worker groups. If partial, the workers need not all start.
func (f *fitting) addGroups(options *build.ClusterOptions, partial bool) {
	spec := &f.cluster.Spec
	f.count(corev1.ResourceServices, "count/services")
	head := f.addGroup("the head", rayspec.HeadGroup(spec), field.NewPath("head"))
	if options != nil {
		head.options, f.words = &options.Head, options.Words
	}
	for i := range spec.WorkerGroupSpecs {
		group := &spec.WorkerGroupSpecs[i]
		p := f.addGroup("a worker", rayspec.WorkerGroup(group), field.NewPath("worker-groups").Index(i))
		if len(spec.WorkerGroupSpecs) > 1 {
			p.name += " of " + group.GroupName
		}
		if options != nil {
			p.options = &build.NodeOptions{}
			if i < len(options.WorkerGroups) {
				p.options = &options.WorkerGroups[i].NodeOptions
			}
		}
		fewest, most := rayspec.Bounds(group)
		replicas, hosts := rayspec.Replicas(group), rayspec.Hosts(group)
		p.needed, p.wanted, p.most = replicas*hosts, replicas*hosts, replicas*hosts
		switch autoscaled := rayspec.Autoscaling(spec); {
		case partial && autoscaled:
			p.needed = fewest * hosts
		case partial:
			p.needed = 0
		}
		if rayspec.Autoscaling(spec) {
			if most == math.MaxInt32 {
				most = max(replicas, 1)
			}
			p.most = most * hosts
		}
	}
}

func (f *fitting) addGroup(name string, group rayspec.Group, path *field.Path) *part {
	p := &part{name: name, group: group, path: path, needed: 1, wanted: 1, most: 1}
	p.build = func(options manifest.Options) *corev1.Pod { return manifest.Pod(f.cluster, group, options) }
	f.parts = append(f.parts, p)
	return p
}

// addSubmitter supposes that the operator has its small image, as it does by default.
func (f *fitting) addSubmitter(job *rayv1.RayJob) {
	if job.Spec.Mode() != rayv1.K8sJobMode {
		return
	}
	f.count("count/jobs.batch")
	build := func(options manifest.Options) *corev1.Pod {
		options.SubmitterImage = "submitter"
		submitter, err := manifest.SubmitterJob(job, f.cluster, manifest.SubmitterOptions{Options: options})
		if err != nil { // The job has been validated.
			return &corev1.Pod{}
		}
		return &corev1.Pod{Spec: submitter.Spec.Template.Spec}
	}
	f.parts = append(f.parts, &part{name: "the submitter", build: build, needed: 1, wanted: 1, most: 1})
}

// pod is as the operator will make it, and the LimitRanges complete it.
func (f *fitting) pod(p *part) *corev1.PodSpec {
	return f.ranges.Defaulted(&p.build(manifest.Options{LimitRanges: f.ranges}).Spec)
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
		return "the whole pod of " + p.name + " " + violation.Text + see(f.lever(p, violation.Resource))
	case violation.Container == p.group.Ray().Name:
		return p.name + " " + violation.Text + see(f.lever(p, violation.Resource))
	}
	return fmt.Sprintf("the container %s of %s %s", violation.Container, p.name, violation.Text)
}

// lever returns the user's word for the option that sets a resource of a part, or nothing.
func (f *fitting) lever(p *part, name corev1.ResourceName) string {
	key := map[corev1.ResourceName]string{
		corev1.ResourceCPU: "cpu", corev1.ResourceMemory: "memory", corev1.ResourceEphemeralStorage: "ephemeral-storage",
		build.ResourceGPU: "gpu", rayspec.ResourceTPU: "tpu",
	}[name]
	if key == "" || p.options == nil {
		return ""
	}
	return f.words.Child(p.path, key)
}

func see(levers ...string) string {
	if levers = slices.DeleteFunc(levers, func(lever string) bool { return lever == "" }); len(levers) == 0 {
		return ""
	}
	return " (see " + strings.Join(levers, ", ") + ")"
}
