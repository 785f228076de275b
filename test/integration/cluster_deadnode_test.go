package integration

import (
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// The clusters share one test, so that they also share the minute's wait.
func TestADeadHeadNodeHoldsUpOnlyAHeadThatWouldShareItsStorage(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator("ENABLE_DETERMINISTIC_HEAD_POD_NAME=true")
	const redis = "gcsFaultToleranceOptions: {redisAddress: redis}"
	specs := map[string]string{"plain": "", "suspended": "", "foreground": "", "redis": redis, "deleted": redis}
	for name, spec := range specs {
		env.Apply(strings.ReplaceAll(rayCluster(name, spec), "spec: {containers",
			"spec: {terminationGracePeriodSeconds: 1, containers"))
	}
	for _, head := range env.ReadyPods("", 5) {
		env.Delete(env.StrandPod(head.Name))
	}
	harness.Edit(env.Namespace, "suspended", func(c *rayv1.RayCluster) { c.Spec.Suspend = new(true) })
	env.Delete(harness.Get[rayv1.RayCluster](env.Namespace, "deleted"))
	env.Delete(harness.Get[rayv1.RayCluster](env.Namespace, "foreground"),
		client.PropagationPolicy(metav1.DeletePropagationForeground))

	heads := env.Within(70*time.Second).AwaitPods("ray.io/cluster=plain", 2)
	selector := labels.SelectorFromSet(harness.Get[corev1.Service](env.Namespace, "plain-head-svc").Spec.Selector)
	if selected := env.Pods(selector.String()); len(selected) != 1 || selected[0].DeletionTimestamp != nil {
		t.Errorf("the Service selects %d of the %d heads", len(selected), len(heads))
	}
	awaitClusterCondition(env, "suspended", rayv1.ConditionClusterSuspended, rayv1.ConditionClusterSuspended)
	harness.AwaitGone[rayv1.RayCluster](env.Namespace, "foreground")
	env.CompleteJob("deleted-redis-cleanup")
	harness.AwaitGone[rayv1.RayCluster](env.Namespace, "deleted")

	cause := awaitClusterCondition(env, "redis", rayv1.ConditionStalled, rayv1.ReasonHeadTerminating).Status.Cause
	old := env.AwaitPods("ray.io/cluster=redis", 1)[0]
	_, command, _ := strings.Cut(cause, "run: kubectl ")
	_, err := env.Kubectl(strings.Fields(command)...)
	env.Must(err)
	harness.Await(env.Namespace, "redis-head", "be made again", func(head *corev1.Pod) bool {
		return head.UID != old.UID
	})
}

func TestASchedulerThatIsNotRunningIsNamedForEachKind(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	const spec = `{headGroupSpec: {template: {spec: {schedulerName: absent, containers: [{name: ray, image: ray}]}}}}`
	env.Apply(rayObject("RayCluster", "cluster", spec))
	env.Apply(rayObject("RayJob", "job", `{entrypoint: "true", rayClusterSpec: `+spec+`}`))
	env.Apply(rayObject("RayService", "service",
		`{serveConfigV2: "applications: [{import_path: 'a:b'}]", rayClusterConfig: `+spec+`}`))
	for _, object := range []string{"raycluster/cluster", "rayjob/job", "rayservice/service"} {
		env.Eventually(object+" to name the scheduler", func() error {
			cause, err := env.Kubectl("get", object, "--output=jsonpath={.status.cause}")
			if err == nil && !strings.Contains(cause, "the scheduler absent") {
				return errors.New("its cause is " + cause)
			}
			return err
		})
	}
}

func TestALimitRangeThatRefusesAPodIsNamed(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]string{"ceiling": "max: {cpu: 500m}", "defaults": "default: {memory: 1Gi}"} {
		env := NewEnv(t)
		env.Apply(`{apiVersion: v1, kind: LimitRange, metadata: {name: ` + name + `},
  spec: {limits: [{type: Container, ` + limit + `}]}}`)
		env.StartOperator()
		env.Apply(strings.ReplaceAll(rayCluster("c", ""), "limits: {cpu: 1}",
			"limits: {cpu: 1}, requests: {memory: 2Gi}"))
		cluster := awaitClusterCondition(env, "c", rayv1.ConditionStalled, rayv1.ReasonFailedCreateHeadPod)
		if !strings.Contains(cluster.Status.Cause, "LimitRange "+name) {
			t.Error(cluster.Status.Cause)
		}
	}
}
