package integration

import (
	"fmt"
	"slices"
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestSweepLimitHoldsThroughRestartsAndAStop(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	node, operator := startNodeAndOperator(env)
	// One watch shows all changes in their order.
	var active []string
	most := 0
	onEachVersion(node, func(_, job *rayv1.RayJob) {
		node.locked(func() {
			active = slices.DeleteFunc(active, func(name string) bool { return name == job.Name })
			if state := job.Status.JobDeploymentStatus; state != rayv1.JobDeploymentStatusNew && !state.Finished() {
				active = append(active, job.Name)
			}
			most = max(most, len(active))
		})
	})
	env.Apply(poolManifest(jobsCluster, "warm: 0"))
	marks := fmt.Sprintf(`labels: {%s: lr}, annotations: {%s: "2"}`, rayv1.LabelSweep, rayv1.AnnotationSweepLimit)
	for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
		env.Apply(markedJob(name, marks, "{"+endlessJob+", "+onPool+"}"))
	}
	awaitResult(env, "b", jobRuns)
	awaitCauseOf(env, "f", "waiting for its turn in sweep lr, which runs 2 at a time")
	env.Must(requestStop(env, "c"))
	awaitResult(env, "c", jobStopped)

	// The first keeps its place throughout, so the others must take the second in order.
	node.finishJob("b")
	operator.Restart()
	for _, name := range []string{"d", "e", "f", "a"} {
		node.finishJob(name)
	}
	runs := node.submissions()
	node.locked(func() {
		if most != 2 || len(runs) != 5 {
			t.Errorf("%d jobs ran, and up to %d at once", len(runs), most)
		}
	})
}
