package rayspec

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// JobHash tells a job's spec from an edited copy. It leaves out all empty values, suspend, which a
// queue sets on every job that is created, and what the queue of a queued job may change.
func JobHash(job *rayv1.RayJob) string {
	spec := job.Spec.DeepCopy()
	spec.Suspend = false
	if cluster := spec.RayClusterSpec; cluster != nil && Queued(job, cluster) {
		dropQueuesEdits(spec)
	}
	var tree any
	_ = json.Unmarshal(encode(spec), &tree) // It was JSON a moment ago.
	digest := sha256.Sum256(encode(dropEmpty(tree)))
	return "v1:" + hex.EncodeToString(digest[:10])
}

func dropQueuesEdits(spec *rayv1.RayJobSpec) {
	DropQueueMarks(&spec.RayClusterSpec.HeadGroupSpec.Template)
	for i := range spec.RayClusterSpec.WorkerGroupSpecs {
		group := &spec.RayClusterSpec.WorkerGroupSpecs[i]
		group.Replicas = nil
		DropQueueMarks(&group.Template)
	}
	if spec.SubmitterPodTemplate != nil {
		DropQueueMarks(spec.SubmitterPodTemplate)
	}
}
