package gang

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

const (
	kaiName       = "kai-scheduler"
	labelKAIQueue = "kai.scheduler/queue"
)

// KAI makes and sizes its own groups, from the Ray object that owns a pod.
type KAI struct{ withoutObjects }

// Plan implements Scheduler.
func (KAI) Plan(*Gang, []*unstructured.Unstructured) Plan { return Plan{} }

// Marks implements Scheduler. KAI would put a submitter into its job's group, which has a place
// only for Ray's pods, so that one keeps the scheduler of its template.
func (KAI) Marks(g *Gang, _ string) Marks {
	if isJob(g.owner) {
		return Marks{}
	}
	return Marks{SchedulerName: kaiName, Labels: withoutEmpty(map[string]string{labelKAIQueue: g.label(labelKAIQueue)})}
}
