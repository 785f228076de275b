package gang

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/remora-ray/remora/internal/model/limits"
)

const (
	yuniKornName         = "yunikorn"
	labelYuniKornApp     = "yunikorn.apache.org/app-id"
	labelYuniKornQueue   = "yunikorn.apache.org/queue"
	annotationTaskGroup  = "yunikorn.apache.org/task-group-name"
	annotationTaskGroups = "yunikorn.apache.org/task-groups"
)

// YuniKorn reads the whole gang from the first pod that it sees, and holds places for the rest.
type YuniKorn struct{ withoutObjects }

// taskGroup has its keys in KubeRay's order.
type taskGroup struct {
	MinResource  corev1.ResourceList `json:"minResource"`
	NodeSelector map[string]string   `json:"nodeSelector,omitempty"`
	Affinity     *corev1.Affinity    `json:"affinity,omitempty"`
	Name         string              `json:"name"`
	Tolerations  []corev1.Toleration `json:"tolerations,omitempty"`
	MinMember    int64               `json:"minMember"`
}

// Marks implements Scheduler.
func (y YuniKorn) Marks(g *Gang, task string) Marks {
	marks := Marks{
		SchedulerName: yuniKornName,
		Labels: withoutEmpty(map[string]string{
			"applicationId": g.label(labelYuniKornApp),
			"queue":         g.label(labelYuniKornQueue),
		}),
	}
	if !g.optedIn() || g.cluster == nil {
		return marks
	}
	text, groups, err := y.taskGroups(g)
	marks.Annotations = map[string]string{annotationTaskGroups: text}
	if err != nil || slices.ContainsFunc(groups, func(group taskGroup) bool { return group.Name == task }) {
		marks.Annotations[annotationTaskGroup] = task
	}
	return marks
}

// Plan implements Scheduler.
func (y YuniKorn) Plan(g *Gang, _ []*unstructured.Unstructured) (plan Plan) {
	if !g.optedIn() || g.cluster == nil {
		return plan
	}
	text, groups, err := y.taskGroups(g)
	if err != nil {
		warning := fmt.Sprintf("metadata.annotations[%s]: not a JSON list of task groups: %v",
			annotationTaskGroups, err)
		return Plan{Warnings: []string{warning}}
	}
	var need size
	for _, group := range groups {
		if group.Name == SubmitterTask {
			// The cluster knows nothing of a submitter, yet its pods come first.
			plan.ClusterAnnotations = map[string]string{annotationTaskGroups: text}
		} else {
			need.members += group.MinMember
		}
	}
	plan.Waiting = g.waiting(yuniKornName, need)

	all := g.size(desired, func(*corev1.Pod) bool { return true })
	if need.members < all.members && !g.autoscaling() {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("the gang holds only %d of the cluster's %d pods; "+
			"YuniKorn's task groups count minReplicas, so set it to replicas", need.members, all.members))
	}
	if g.label(labelYuniKornApp) == "" && g.cluster.Spec.HeadGroupSpec.Template.Labels["applicationId"] == "" {
		plan.Warnings = append(plan.Warnings,
			"YuniKorn tells gangs apart by their application; set the label "+labelYuniKornApp)
	}
	return plan
}

// taskGroups returns the cluster's own list if it has one.
func (YuniKorn) taskGroups(g *Gang) (text string, groups []taskGroup, err error) {
	if text = g.cluster.Annotations[annotationTaskGroups]; text != "" {
		err = json.Unmarshal([]byte(text), &groups)
		return text, groups, err
	}
	for _, t := range g.tasks {
		if t.fewest > 0 { // YuniKorn discards the whole list over one empty group.
			groups = append(groups, taskGroup{
				Name:         t.name,
				MinMember:    t.fewest,
				MinResource:  limits.PodRequests(t.pod),
				NodeSelector: t.pod.NodeSelector,
				Affinity:     t.pod.Affinity,
				Tolerations:  t.pod.Tolerations,
			})
		}
	}
	encoded, err := json.Marshal(groups)
	return string(encoded), groups, err
}
