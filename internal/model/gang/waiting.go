package gang

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// placementTimeout leaves a queue or a node autoscaler time to make room before a gang counts as stalled.
const placementTimeout = 10 * time.Minute

// tooFewSiblings is what scheduler-plugins says of a pod that it saw before the rest were created. It
// stays on that pod long after the last one has been told the real reason.
const tooFewSiblings = "cannot find enough sibling pods"

// waiting explains a gang of which no pod is placed, in the scheduler's words if it has given a reason.
func (g *Gang) waiting(scheduler string, need size) *raystatus.Blocker {
	if len(g.pods) == 0 || need.members < 2 || g.Placed() {
		return nil
	}
	since := g.pods[0].CreationTimestamp.Time
	var reported raystatus.Blocker
	for _, pod := range g.pods {
		if pod.CreationTimestamp.Time.Before(since) {
			since = pod.CreationTimestamp.Time
		}
		scheduled := raypod.Condition(pod, corev1.PodScheduled)
		unexplained := reported.Message == "" || strings.Contains(reported.Message, tooFewSiblings)
		if unexplained && scheduled != nil && scheduled.Status == corev1.ConditionFalse {
			reported, _ = raypod.PodBlocker(pod)
		}
	}
	why := cmp.Or(reported.Message, "it has given no reason")
	return &raystatus.Blocker{
		Reason:   cmp.Or(reported.Reason, "WaitingForScheduler"),
		Message:  fmt.Sprintf("a gang of %s waits for %s: %s", need, scheduler, why),
		StallsAt: since.Add(placementTimeout),
	}
}
