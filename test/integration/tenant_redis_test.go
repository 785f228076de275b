package integration

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

func TestASuspendedClustersKeysInRedisAreKeptFromAnotherNamespace(t *testing.T) {
	t.Parallel()
	owner, late := NewEnv(t), NewEnv(t)
	owner.StartOperator("--watch-namespace=" + owner.Name + "," + late.Name)
	const redis = "gcsFaultToleranceOptions: {redisAddress: redis.shared, externalStorageNamespace: prod}, "

	owner.Apply(guardedObject("RayCluster", "", redis+"suspend: true, "))
	harness.Await(owner.Namespace, "small", "its claim", func(cluster *rayv1.RayCluster) bool {
		return meta.IsStatusConditionTrue(cluster.Status.Conditions, rayv1.ConditionRedisKeysClaimed)
	})
	late.Apply(guardedObject("RayCluster", "", redis))
	harness.Await(late.Namespace, "small", "its refusal", func(cluster *rayv1.RayCluster) bool {
		return strings.Contains(cluster.Status.Cause, "wait until it is deleted")
	})

	owner.Apply(guardedObject("RayCluster", "", redis+"suspend: false, "))
	head := owner.AwaitPods(rayv1.LabelCluster+"=small", 1)[0]
	if pods := late.Pods(rayv1.LabelCluster + "=small"); len(pods) > 0 {
		t.Errorf("both %s and %s run on the keys", head.Name, pods[0].Name)
	}

	owner.Delete(harness.Get[rayv1.RayCluster](owner.Namespace, "small"))
	late.AwaitPods(rayv1.LabelCluster+"=small", 1)
}
