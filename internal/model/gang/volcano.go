package gang

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// +kubebuilder:rbac:groups=scheduling.volcano.sh,resources=podgroups,verbs=get;list;watch;create;patch

const (
	volcanoName           = "volcano"
	annotationVolcanoTask = "volcano.sh/task-spec"
	labelVolcanoQueue     = "volcano.sh/queue-name"
	labelPriorityClass    = "ray.io/priority-class-name"
	labelTopologyMode     = "volcano.sh/network-topology-mode"
	labelTopologyTier     = "volcano.sh/network-topology-highest-tier-allowed"
)

var volcanoGroup = schema.GroupVersionKind{Group: "scheduling.volcano.sh", Version: "v1beta1", Kind: "PodGroup"}

// Volcano gives each RayJob, and each cluster that is not a job's, one PodGroup.
type Volcano struct{}

// Kinds implements Scheduler.
func (Volcano) Kinds() []schema.GroupVersionKind { return []schema.GroupVersionKind{volcanoGroup} }

// Objects implements Scheduler.
func (Volcano) Objects(owner change.Object) []*unstructured.Unstructured {
	if jobOf(owner) != "" {
		return nil
	}
	return []*unstructured.Unstructured{blank(volcanoGroup, owner, volcanoGroupName(owner))}
}

// Marks implements Scheduler.
func (Volcano) Marks(g *Gang, task string) Marks {
	return Marks{
		SchedulerName: volcanoName,
		Labels: withoutEmpty(map[string]string{
			labelVolcanoQueue:  g.label(labelVolcanoQueue),
			labelPriorityClass: g.label(labelPriorityClass),
		}),
		Annotations: map[string]string{
			raypod.AnnotationVolcanoGroup: volcanoGroupName(g.owner),
			annotationVolcanoTask:         task,
		},
	}
}

// Plan implements Scheduler. It empties a group instead of deleting it, since the last submitter's
// pod may still name it.
func (v Volcano) Plan(g *Gang, live []*unstructured.Unstructured) (plan Plan) {
	group := find(live, volcanoGroup)
	if len(g.tasks) == 0 {
		if group != nil && g.owns(group) {
			plan.update(group, func(group *unstructured.Unstructured) { resize(group, size{}) })
		}
		return plan
	}

	need := v.size(g)
	plan.Waiting = g.waiting(volcanoName, need)
	topology, err := volcanoTopology(g)
	fill := func(group *unstructured.Unstructured) { v.fill(group, g, need, topology) }
	switch {
	case jobOf(g.owner) != "": // The job's controller syncs the group, which outlives this cluster.
	case err != nil:
		plan.Blocker = raystatus.Stalled("InvalidGangLabel", "%v", err)
	default:
		plan.syncGroup(g, group, v.Objects(g.owner)[0], fill)
	}
	return plan
}

func (Volcano) size(g *Gang) size {
	name := volcanoGroupName(g.owner)
	isMember := func(pod *corev1.Pod) bool { return pod.Annotations[raypod.AnnotationVolcanoGroup] == name }
	switch {
	case g.optedOut():
		return oneByOne // The group still names the queue.
	case g.autoscaling():
		return g.size(fewest, isMember)
	default:
		return g.size(desired, isMember)
	}
}

func (Volcano) fill(group *unstructured.Unstructured, g *Gang, need size, topology map[string]any) {
	resize(group, need)
	spec := specOf(group)
	// Without the label, the queue is the one that Volcano has filled in.
	if queue := g.label(labelVolcanoQueue); queue != "" {
		spec["queue"] = queue
	}
	delete(spec, "priorityClassName")
	if class := g.label(labelPriorityClass); class != "" {
		spec["priorityClassName"] = class
	}
	delete(spec, "networkTopology")
	if topology != nil {
		spec["networkTopology"] = topology
	}

	// Volcano's plugins take their settings from the group's annotations.
	annotations := map[string]string{}
	maps.Copy(annotations, group.GetAnnotations())
	for key, value := range g.owner.GetAnnotations() {
		if key != corev1.LastAppliedConfigAnnotation && !strings.HasPrefix(key, "remora.ray.io/") {
			annotations[key] = value
		}
	}
	if len(annotations) > 0 {
		group.SetAnnotations(annotations)
	}
}

func volcanoTopology(g *Gang) (topology map[string]any, err error) {
	if g.label(labelTopologyMode) == "" {
		return topology, nil
	}
	topology = map[string]any{"mode": g.label(labelTopologyMode)}
	if text := g.label(labelTopologyTier); text != "" {
		if topology["highestTierAllowed"], err = strconv.ParseInt(text, 10, 32); err != nil {
			return nil, fmt.Errorf("metadata.labels[%s]: %q is not a whole number", labelTopologyTier, text)
		}
	}
	return topology, nil
}

func volcanoGroupName(owner change.Object) string {
	return "ray-" + cmp.Or(jobOf(owner), owner.GetName()) + "-pg"
}

// jobOf names the RayJob that controls a cluster, if one does. A pool's cluster keeps the group that it started with.
func jobOf(owner change.Object) string {
	ref := metav1.GetControllerOfNoCopy(owner)
	if ref != nil && ref.Kind == rayv1.KindRayJob && !isJob(owner) && pool.Of(owner) == "" {
		return ref.Name
	}
	return ""
}
