// Package rayquery has a planner's queries to Ray, and the answers, as plain values. A Want says what to
// poll for and send, and an Answer what the last poll found. Package raywatch makes the calls.
package rayquery

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// Cluster names a Ray cluster whose dashboard is to be called.
type Cluster struct {
	Namespace, Name string
	UID             types.UID
	// Service is the head Service. The route through the API server needs its port named "dashboard".
	Service string
	Token   rayspec.TokenSource
}

// ClusterOf returns the way to a RayCluster's dashboard.
func ClusterOf(cluster *rayv1.RayCluster) Cluster {
	service := rayspec.HeadServiceName(cluster)
	// The name goes into URLs that carry the operator's identity. No Service can have such a name.
	if len(validation.IsDNS1123Label(service)) > 0 {
		service = rayspec.StableHeadServiceName(cluster.Name)
	}
	return Cluster{
		Namespace: cluster.Namespace,
		Name:      cluster.Name,
		UID:       cluster.UID,
		Service:   service,
		Token:     rayspec.TokenSourceOf(cluster),
	}
}
