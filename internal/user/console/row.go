package console

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/user/view"
)

// The types with JSON tags are what the page is sent. page/js/types.js repeats them.

type ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func refTo(object view.Ref) ref {
	return ref{object.Kind.Noun(), object.Namespace, object.Name}
}

func clusterRef(namespace, name string) ref {
	return refTo(view.Ref{Kind: view.Cluster, Namespace: namespace, Name: name})
}

type status struct {
	State  string      `json:"state"`
	Health view.Health `json:"health"`
}

type resources struct {
	CPU    float64 `json:"cpu"`
	Memory float64 `json:"memory"`
	GPU    float64 `json:"gpu"`
}

// maxAmount keeps an absurd request from becoming infinity, which JSON cannot carry.
const maxAmount = 1e30

func resourcesOf(totals manifest.Totals) resources {
	amount := func(quantity resource.Quantity) float64 {
		if value := quantity.AsApproximateFloat64(); value > 0 {
			return min(value, maxAmount)
		}
		return 0
	}
	return resources{amount(totals.CPU), amount(totals.Memory), amount(totals.GPU)}
}

// A row is an object's line in the overview.
type row struct {
	ref
	status
	resources
	UID     types.UID `json:"uid"`
	Created time.Time `json:"created"`
	Cause   string    `json:"cause"`
	Owner   *ref      `json:"owner,omitempty"`
	// SubmittedBy is on a job, and on the cluster that it has passed its annotations to.
	SubmittedBy string `json:"submittedBy,omitempty"`
}

// EncodeRow returns an object's line in the overview, as any page is sent it.
func EncodeRow(object client.Object) json.RawMessage {
	encoded, _ := json.Marshal(rowOf(object)) // Its numbers are finite, and its time is the API server's.
	return encoded
}

func rowOf(object client.Object) row {
	s := view.Summarize(object)
	r := row{
		ref: refTo(s.Ref), status: status{s.State, s.Health}, resources: resourcesOf(s.Resources),
		UID: s.UID, Created: s.Created, Cause: s.Cause,
		SubmittedBy: object.GetAnnotations()[rayv1.AnnotationSubmittedBy],
	}
	if s.Owner != nil {
		r.Owner = new(refTo(*s.Owner))
	}
	return r
}
