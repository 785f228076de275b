package raywatch

import (
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/manifest"
)

// Cluster names a Ray cluster whose dashboard is to be called.
type Cluster struct {
	Namespace, Name string
	UID             types.UID
	// Service is the head Service. The route through the API server needs its port named "dashboard".
	Service string
	Token   manifest.TokenSource
}

// ClusterOf returns the way to a RayCluster's dashboard.
func ClusterOf(cluster *rayv1.RayCluster) Cluster {
	return Cluster{
		Namespace: cluster.Namespace, Name: cluster.Name, UID: cluster.UID,
		Service: manifest.HeadServiceName(cluster), Token: manifest.TokenSourceOf(cluster),
	}
}
