package plan

import (
	"cmp"
	"slices"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// writeFailures is what the failed writes of a plan mean for the status.
type writeFailures struct {
	// child and pod are the first failures of their kind.
	child, pod *raystatus.Blocker
	// incompleteReplicas names the multi-host replicas of batches that failed halfway.
	incompleteReplicas []string
}

func (p Plan) classifyFailures(failures []change.Failure) (result writeFailures) {
	for _, failure := range failures {
		blocker := raystatus.FromFailure(failure)
		blocker.Message += raypod.LimitRangeHint(blocker.Message, p.in.snapshot.LimitRanges)
		failed := func(write change.Write) bool { return write.Object == failure.Write.Object }
		i := slices.IndexFunc(p.Batches, func(b Batch) bool { return slices.ContainsFunc(b.Writes, failed) })
		if i < 0 {
			result.child = cmp.Or(result.child, blocker)
			continue
		}
		batch := p.Batches[i]
		if batch.Creates() || batch.removes() {
			blocker.Reason, _ = batch.failureReasons()
			result.pod = cmp.Or(result.pod, blocker)
		}
		if failedHalfway := batch.Creates() && !failed(batch.Writes[0]); !failedHalfway {
			continue
		}
		for _, write := range batch.Writes {
			if name := write.Object.GetLabels()[rayv1.LabelReplicaName]; name != "" {
				result.incompleteReplicas = append(result.incompleteReplicas, name)
			}
		}
	}
	return result
}
