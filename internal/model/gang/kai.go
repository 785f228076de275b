package gang

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

const (
	kaiName       = "kai-scheduler"
	labelKAIQueue = "kai.scheduler/queue"
)

// KAI makes and sizes its own groups, from the Ray object that owns a pod.
type KAI struct{ withoutObjects }

// Plan implements Scheduler. It explains pods that wait because KAI reads the spec in another way.
func (KAI) Plan(g *Gang, _ []*unstructured.Unstructured) Plan {
	if g.cluster == nil || !slices.ContainsFunc(g.pods, unplaced) {
		return Plan{}
	}
	for i := range g.cluster.Spec.WorkerGroupSpecs {
		if why := whyKAIWaits(&g.cluster.Spec.WorkerGroupSpecs[i], g.Placed()); why != "" {
			return Plan{Waiting: raystatus.Stalled("InvalidGangSize", "%s", why)}
		}
	}
	return Plan{}
}

// whyKAIWaits says why a group keeps KAI from placing the cluster's pods, or nothing. KAI refuses
// replicas below minReplicas. It waits for minReplicas, or for replicas if that is 0, whatever
// maxReplicas and suspend say.
func whyKAIWaits(group *rayv1.WorkerGroupSpec, started bool) string {
	replicas, awaited := ptr.Deref(group.Replicas, 0), ptr.Deref(group.MinReplicas, 0)
	if replicas < awaited {
		return fmt.Sprintf("%s places no new pod while group %s has replicas %d below minReplicas %d; raise replicas",
			kaiName, group.GroupName, replicas, awaited)
	}
	if awaited == 0 {
		awaited = replicas
	}
	if wanted := rayspec.Replicas(group); !started && int64(awaited) > wanted {
		return fmt.Sprintf("%s waits for %d replicas of group %s, which its suspend or maxReplicas holds at %d; "+
			"lower replicas and minReplicas", kaiName, awaited, group.GroupName, wanted)
	}
	return ""
}

// Marks implements Scheduler. KAI would put a submitter into its job's group, which has a place
// only for Ray's pods, so that one keeps the scheduler of its template.
func (KAI) Marks(g *Gang, _ string) Marks {
	if isJob(g.owner) {
		return Marks{}
	}
	return Marks{SchedulerName: kaiName, Labels: withoutEmpty(map[string]string{labelKAIQueue: g.label(labelKAIQueue)})}
}
