package gang

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// SubmitterTask is the task of a job's submitter pod. The other tasks are named as their groups are.
const SubmitterTask = "submittergroup"

const labelEnabled = "ray.io/gang-scheduling-enabled"

// Gang is the pods that a RayCluster or a RayJob wants. They are counted from the spec, and not from
// what exists: a large cluster's pods are created in batches, and the first must not start alone.
type Gang struct {
	owner change.Object
	// cluster is nil for a job that has none of its own, and for a gang that is released.
	cluster *rayv1.RayCluster
	tasks   []task
	// pods are the cluster's that have neither ended nor been deleted.
	pods []*corev1.Pod
}

// task is a set of like pods.
type task struct {
	name string
	// pod is as it will be created, with every container that the operator adds.
	pod             *corev1.PodSpec
	desired, fewest int64
}

// Of returns the gang of a valid cluster with these pods. owner is the cluster or its job.
func Of(owner change.Object, cluster *rayv1.RayCluster, pods []*corev1.Pod, options manifest.Options) *Gang {
	g := &Gang{owner: owner, cluster: cluster, pods: slices.DeleteFunc(slices.Clone(pods), leaving)}
	add := func(group rayspec.Group, desired, fewest int64) {
		g.tasks = append(g.tasks, task{group.Name, &manifest.Pod(cluster, group, options).Spec, desired, fewest})
	}
	add(rayspec.HeadGroup(&cluster.Spec), 1, 1)
	for i := range cluster.Spec.WorkerGroupSpecs {
		group := &cluster.Spec.WorkerGroupSpecs[i]
		fewest, _ := rayspec.Bounds(group)
		replicas, hosts := rayspec.Replicas(group), rayspec.Hosts(group)
		add(rayspec.WorkerGroup(group), replicas*hosts, min(fewest, replicas)*hosts)
	}
	return g
}

// Empty returns a gang without pods, whose plan gives back what owner holds of a queue.
func Empty(owner change.Object) *Gang { return &Gang{owner: owner} }

// AddSubmitter adds the pod of a job's submitter.
func (g *Gang) AddSubmitter(pod *corev1.PodSpec) {
	g.tasks = append(g.tasks, task{SubmitterTask, pod, 1, 1})
}

// Placed reports whether a pod of the gang has a node.
func (g *Gang) Placed() bool { return slices.ContainsFunc(g.pods, placed) }

func leaving(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil || raypod.Finished(pod) }

func unplaced(pod *corev1.Pod) bool { return !placed(pod) }

func placed(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" || pod.Status.Phase == corev1.PodRunning
}

// Overruled returns a warning for each task whose own choice of scheduler is replaced.
func (g *Gang) Overruled(scheduler Scheduler) (warnings []string) {
	for _, t := range g.tasks {
		if t.pod.SchedulerName == "" {
			continue
		}
		if warning := scheduler.Marks(g, t.name).overrules(t.name, t.pod); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

func (g *Gang) label(key string) string { return g.owner.GetLabels()[key] }

func (g *Gang) optedOut() bool { return strings.EqualFold(g.label(labelEnabled), "false") }

// optedIn takes any value but false, as manifests for KubeRay may have any.
func (g *Gang) optedIn() bool {
	_, labelled := g.owner.GetLabels()[labelEnabled]
	return labelled && !g.optedOut()
}

func (g *Gang) autoscaling() bool { return g.cluster != nil && rayspec.Autoscaling(&g.cluster.Spec) }
