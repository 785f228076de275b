package view

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// Suspended reports whether an object's spec asks for suspension.
func Suspended(object client.Object) bool { return fieldsOf(object).suspend }

// InQueue reports whether it is Kueue that suspends and resumes an object.
func InQueue(object client.Object) bool { return QueueOf(object) != "" }

// ScalingRequeues reports whether Kueue suspends a cluster when its replicas change. It does not look
// at the cluster of a job or a service.
func ScalingRequeues(cluster *rayv1.RayCluster) bool {
	return InQueue(cluster) && OwnerOf(cluster) == nil && !rayspec.Elastic(cluster) && !Suspended(cluster)
}

// AttemptSuspended reports whether a suspension ended an attempt.
func AttemptSuspended(attempt *rayv1.JobAttempt) bool {
	return attempt.Result() == rayv1.ResultSuspended
}

// AttemptMessage says how an attempt ended. The record of a suspended one has what Ray said while it ran.
func AttemptMessage(attempt *rayv1.JobAttempt) string {
	if AttemptSuspended(attempt) {
		return "It was suspended before it finished."
	}
	return attempt.Message
}
