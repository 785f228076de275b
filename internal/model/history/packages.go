package history

import "k8s.io/apimachinery/pkg/types"

// DeliverPath, on the intake port, takes a POST of a Delivery. The reply is 204 once Ray has all the job's packages,
// and 410 if one is gone for good. Any other is worth another try. The body of a failure is a sentence.
const DeliverPath = "/deliver"

// Delivery asks the server to give a RayJob's stored packages to the head of its cluster.
type Delivery struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
}
