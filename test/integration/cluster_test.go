package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

const tinyTemplate = `template: {spec: {containers: [{name: ray, image: ray, resources: {limits: {cpu: 1}}}]}}`

// rayCluster writes a cluster from YAML fields for its spec and for each of its worker groups.
func rayCluster(name, spec string, groups ...string) string {
	for i := range groups {
		groups[i] = "{" + tinyTemplate + ", " + groups[i] + "}"
	}
	return fmt.Sprintf(
		"apiVersion: ray.io/v1\nkind: RayCluster\nmetadata: {name: %q}\n"+
			"spec: {headGroupSpec: {%s}, workerGroupSpecs: [%s], %s}",
		name, tinyTemplate, strings.Join(groups, ", "), spec)
}

func awaitClusterCondition(env *Env, name, conditionType, reason string) *rayv1.RayCluster {
	env.T.Helper()
	return harness.Await(env.Namespace, name, "be "+conditionType+" for "+reason, func(cluster *rayv1.RayCluster) bool {
		condition := meta.FindStatusCondition(cluster.Status.Conditions, conditionType)
		return condition != nil && condition.Status == "True" && condition.Reason == reason &&
			condition.ObservedGeneration == cluster.Generation
	})
}

// requireNoWrites requires that nothing of these kinds is written for a while.
func requireNoWrites(env *Env, kinds string) {
	env.T.Helper()
	versions := func() string {
		out, err := env.Kubectl("get", kinds,
			`--output=jsonpath={range .items[*]}{.kind}/{.metadata.name}@{.metadata.resourceVersion} {end}`)
		env.Must(err)
		return out
	}
	before := versions()
	if strings.TrimSpace(before) == "" {
		env.T.Fatalf("there are no %s to watch", kinds)
	}
	env.Consistently("nothing to be written", 2*time.Second, func() error {
		if after := versions(); after != before {
			return fmt.Errorf("%s became %s", before, after)
		}
		return nil
	})
}

func TestEveryClusterExampleGetsReadyAndARestartChangesNothing(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	operator := env.StartOperator("--submitter-image=submitter")
	files, err := filepath.Glob(harness.Path("examples/cluster-*.yaml"))
	env.Must(err)
	for _, file := range files {
		_, err := env.Kubectl("apply", "--filename", file)
		env.Must(err)
	}

	var clusters rayv1.RayClusterList
	env.Eventually("every example to be ready", func() error {
		for _, pod := range env.Pods("") {
			if !harness.PodReady(&pod) {
				env.ReadyPod(pod.Name)
			}
		}
		env.Must(env.Client.List(t.Context(), &clusters))
		for _, cluster := range clusters.Items {
			if (cluster.Status.State == "") != rayv1.ManagedElsewhere(cluster.Spec.ManagedBy) ||
				len(cluster.Status.Warnings) > 0 {
				return fmt.Errorf("%s: %q, warnings %q", cluster.Name, cluster.Status.Cause, cluster.Status.Warnings)
			}
		}
		return nil
	})
	if len(clusters.Items) != len(files) || len(files) == 0 {
		t.Errorf("%d clusters from %d files", len(clusters.Items), len(files))
	}
	awaitIdleMessage(env, "idle-shutdown", "cannot ask Ray") // No dashboard answers here.
	operator.Restart()
	requireNoWrites(env, "rayclusters,pods,services,secrets,roles,rolebindings,ingresses,networkpolicies")
}

func TestClustersOfOneNameInTwoWatchedNamespacesEachKeepTheirOwnPods(t *testing.T) {
	t.Parallel()
	first, second := NewEnv(t), NewEnv(t)
	operator := first.StartOperator("--watch-namespace=" + first.Name + "," + second.Name)
	workers := map[*Env]int{first: 1, second: 3}
	for env, count := range workers {
		env.Apply(rayCluster("c", "", fmt.Sprint("replicas: ", count)))
	}
	for env, count := range workers {
		env.ReadyPods("", count+1)
		harness.Await(env.Namespace, "c", "count its own workers", func(c *rayv1.RayCluster) bool {
			return c.Status.State == rayv1.ClusterStateReady && int(c.Status.ReadyWorkerReplicas) == count
		})
	}
	operator.Restart()
	for env, count := range workers {
		requireNoWrites(env, "rayclusters,pods")
		env.AwaitPods("", count+1)
	}
}

func TestCountsThatSomebodyOverwroteAreMended(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(rayCluster("c", "", "replicas: 2"))
	env.ReadyPods("", 3)
	counted := func(c *rayv1.RayCluster) bool {
		return c.Status.State == rayv1.ClusterStateReady && c.Status.ReadyWorkerReplicas == 2
	}
	harness.Await(env.Namespace, "c", "be ready", counted)
	requireNoWrites(env, "rayclusters") // No reconcile is still due, so only the edit can start one.

	harness.EditStatus(env.Namespace, "c", func(c *rayv1.RayCluster) { c.Status.ReadyWorkerReplicas = 7 })
	harness.Await(env.Namespace, "c", "count its workers again", counted)
}

func TestAClusterSaysWhyAQuotaStopsItAndGoesOnOnceItFits(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	quota := func(pods string) {
		env.Apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: small},
  spec: {hard: {pods: "` + pods + `"}}}`)
		harness.Await(env.Namespace, "small", "be counted", func(q *corev1.ResourceQuota) bool {
			return q.Status.Hard.Pods().String() == pods
		})
	}
	quota("3")
	env.StartOperator()
	env.Apply(rayCluster("c", "", "replicas: 5"))
	awaitClusterCondition(env, "c", rayv1.ConditionStalled, rayv1.ReasonFailedCreateWorkerPod)
	if row, err := env.Kubectl("get", "raycluster", "c"); !strings.Contains(row, "exceeded quota: small") {
		t.Errorf("kubectl get shows %q, %v", row, err)
	}

	quota("6")
	env.ReadyPods("ray.io/group=default-group", 5)
	env.ReadyPods("ray.io/node-type=head", 1)
	_, err := env.Kubectl("wait", "raycluster/c", "--for=condition=Ready")
	env.Must(err)
}

func TestServicesAndTheIngressFollowEditsAndKeepWhatOthersAdded(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(rayCluster("c", "headServiceAnnotations: {old: x}"))
	harness.AwaitExists[corev1.Service](env.Namespace, "c-head-svc")
	harness.Edit(env.Namespace, "c-head-svc", func(s *corev1.Service) {
		s.Annotations["foreign"], s.Spec.Selector = "x", nil
	})
	edit := func(what string, change func(*rayv1.RayClusterSpec), done func(*corev1.Service) bool) {
		harness.Edit(env.Namespace, "c", func(c *rayv1.RayCluster) { change(&c.Spec) })
		harness.Await(env.Namespace, "c-head-svc", what, done)
	}
	serviceType := func(kind corev1.ServiceType) func(*rayv1.RayClusterSpec) {
		return func(spec *rayv1.RayClusterSpec) { spec.HeadGroupSpec.ServiceType = kind }
	}

	edit("be mended", func(spec *rayv1.RayClusterSpec) {
		spec.HeadServiceAnnotations, spec.HeadGroupSpec.EnableIngress = map[string]string{"new": "x"}, new(true)
	}, func(s *corev1.Service) bool {
		return s.Annotations["new"]+s.Annotations["foreign"]+s.Annotations["old"] == "xx" && len(s.Spec.Selector) == 5
	})
	harness.AwaitExists[networkingv1.Ingress](env.Namespace, "c-head-ingress")
	edit("get node ports", serviceType(corev1.ServiceTypeNodePort), func(s *corev1.Service) bool {
		return s.Spec.Ports[0].NodePort != 0
	})
	port := harness.Get[corev1.Service](env.Namespace, "c-head-svc").Spec.Ports[0].NodePort
	edit("keep them", serviceType(corev1.ServiceTypeLoadBalancer), func(s *corev1.Service) bool {
		return s.Spec.Type == corev1.ServiceTypeLoadBalancer && s.Spec.Ports[0].NodePort == port
	})
	edit("be headless again", func(spec *rayv1.RayClusterSpec) {
		spec.HeadGroupSpec.ServiceType, spec.HeadGroupSpec.EnableIngress = "", nil
	}, func(s *corev1.Service) bool { return s.Spec.ClusterIP == corev1.ClusterIPNone })
	harness.AwaitGone[networkingv1.Ingress](env.Namespace, "c-head-ingress")
}

func TestAnAutoscalerWithoutGroupsOrItsAccountIsMendedOrExplained(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	edits := strings.NewReplacer(
		"workerGroupSpecs: [], ", "",
		"spec: {containers", "spec: {serviceAccountName: mine, containers")
	env.Apply(edits.Replace(rayCluster("c", "enableInTreeAutoscaling: true")))
	cluster := awaitClusterCondition(env, "c", rayv1.ConditionStalled, rayv1.ReasonServiceAccountNotFound)
	if cluster.Spec.WorkerGroupSpecs == nil {
		t.Error("Ray's autoscaler would exit for want of workerGroupSpecs")
	}
}

func TestARefusedCleanupJobDelaysADeletionOnlyByItsTimeout(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: no-jobs}, spec: {hard: {count/jobs.batch: "0"}}}`)
	harness.Await(env.Namespace, "no-jobs", "be counted", func(q *corev1.ResourceQuota) bool {
		return len(q.Status.Hard) > 0
	})
	env.Apply(rayCluster("c", "gcsFaultToleranceOptions: {redisAddress: redis}"))
	env.AwaitPods("ray.io/node-type=head", 1)
	env.Delete(harness.Edit(env.Namespace, "c", func(c *rayv1.RayCluster) {
		c.Annotations = map[string]string{rayv1.AnnotationDeletionTimeout: "4"}
	}))
	env.AwaitEvent("c", "ForceDeletedStuckCluster")
	harness.AwaitGone[rayv1.RayCluster](env.Namespace, "c")
	if _, err := harness.TryGet[batchv1.Job](env.Namespace, "c-redis-cleanup"); err == nil {
		t.Error("the quota did not refuse the Job")
	}
}

func TestAnUnreadableClusterStopsNoOtherAndCanBeDeleted(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	operator := env.StartOperator()
	env.Apply(rayCluster("bad", "gcsFaultToleranceOptions: {redisAddress: redis}"))
	head := env.AwaitPods("ray.io/cluster=bad", 1)[0]
	_, err := env.Kubectl("patch", "rayclusters.v1alpha1.ray.io/bad", "--type=merge",
		`--patch={"spec": {"suspend": "yes"}}`)
	env.Must(err)
	if event := env.AwaitEvent("bad", "UnreadableObject"); !strings.Contains(event.Message, "spec.suspend") {
		t.Errorf("the event says %q", event.Message)
	}

	operator.Restart()
	env.Apply(rayCluster("good", ""))
	env.AwaitPods("ray.io/cluster=good", 1)
	if pods := env.Pods("ray.io/cluster=bad"); len(pods) != 1 || pods[0].UID != head.UID {
		t.Error("the unreadable cluster lost its head")
	}
	_, err = env.Kubectl("delete", "raycluster/bad", "--timeout=1m")
	env.Must(err)
}

func TestNothingIsDeletedForAReplacementThatWouldBeRefused(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: full},
  spec: {hard: {pods: "2", services.loadbalancers: "0"}}}`)
	harness.Await(env.Namespace, "full", "be counted", func(q *corev1.ResourceQuota) bool {
		return len(q.Status.Used) == 2
	})
	env.Apply(rayCluster("c", "upgradeStrategy: {type: Recreate}", "replicas: 1"))
	pods := env.AwaitPods("", 2)
	service := harness.AwaitExists[corev1.Service](env.Namespace, "c-head-svc")
	renameWorker := func(name string) {
		harness.Edit(env.Namespace, "c", func(c *rayv1.RayCluster) {
			c.Spec.HeadGroupSpec.ServiceType = corev1.ServiceTypeLoadBalancer
			c.Spec.WorkerGroupSpecs[0].Template.Spec.Containers[0].Name = name
		})
	}

	renameWorker("Bad_Name")
	awaitClusterCondition(env, "c", rayv1.ConditionReplicaFailure, rayv1.ReasonFailedDeleteAllPods)
	harness.Get[corev1.Pod](env.Namespace, pods[0].Name)
	harness.Get[corev1.Pod](env.Namespace, pods[1].Name)
	if harness.Get[corev1.Service](env.Namespace, service.Name).UID != service.UID {
		t.Error("the head Service was replaced")
	}

	renameWorker("good-name") // The quota that the old pods hold is no reason to keep them.
	harness.AwaitGone[corev1.Pod](env.Namespace, pods[0].Name)
	harness.AwaitGone[corev1.Pod](env.Namespace, pods[1].Name)
}
