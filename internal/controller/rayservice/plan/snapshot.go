package plan

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/restore"
)

// Snapshot is what one pass knows of a RayService's world.
type Snapshot struct {
	// Clusters are those that the RayService owns.
	Clusters []*Cluster
	// Services are the RayService's own, and those that it made for its clusters.
	Services []*corev1.Service
	// Endpoints holds the ready pods behind each of those Services.
	Endpoints map[string][]types.UID
	// Gateway may be one that the user made. Route is the RayService's own.
	Gateway *gatewayv1.Gateway
	Route   *gatewayv1.HTTPRoute
	// NoGatewayAPI is set if these two were looked for and their CRDs are not installed.
	NoGatewayAPI bool
	// Unowned are objects that are not the service's but have the name of a child or, if they are
	// clusters without an owner, its labels.
	Unowned []change.Object
	// Suffix is random, and ends the name of a new cluster.
	Suffix string
}

// Cluster is a RayCluster and what is known about it.
type Cluster struct {
	*rayv1.RayCluster
	// Unreadable is why the RayCluster could not be decoded. It then has no spec.
	Unreadable error
	Pods       []*corev1.Pod
	// HasOrphanedPods says that it has yet to take back some of its pods, as after a restore.
	HasOrphanedPods bool
	// ConfigSecret is the Secret that holds the cluster's Serve config.
	ConfigSecret *corev1.Secret
	Serve        rayquery.ServeAnswer
	// Proxy is the health of the Serve proxy on the head.
	Proxy rayquery.ProxyAnswer
}

// NewCluster returns what is known of a cluster from the pods that have its label.
func NewCluster(cluster *rayv1.RayCluster, labelled []*corev1.Pod) *Cluster {
	return &Cluster{
		RayCluster:      cluster,
		Pods:            raypod.OwnedBy(labelled, cluster.UID),
		HasOrphanedPods: restore.HasOrphanedPods(cluster, labelled),
	}
}

// Cluster returns the cluster of a name, or nil.
func (s *Snapshot) Cluster(name string) *Cluster {
	for _, cluster := range s.Clusters {
		if cluster.Name == name {
			return cluster
		}
	}
	return nil
}

// Service returns the Service of a name, or nil.
func (s *Snapshot) Service(name string) *corev1.Service {
	for _, service := range s.Services {
		if service.Name == name {
			return service
		}
	}
	return nil
}

func (c *Cluster) servePort() int32 { return rayspec.ServePort(rayspec.HeadGroup(&c.Spec).Ray()) }

// Head returns the cluster's live head pod, or nil.
func (c *Cluster) Head() *corev1.Pod {
	if head := raypod.Head(c.Pods, c.UID); head != nil && head.DeletionTimestamp == nil && !raypod.Dead(head) {
		return head
	}
	return nil
}
