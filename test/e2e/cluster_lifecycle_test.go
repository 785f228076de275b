//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

func TestAMultiHostClusterHealsIsRecreatedAndSuspends(t *testing.T) {
	env := NewEnv(t)
	// With no rayVersion, the pods get the probes that are meant for older Ray.
	applyExample(env, "cluster-multi-host.yaml", `rayVersion: "2.54.0"`, "upgradeStrategy: {type: Recreate}")
	head := awaitReadyCluster(env, "multi-host").Status.Head
	const report = `import os, ray; ray.init(); print(sum(n["Alive"] for n in ray.nodes()), os.environ.get("EDITED"))`
	if got := runPython(env, head.PodName, report); got != "3 None" {
		t.Fatalf("want three nodes, got %q", got)
	}

	hosts := env.Pods(workerPods)
	env.Delete(&hosts[0])
	harness.AwaitGone[corev1.Pod](env.Namespace, hosts[1].Name)
	replaced := env.AwaitReadyPods(workerPods, 2)
	if replaced[0].Labels[rayv1.LabelReplicaName] == hosts[0].Labels[rayv1.LabelReplicaName] {
		t.Error("the replica was not replaced as a whole")
	}

	harness.Edit(env.Namespace, "multi-host", func(cluster *rayv1.RayCluster) {
		cluster.Spec.HeadGroupSpec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "EDITED", Value: "yes"}}
		cluster.Spec.WorkerGroupSpecs[0].NumOfHosts = 1
	})
	if got := runPython(env, awaitReadyCluster(env, "multi-host").Status.Head.PodName, report); got != "2 yes" {
		t.Errorf("want two nodes and the new variable, got %q", got)
	}

	harness.Edit(env.Namespace, "multi-host", func(cluster *rayv1.RayCluster) { cluster.Spec.Suspend = new(true) })
	_, err := env.Kubectl("wait", "raycluster/multi-host", "--for=condition=RayClusterSuspended", "--timeout=2m")
	env.Must(err)
	if pods := env.Pods(""); len(pods) > 0 {
		t.Errorf("a suspended cluster has the pod %s", pods[0].Name)
	}
}

func TestKubectlGetShowsWhatBlocksACluster(t *testing.T) {
	env := NewEnv(t)
	cases := map[string]struct{ pod, cause string }{
		// Nothing listens at this registry, which is on the node's own loopback.
		"image": {`containers: [{name: ray, image: "localhost:1/rya:1"}]`, "localhost:1/rya:1"},
		"gpus": {
			`containers: [{name: ray, image: "` + RayImage + `", resources: {limits: {nvidia.com/gpu: 8}}}]`,
			"Insufficient nvidia.com/gpu",
		},
		"memory": {
			`containers: [{name: ray, image: "` + RayImage + `", resources: {limits: {memory: 24Mi}}}]`, "OOMKilled",
		},
		"volume": {`volumes: [{name: code, configMap: {name: absent}}], containers: [{name: ray, image: "` + RayImage +
			`", volumeMounts: [{name: code, mountPath: /code}]}]`, `configmap "absent" not found`},
	}
	const cluster = `{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: %s},
  spec: {headGroupSpec: {template: {spec: {%s}}}}}`
	for name, c := range cases {
		env.Apply(fmt.Sprintf(cluster, name, c.pod))
	}
	for name, c := range cases {
		env.Eventually("the cause of "+name, func() error {
			row, err := env.Kubectl("get", "raycluster", name, "--no-headers")
			if err == nil && !strings.Contains(row, c.cause) {
				return fmt.Errorf("want %q in %q", c.cause, row)
			}
			return err
		})
	}
}
