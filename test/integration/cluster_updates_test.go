package integration

import (
	"strings"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/test/harness"
)

func TestBadUpdateSettingsAreRefusedAtApplyTime(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	pace := func(fields string) string {
		return rayCluster("c", "upgradeStrategy: {type: RollingUpdate, rollingUpdate: {"+fields+"}}")
	}
	owned := func(kind, field string) string {
		return "{apiVersion: ray.io/v1, kind: " + kind + ", metadata: {name: c}, spec: {" + field +
			": {idleShutdown: {afterSeconds: 1}, headGroupSpec: {" + tinyTemplate + "}}}}"
	}
	for manifest, field := range map[string]string{
		rayCluster("c", "upgradeStrategy: {rollingUpdate: {}}"): "upgradeStrategy.rollingUpdate",
		pace("maxSurge: 0, maxUnavailable: 0%"):                 "rollingUpdate.maxUnavailable",
		pace("maxSurge: -1"):                                    "rollingUpdate.maxSurge",
		pace("maxSurge: 4294967296"):                            "rollingUpdate.maxSurge",
		pace("maxUnavailable: 101%"):                            "rollingUpdate.maxUnavailable",
		rayCluster("c", "", "drainTimeoutSeconds: -1"):          "[0].drainTimeoutSeconds",
		rayCluster("c", "", "disruptionBudget: {}"):             "[0].disruptionBudget",
		rayCluster("c", "idleShutdown: {action: Delete}"):       "idleShutdown.afterSeconds",
		owned("RayJob", "rayClusterSpec"):                       "rayClusterSpec.idleShutdown",
		owned("RayService", "rayClusterConfig"):                 "rayClusterConfig.idleShutdown",
	} {
		if err := env.TryApply(manifest); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("want an error that names %s, got %v", field, err)
		}
	}
	env.Apply(pace("maxSurge: 200%, maxUnavailable: 0"))
}

func TestABudgetIsKeptAndGoesAlsoIfItsFieldWentWhileNoOperatorRan(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	operator := env.StartOperator()
	env.Apply(rayCluster("c", "", "groupName: g, replicas: 3, disruptionBudget: {maxUnavailable: 1}"))
	first := harness.AwaitExists[policyv1.PodDisruptionBudget](env.Namespace, "c-workers-g")
	env.Delete(first)
	harness.Await(env.Namespace, "c-workers-g", "come back", func(budget *policyv1.PodDisruptionBudget) bool {
		return budget.UID != first.UID && budget.Spec.MinAvailable.IntVal == 2
	})
	harness.Await(env.Namespace, "c", "list its budget", func(c *rayv1.RayCluster) bool {
		return len(c.Status.DisruptionBudgets) == 1
	})
	requireNoWrites(env, "poddisruptionbudgets")

	operator.Stop()
	env.Apply(rayCluster("c", "", "groupName: g, replicas: 3"))
	operator.Start()
	harness.AwaitGone[policyv1.PodDisruptionBudget](env.Namespace, "c-workers-g")
}

func TestAClusterIsSuspendedOnlyOnceRayAnswersThatItIsIdle(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator("--ray-poll-interval=100ms")
	env.Apply(rayCluster("c", "idleShutdown: {afterSeconds: 1}"))
	head := env.ReadyPods("", 1)[0]
	awaitIdleMessage(env, "c", "cannot ask Ray")
	requireNoWrites(env, "rayclusters")

	dashboard := raytest.Start(t, raytest.Options{Address: head.Status.PodIP + ":8265"})
	dashboard.SetJob("j", ray.Job{Status: ray.JobRunning})
	awaitIdleMessage(env, "c", "job j is RUNNING")
	dashboard.SetJob("j", ray.Job{Status: ray.JobSucceeded})
	env.AwaitEvent("c", rayv1.ReasonIdleShutdown)
	awaitClusterCondition(env, "c", rayv1.ConditionClusterSuspended, rayv1.ConditionClusterSuspended)
	awaitIdleMessage(env, "c", "was suspended")
}

func awaitIdleMessage(env *Env, name, part string) {
	env.T.Helper()
	harness.Await(env.Namespace, name, "say "+part, func(cluster *rayv1.RayCluster) bool {
		idle := meta.FindStatusCondition(cluster.Status.Conditions, rayv1.ConditionIdle)
		return idle != nil && strings.Contains(idle.Message, part)
	})
}
