package integration

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

const manyChildren = `rayVersion: "2.56.0", authOptions: {mode: token}, enableInTreeAutoscaling: true,
  networkPolicy: {}, gcsFaultToleranceOptions: {backend: rocksdb}`

// clusterChildren returns what a backup holds beside the cluster and Kubernetes' own objects.
func clusterChildren(env *Env) []*unstructured.Unstructured {
	return slices.DeleteFunc(env.Backup(), func(object *unstructured.Unstructured) bool {
		return object.GetLabels()[rayv1.LabelCluster] == "" || object.GetName() == "bystander"
	})
}

func TestARestoredClusterRunsAgainAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		fields                  string
		clusterFirst, keepsPods bool
	}{
		"children first": {keepsPods: true},
		"cluster first":  {clusterFirst: true},
		"with TLS":       {fields: ", tlsOptions: {enabled: true}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			original, env := NewEnv(t), NewEnv(t)
			original.StartOperator("--watch-namespace=" + original.Name + "," + env.Name)
			original.Apply(rayCluster("c", manyChildren+test.fields, "groupName: g, replicas: 2"))
			pods := original.ReadyPods("", 3)
			awaitClusterCondition(original, "c", rayv1.ConditionReady, rayv1.ReasonAllPodsReady)
			backup := original.Backup()

			env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: bystander, labels: {ray.io/cluster: c}}}`)
			if test.clusterFirst {
				isChild := func(object *unstructured.Unstructured) bool {
					return object.GetKind() != rayv1.KindRayCluster
				}
				env.Restore(slices.DeleteFunc(slices.Clone(backup), isChild)...)
				env.AwaitPods("", 3)
			}
			env.Restore(backup...)
			cluster := harness.Get[rayv1.RayCluster](env.Namespace, "c")
			env.Eventually("every child to have the new owner", func() error {
				children := clusterChildren(env)
				if len(children) == 0 {
					return errors.New("there is no child")
				}
				for _, child := range children {
					if !metav1.IsControlledBy(child, cluster) {
						return fmt.Errorf("%s %s has not", child.GetKind(), child.GetName())
					}
				}
				return nil
			})
			if restored := env.ReadyPods("", 3); (restored[0].Name == pods[0].Name) != test.keepsPods {
				t.Errorf("pod %s became %s", pods[0].Name, restored[0].Name)
			}
			awaitClusterCondition(env, "c", rayv1.ConditionReady, rayv1.ReasonAllPodsReady)
			token := func(env *Env) []byte {
				return harness.Get[corev1.Secret](env.Namespace, "c").Data[rayv1.AuthTokenKey]
			}
			if !test.clusterFirst && !bytes.Equal(token(env), token(original)) {
				t.Error("the token has changed")
			}

			env.Delete(cluster)
			env.Eventually("every child to go", func() error {
				if left := clusterChildren(env); len(left) > 0 {
					return fmt.Errorf("%s %s is left", left[0].GetKind(), left[0].GetName())
				}
				return nil
			})
			harness.Get[corev1.Secret](env.Namespace, "bystander")
		})
	}
}

func TestARestoredClusterKeepsItsKeysThoughItsPodsAreSeenLate(t *testing.T) {
	t.Parallel()
	original, env := NewEnv(t), NewEnv(t)
	operator := original.StartOperator()
	original.Apply(rayCluster("c", "gcsFaultToleranceOptions: {redisAddress: redis}"))
	head := original.ReadyPods("", 1)[0]
	operator.Stop()

	proxy := startAPIProxy(env, func() {})
	env.StartOperator("KUBECONFIG=" + proxy.kubeconfig)
	// From its first reconcile on, the operator trusts its cache about new clusters.
	env.Apply(rayCluster("first", "suspend: true"))
	harness.Await(env.Namespace, "first", "be seen", func(c *rayv1.RayCluster) bool {
		return c.Status.ObservedGeneration > 0
	})
	proxy.delayWatches("pods", 3*time.Second, func() {})
	env.Restore(original.Backup()...)

	cluster := harness.Await(env.Namespace, "c", "have a head", func(c *rayv1.RayCluster) bool {
		return c.Status.Head.PodName != ""
	})
	if keys := head.Annotations[rayv1.AnnotationStorageNamespace]; cluster.Status.StorageNamespace != keys {
		t.Errorf("head %s does not have the keys %s of %s", cluster.Status.Head.PodName, keys, head.Name)
	}
}

func TestAClaimIsRetainedByAnEditThatTheOperatorSeesOnlyWithTheDeletion(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	operator := env.StartOperator()
	env.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: foreign-gcs-pvc},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	for _, name := range []string{"retained", "foreign"} {
		env.Apply(rayCluster(name, `rayVersion: "2.56.0", gcsFaultToleranceOptions: {backend: rocksdb}`))
	}
	env.AwaitPods("", 2)
	operator.Kill()
	env.Delete(harness.Edit(env.Namespace, "retained", func(c *rayv1.RayCluster) {
		c.Spec.GcsFaultToleranceOptions.Storage = &rayv1.GcsStorage{DeletionPolicy: new(rayv1.GcsStorageRetain)}
	}))
	env.Delete(harness.Get[rayv1.RayCluster](env.Namespace, "foreign"))
	operator.Start()
	env.AwaitPods("", 0)
	for _, name := range []string{"retained-gcs-pvc", "foreign-gcs-pvc"} {
		claim := harness.Get[corev1.PersistentVolumeClaim](env.Namespace, name)
		if len(claim.OwnerReferences) > 0 || claim.DeletionTimestamp != nil {
			t.Errorf("%s goes with its cluster", name)
		}
	}
}

func TestOfClustersThatNameTheSameKeysOnlyOneHasAHead(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	names := []string{"a", "b", "c", "d"}
	for _, name := range names {
		env.Apply(rayCluster(name, "gcsFaultToleranceOptions: {redisAddress: redis, externalStorageNamespace: prod}"))
	}
	env.StartOperator("--reconcile-concurrency=4") // Their first reconciles run at the same time.
	holder := env.AwaitPods("", 1)[0].Labels[rayv1.LabelCluster]
	for _, name := range names {
		if name != holder {
			awaitClusterCondition(env, name, rayv1.ConditionStalled, rayv1.ReasonRedisKeysInUse)
		}
	}

	env.Delete(harness.Get[rayv1.RayCluster](env.Namespace, holder))
	env.AwaitEvent(holder, "RedisKeysKept")
	env.AwaitPods("ray.io/cluster!="+holder, 1)
	if jobs, err := env.Kubectl("get", "jobs", "--output=name"); err != nil || strings.Contains(jobs, "cleanup") {
		t.Errorf("the Jobs are %q, %v", jobs, err)
	}
}
