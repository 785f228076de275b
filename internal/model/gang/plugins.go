package gang

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

// +kubebuilder:rbac:groups=scheduling.x-k8s.io,resources=podgroups,verbs=get;list;watch;create;patch;delete

const (
	pluginsName       = "scheduler-plugins-scheduler"
	labelPluginsGroup = "scheduling.x-k8s.io/pod-group"
)

var pluginsGroup = schema.GroupVersionKind{Group: "scheduling.x-k8s.io", Version: "v1alpha1", Kind: "PodGroup"}

// Plugins is the Coscheduling plugin of scheduler-plugins. A cluster that opts in has a PodGroup.
type Plugins struct{}

// Kinds implements Scheduler.
func (Plugins) Kinds() []schema.GroupVersionKind { return []schema.GroupVersionKind{pluginsGroup} }

// Objects implements Scheduler.
func (Plugins) Objects(owner change.Object) []*unstructured.Unstructured {
	if isJob(owner) {
		return nil
	}
	return []*unstructured.Unstructured{blank(pluginsGroup, owner, owner.GetName())}
}

// Marks implements Scheduler. The submitter is no member, or it could make up for a missing worker.
func (Plugins) Marks(g *Gang, _ string) Marks {
	marks := Marks{SchedulerName: pluginsName}
	if g.optedIn() && !isJob(g.owner) {
		marks.Labels = map[string]string{labelPluginsGroup: g.owner.GetName()}
	}
	return marks
}

// Plan implements Scheduler. It deletes a group that is not needed, as none can be empty.
func (s Plugins) Plan(g *Gang, live []*unstructured.Unstructured) (plan Plan) {
	group, need := find(live, pluginsGroup), s.size(g)
	plan.Waiting = g.waiting(pluginsName, need)
	if need.members > 0 {
		plan.syncGroup(g, group, s.Objects(g.owner)[0], func(group *unstructured.Unstructured) { resize(group, need) })
	} else if group != nil && g.owns(group) {
		plan.remove(group, whyUnneeded)
	}
	return plan
}

func (Plugins) size(g *Gang) size {
	isMember := func(pod *corev1.Pod) bool { return pod.Labels[labelPluginsGroup] == g.owner.GetName() }
	switch {
	case g.cluster == nil || isJob(g.owner):
		return size{}
	case !g.optedIn():
		return g.sizeWhenOff(isMember)
	case g.autoscaling() && g.hasStarted():
		// From here on the autoscaler sets replicas, and can use however many of them fit.
		return g.size(fewest, isMember)
	default:
		return g.size(desired, isMember)
	}
}

func (g *Gang) hasStarted() bool {
	return g.Placed() || meta.IsStatusConditionTrue(g.cluster.Status.Conditions, rayv1.ConditionProvisioned)
}
