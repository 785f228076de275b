package plan

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// Between namespaces, keys in Redis belong to the cluster that claimed them first. Anyone can name
// them in a spec, or make a pod that looks like a head, so neither may hold up their owner. The claim
// is in the status, which only the operator writes.

// keyClaimOf returns the message of a cluster's claim, or nothing if no other namespace can have its keys.
// It does not survive an edit of the keys, nor a restore into another namespace.
func keyClaimOf(cluster *rayv1.RayCluster) string {
	keys := rayspec.RedisKeysOf(cluster)
	if keys.StorageNamespace == "" || keys.Server() == "" {
		return ""
	}
	text := "namespace " + cluster.Namespace + " has, at " + keys.Server() + ", the keys " + keys.StorageNamespace
	return raystatus.Clip(text, raystatus.MaxMessage)
}

func hasKeyClaim(cluster *rayv1.RayCluster) bool {
	claim := meta.FindStatusCondition(cluster.Status.Conditions, rayv1.ConditionRedisKeysClaimed)
	return claim != nil && claim.Message == keyClaimOf(cluster)
}

// remoteKeyUsers returns the users in other namespaces.
func (in *inputs) remoteKeyUsers() keyUsers {
	return keyUsers{
		clusters: without(in.keyUsers.clusters, func(other *rayv1.RayCluster) bool { return in.isLocal(other) }),
		heads:    without(in.keyUsers.heads, func(head *corev1.Pod) bool { return in.isLocal(head) }),
	}
}

// keyClaimant returns the cluster of another namespace whose keys these are, or nil. Two that claimed
// them at the same moment take turns, as do those of one namespace.
func (in *inputs) keyClaimant() *rayv1.RayCluster {
	if in.keyUsers.claimed {
		return nil
	}
	return first(in.remoteKeyUsers().clusters, hasKeyClaim)
}

func (in *inputs) setKeyClaim(status *rayv1.RayClusterStatus) {
	free := in.keyClaimant() == nil && in.waitForKeyUsers(in.remoteKeyUsers()) == nil
	if claim := keyClaimOf(in.cluster); claim != "" && (in.keyUsers.claimed || free) {
		in.conditions(status).Set(rayv1.ConditionRedisKeysClaimed, true, "FirstToNameThem", claim)
	} else {
		in.conditions(status).Remove(rayv1.ConditionRedisKeysClaimed)
	}
}
