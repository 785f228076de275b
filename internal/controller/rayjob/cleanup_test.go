package rayjob

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
)

func byOutcome(onSuccess, onFailure rayv1.DeletionPolicyType) option {
	return func(spec *rayv1.RayJobSpec) {
		spec.DeletionStrategy = &rayv1.DeletionStrategy{
			OnSuccess: &rayv1.DeletionPolicy{Policy: &onSuccess}, OnFailure: &rayv1.DeletionPolicy{Policy: &onFailure},
		}
	}
}

func rule(on string, policy rayv1.DeletionPolicyType, after int32) option {
	return func(spec *rayv1.RayJobSpec) {
		condition := rayv1.DeletionCondition{JobStatus: new(rayv1.JobStatus(on)), TTLSeconds: after}
		if on == "Failed" {
			condition.JobStatus, condition.JobDeploymentStatus = nil, new(rayv1.JobDeploymentStatusFailed)
		}
		if spec.DeletionStrategy == nil {
			spec.DeletionStrategy = &rayv1.DeletionStrategy{}
		}
		spec.DeletionStrategy.DeletionRules = append(spec.DeletionStrategy.DeletionRules,
			rayv1.DeletionRule{Policy: policy, Condition: condition})
	}
}

func ttl(seconds int32) option {
	return func(spec *rayv1.RayJobSpec) { spec.TTLSecondsAfterFinished = seconds }
}

// deletions maps what was deleted to the seconds after the job's end.
type deletions map[string]int

func (w *world) watchDeletions() deletions {
	end, seen := w.status().EndTime.Time, deletions{}
	for range 120 {
		note := func(what string) {
			if _, noted := seen[what]; !noted {
				seen[what] = int(w.now.Sub(end).Seconds())
			}
		}
		switch {
		case w.job == nil:
			note("job")
		case w.cluster == nil:
			note("cluster")
		case w.cluster.Spec.WorkerGroupSpecs[0].Suspend != nil:
			note("workers")
		}
		w.second()
	}
	return seen
}

func TestCleanUp(t *testing.T) {
	const outOfTime = "" // The job never ends by itself.
	staged := []option{
		rule("SUCCEEDED", "DeleteWorkers", 10), rule("SUCCEEDED", "DeleteCluster", 20),
		rule("SUCCEEDED", "DeleteSelf", 30), rule("FAILED", "DeleteCluster", 50),
	}
	for name, test := range map[string]struct {
		options    []option
		result     ray.JobStatus
		deleteSelf bool
		want       deletions
	}{
		"nothing by default": {nil, ray.JobSucceeded, false, deletions{}},
		"shutdown":           {[]option{shutdown}, ray.JobFailed, false, deletions{"cluster": 0}},
		"shutdown after a delay": {
			[]option{shutdown, ttl(40)}, ray.JobStopped, false, deletions{"cluster": 40},
		},
		"shutdown of the RayJob":   {[]option{shutdown, ttl(40)}, ray.JobSucceeded, true, deletions{"job": 40}},
		"a selected cluster stays": {[]option{selected, shutdown}, ray.JobSucceeded, false, deletions{}},
		"its RayJob may go": {
			[]option{selected, shutdown, ttl(5)}, ray.JobSucceeded, true, deletions{"job": 5},
		},
		"also by a rule": {
			[]option{selected, rule("SUCCEEDED", "DeleteSelf", 5)}, ray.JobSucceeded, false, deletions{"job": 5},
		},
		"onSuccess": {
			[]option{byOutcome("DeleteWorkers", "DeleteSelf")}, ray.JobSucceeded, false, deletions{"workers": 0},
		},
		"onFailure": {
			[]option{byOutcome("DeleteWorkers", "DeleteSelf"), shutdown, ttl(9)}, ray.JobFailed, false,
			deletions{"job": 9},
		},
		"onFailure after a deadline": {
			[]option{byOutcome("DeleteSelf", "DeleteCluster"), shutdown, ttl(9)}, outOfTime, false,
			deletions{"cluster": 9},
		},
		"a stop gets the milder policy": {
			[]option{byOutcome("DeleteSelf", "DeleteWorkers")}, ray.JobStopped, false, deletions{"workers": 0},
		},
		"or the shutdown": {
			[]option{byOutcome("DeleteWorkers", "DeleteWorkers"), shutdown}, ray.JobStopped, false,
			deletions{"cluster": 0},
		},
		"rules in stages": {
			staged, ray.JobSucceeded, false, deletions{"workers": 10, "cluster": 20, "job": 30},
		},
		"rules on a failure":       {staged, ray.JobFailed, false, deletions{"cluster": 50}},
		"rules on a stop":          {staged, ray.JobStopped, false, deletions{"cluster": 50}},
		"FAILED covers a deadline": {staged, outOfTime, false, deletions{"cluster": 50}},
		"unless the two are told apart": {
			[]option{rule("FAILED", "DeleteSelf", 5), rule("Failed", "DeleteWorkers", 60)}, outOfTime, false,
			deletions{"workers": 60},
		},
		"both kinds of rule can match": {
			[]option{rule("FAILED", "DeleteSelf", 60), rule("Failed", "DeleteWorkers", 5)}, ray.JobFailed, false,
			deletions{"workers": 5, "job": 60},
		},
		"the strongest that is due wins": {
			[]option{rule("SUCCEEDED", "DeleteWorkers", 5), rule("SUCCEEDED", "DeleteCluster", 5)}, ray.JobSucceeded,
			false, deletions{"cluster": 5},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, rayv1.HTTPMode, append(test.options, deadline(60))...)
			w.settings.DeleteAfterFinish = test.deleteSelf
			w.finish(test.result)
			if diff := cmp.Diff(test.want, w.watchDeletions()); diff != "" {
				t.Errorf("deletions (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAVanishedClusterCountsAsCleanedUp(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, byOutcome("DeleteWorkers", "DeleteWorkers"), shutdown, ttl(10))
	w.finish(ray.JobSucceeded)
	w.do(func() { w.cluster = nil })
	writes := w.writes
	if w.wait(time.Minute); w.writes != writes || !w.wakeAt.IsZero() {
		t.Errorf("%d more writes, wake-up %v", w.writes-writes, w.wakeAt)
	}
}
