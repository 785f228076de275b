package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// Between namespaces, keys in Redis belong to the cluster that claimed them first. Anyone can name
// them in a spec, or make a pod that looks like a head, so neither may hold up their owner. The claim
// is in the status, which only the operator writes.

// claimOf returns the message of a cluster's claim, or nothing if no other namespace can have its keys.
// It does not survive an edit of the keys, nor a restore into another namespace.
func claimOf(cluster *rayv1.RayCluster) string {
	keys := rayspec.RedisKeysOf(cluster)
	if keys.StorageNamespace == "" || keys.Server() == "" {
		return ""
	}
	text := "namespace " + cluster.Namespace + " has, at " + keys.Server() + ", the keys " + keys.StorageNamespace
	return raystatus.Clip(text, raystatus.MaxMessage)
}

func hasClaim(cluster *rayv1.RayCluster) bool {
	claim := meta.FindStatusCondition(cluster.Status.Conditions, rayv1.ConditionRedisKeysClaimed)
	return claim != nil && claim.Message == claimOf(cluster)
}

// withoutLatecomers leaves out the clusters of other namespaces that have no claim. They get no head.
func withoutLatecomers(clusters []*rayv1.RayCluster, namespace string) []*rayv1.RayCluster {
	return slices.DeleteFunc(slices.Clone(clusters), func(other *rayv1.RayCluster) bool {
		return other.Namespace != namespace && !hasClaim(other)
	})
}

// outside returns the users in other namespaces.
func (u keyUsers) outside(namespace string) keyUsers {
	u.clusters = slices.DeleteFunc(slices.Clone(u.clusters), func(other *rayv1.RayCluster) bool {
		return other.Namespace == namespace
	})
	u.heads = slices.DeleteFunc(slices.Clone(u.heads), func(pod *corev1.Pod) bool { return pod.Namespace == namespace })
	return u
}

// claimant returns the cluster of another namespace whose keys these are. Two that claimed them at the
// same moment take turns, as do those of one namespace.
func (p *planner) claimant() *rayv1.RayCluster {
	if p.seen.keyUsers.claimed {
		return nil
	}
	return first(p.seen.keyUsers.outside(p.cluster.Namespace).clusters, hasClaim)
}

func (p *planner) claimKeys() {
	claim, users := claimOf(p.cluster), p.seen.keyUsers
	free := p.claimant() == nil && p.turnOf(users.outside(p.cluster.Namespace)) == nil
	if claim != "" && (users.claimed || free) {
		p.conditions().Set(rayv1.ConditionRedisKeysClaimed, true, "FirstToNameThem", claim)
	} else {
		p.conditions().Remove(rayv1.ConditionRedisKeysClaimed)
	}
}
