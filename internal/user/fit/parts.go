package fit

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/limits"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/view"
)

// A fitting holds an object's pods and the rules of its namespace.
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

// A part is a set of identical pods: the head, a worker group or the submitter.
type part struct {
	// name is that of one pod in a sentence.
	name string
	// group is unset for the submitter.
	group  rayspec.Group
	newPod func(manifest.Options) *corev1.Pod
	// options are nil for what is not ours to change. path leads to them.
	options *build.NodeOptions
	path    *field.Path
	// The object cannot start with fewer pods than needed, starts with wanted, and may be scaled to most.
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
		p := f.addGroup("a worker", rayspec.WorkerGroup(group), build.GroupPath(i))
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
		switch {
		case !rayspec.Autoscaling(spec):
			fewest, most = 0, replicas
		case most == math.MaxInt32:
			most = max(replicas, 1)
		}
		if !partial {
			fewest = replicas
		}
		p.needed, p.wanted, p.most = fewest*hosts, replicas*hosts, most*hosts
	}
}

func (f *fitting) addGroup(name string, group rayspec.Group, path *field.Path) *part {
	p := &part{name: name, group: group, path: path, needed: 1, wanted: 1, most: 1}
	p.newPod = func(options manifest.Options) *corev1.Pod { return manifest.Pod(f.cluster, group, options) }
	f.parts = append(f.parts, p)
	return p
}

// addSubmitter supposes that the operator has its small image, as it does by default.
func (f *fitting) addSubmitter(job *rayv1.RayJob) {
	if job.Spec.Mode() != rayv1.K8sJobMode {
		return
	}
	f.count("count/jobs.batch")
	newPod := func(options manifest.Options) *corev1.Pod {
		options.SubmitterImage = "submitter"
		submitter, err := manifest.SubmitterJob(job, f.cluster, manifest.SubmitterOptions{Options: options})
		if err != nil { // The job has been validated.
			return &corev1.Pod{}
		}
		return &corev1.Pod{Spec: submitter.Spec.Template.Spec}
	}
	f.parts = append(f.parts, &part{name: "the submitter", newPod: newPod, needed: 1, wanted: 1, most: 1})
}
