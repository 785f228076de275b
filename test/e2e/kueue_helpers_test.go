//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/test/harness"
)

const kueueConfig = `
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
health: {healthProbeBindAddress: ":8081"}
metrics: {bindAddress: "0"}
leaderElection: {leaderElect: false}
featureGates: {VisibilityOnDemand: false}
integrations: {frameworks: [batch/job, ray.io/rayjob, ray.io/raycluster, ray.io/rayservice]}
`

// There is room for two pods that ask for 500m each.
const kueueQueues = `
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: this-node}
spec: {nodeLabels: {kubernetes.io/os: linux}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: room-for-one}
spec:
  namespaceSelector: {}
  preemption: {withinClusterQueue: LowerPriority}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors: [{name: this-node, resources: [{name: cpu, nominalQuota: 1}, {name: memory, nominalQuota: 10Gi}]}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: WorkloadPriorityClass
metadata: {name: urgent}
value: 100
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: team}
spec: {clusterQueue: room-for-one}
`

// startKueue installs Kueue with the LocalQueue "team", which has one CPU, and the priority class "urgent".
func startKueue(env *Env) {
	env.T.Helper()
	installKueue(env)
	env.Eventually("Kueue to take its queues", func() error { return env.TryApply(kueueQueues) })
}

// installKueue runs Kueue from its own manifests, for this test's namespace alone.
func installKueue(env *Env) {
	env.T.Helper()
	tools, err := harness.Install(env.T.Context(), "kueue")
	env.Must(err)
	binary, err := filepath.EvalSymlinks(filepath.Join(tools, "kueue"))
	env.Must(err)
	env.LoadBinaries("local/kueue:1", binary+":/manager")
	manifests, err := env.Kubectl("kustomize", filepath.Join(filepath.Dir(binary), "config", "default"))
	env.Must(err)
	objects, err := harness.Decode(manifests)
	env.Must(err)

	// An aggregated API that is not served would stall discovery for the whole cluster.
	objects = slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool {
		return object.GetKind() == "APIService"
	})
	env.T.Cleanup(func() { removeKueue(env, objects) })
	for _, object := range objects {
		env.Must(adaptKueue(object, env.Name))
		env.Must(dev.admin.Apply(env.T.Context(), client.ApplyConfigurationFromUnstructured(object),
			client.ForceOwnership))
	}
	_, err = env.Kubectl("rollout", "status", "deployment/kueue-controller-manager", "--namespace=kueue-system",
		"--timeout=3m")
	env.Must(err)
}

func adaptKueue(object *unstructured.Unstructured, namespace string) error {
	each := func(edit func(map[string]any), path ...string) error {
		items, _, err := unstructured.NestedSlice(object.Object, path...)
		for _, item := range items {
			edit(item.(map[string]any))
		}
		return errors.Join(err, unstructured.SetNestedSlice(object.Object, items, path...))
	}
	switch kind := object.GetKind(); {
	case kind == "ConfigMap":
		return unstructured.SetNestedField(object.Object, kueueConfig, "data", "controller_manager_config.yaml")
	case kind == "Deployment":
		return each(func(container map[string]any) {
			container["image"], container["imagePullPolicy"] = "local/kueue:1", "Never"
			container["readinessProbe"].(map[string]any)["periodSeconds"] = int64(1)
			delete(container, "livenessProbe")
		}, "spec", "template", "spec", "containers")
	case strings.HasSuffix(kind, "WebhookConfiguration"):
		return each(func(webhook map[string]any) {
			webhook["namespaceSelector"] = map[string]any{
				"matchLabels": map[string]any{corev1.LabelMetadataName: namespace},
			}
		}, "webhooks")
	}
	return nil
}

// removeKueue deletes Kueue's objects while it still runs, as it alone removes their finalizers.
func removeKueue(env *Env, objects []*unstructured.Unstructured) {
	ctx := context.Background() // The test's own has ended.
	kubectl := func(args ...string) (string, error) {
		cache := filepath.Join(filepath.Dir(dev.kubeconfig), "kubectl-cache")
		return harness.Run(ctx, filepath.Join(dev.tools, "kubectl"),
			append(args, "--kubeconfig", dev.kubeconfig, "--cache-dir", cache)...)
	}
	if env.T.Failed() {
		log, err := kubectl("logs", "deployment/kueue-controller-manager", "--namespace=kueue-system", "--tail=30")
		env.T.Logf("%s--- Kueue's log (error: %v)\n%s", env.Describe(ctx), err, log)
	}
	inOrder := []string{"rayjobs,rayservices,rayclusters", "workloads", "localqueues,clusterqueues,resourceflavors"}
	for _, kinds := range inOrder {
		if _, err := kubectl("delete", kinds, "--all", "--namespace", env.Name, "--timeout=1m"); err != nil {
			env.T.Errorf("removing Kueue's objects: %v", err)
		}
	}
	for _, object := range slices.Backward(objects) {
		if err := client.IgnoreNotFound(dev.admin.Delete(ctx, object)); err != nil {
			env.T.Error(fmt.Errorf("removing Kueue: %w", err))
		}
	}
}
