//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// applyExample applies one of the examples, with some of its texts replaced.
func applyExample(env *Env, file string, oldAndNew ...string) {
	env.T.Helper()
	text, err := os.ReadFile(harness.Path("examples/" + file))
	env.Must(err)
	env.Apply(strings.NewReplacer(oldAndNew...).Replace(string(text)))
}

func awaitReadyCluster(env *Env, name string) *rayv1.RayCluster {
	env.T.Helper()
	return harness.Await(env.Namespace, name, "be ready", func(cluster *rayv1.RayCluster) bool {
		return cluster.Status.ObservedGeneration == cluster.Generation &&
			meta.IsStatusConditionTrue(cluster.Status.Conditions, rayv1.ConditionReady)
	})
}

func runPython(env *Env, pod, script string) string {
	env.T.Helper()
	out, err := env.Exec(pod, "timeout", "230", "python", "-c", script)
	env.Must(err)
	return strings.TrimSpace(out)
}

func awaitReason(env *Env, name, conditionType, reason, message string) (cluster *rayv1.RayCluster) {
	env.T.Helper()
	env.Eventually(fmt.Sprintf("%s to be %s with %q", conditionType, reason, message), func() error {
		cluster = harness.Get[rayv1.RayCluster](env.Namespace, name)
		c := meta.FindStatusCondition(cluster.Status.Conditions, conditionType)
		if c == nil || c.ObservedGeneration != cluster.Generation || c.Reason != reason ||
			!strings.Contains(c.Message, message) {
			return fmt.Errorf("it is %+v", c)
		}
		return nil
	})
	return cluster
}
