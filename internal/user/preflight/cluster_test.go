package preflight

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

func headOf(cluster *rayv1.RayCluster) *corev1.Pod {
	head := manifest.Pod(cluster, rayspec.HeadGroup(&cluster.Spec), manifest.Options{})
	head.UID = uuid.NewUUID()
	head.Name = head.GenerateName + rand.String(5)
	return head
}

// kubeRayCluster returns a running cluster whose pods have only KubeRay's hash, and all its objects.
func kubeRayCluster(t *testing.T) (*rayv1.RayCluster, []change.Object) {
	t.Helper()
	objects := started(parse[rayv1.RayCluster](t, "spec: "+clusterSpec))
	for _, pod := range all[*corev1.Pod](objects) {
		delete(pod.Annotations, rayv1.AnnotationTemplateHash)
	}
	cluster := all[*rayv1.RayCluster](objects)[0]
	cluster.Status.Conditions = nil
	return cluster, objects
}

func TestAClusterThatWouldLosePodsIsNamed(t *testing.T) {
	type spec = rayv1.RayClusterSpec
	recreate := &rayv1.RayClusterUpgradeStrategy{Type: new(rayv1.RayClusterRecreate)}
	rolling := &rayv1.RayClusterUpgradeStrategy{Type: new(rayv1.RayClusterRollingUpdate)}
	newImage := func(strategy *rayv1.RayClusterUpgradeStrategy) func(*spec) {
		return func(s *spec) {
			s.UpgradeStrategy, s.WorkerGroupSpecs[0].Template.Spec.Containers[0].Image = strategy, "newer"
		}
	}
	newPort := func(s *spec) { s.HeadGroupSpec.RayStartParams = map[string]string{"port": "1"} }
	duplicate := func(s *spec) { s.WorkerGroupSpecs = append(s.WorkerGroupSpecs, s.WorkerGroupSpecs[0]) }
	handOver := func(s *spec) { s.ManagedBy, s.WorkerGroupSpecs = new("other"), nil }
	for name, test := range map[string]struct {
		edit      func(*spec)
		effect    Effect
		note      string
		deletions int
	}{
		"as it was made":     {func(*spec) {}, Nothing, "", 0},
		"with Recreate":      {func(s *spec) { s.UpgradeStrategy = recreate }, Write, "annotations (3)", 0},
		"rolled since":       {newImage(rolling), Restart, "rolling update", 2},
		"edited since":       {newImage(recreate), Restart, "it deletes 3 pods", 3},
		"a removed group":    {func(s *spec) { s.WorkerGroupSpecs = nil }, Restart, "no longer in the spec", 2},
		"more hosts":         {func(s *spec) { s.WorkerGroupSpecs[0].NumOfHosts = 2 }, Restart, "numOfHosts", 2},
		"fewer replicas":     {func(s *spec) { *s.WorkerGroupSpecs[0].Replicas = 1 }, Restart, "too many", 1},
		"suspended":          {func(s *spec) { s.Suspend = new(true) }, Restart, "suspended", 3},
		"an unapplied port":  {newPort, Write, "spec of Service", 0},
		"a duplicate group":  {duplicate, Refusal, "groupName", 0},
		"another controller": {handOver, Nothing, "managed by other", 0},
	} {
		cluster, objects := kubeRayCluster(t)
		test.edit(&cluster.Spec)
		got := expect(t, name, rayv1.KindRayCluster, test.effect, test.note, objects...)
		if len(got.Deletions) != test.deletions {
			t.Errorf("%s: got the deletions %q, want %d", name, got.Deletions, test.deletions)
		}
	}
}

func TestAPodThatDoesNoWorkIsReplacedWithoutARestart(t *testing.T) {
	waiting := []corev1.ContainerStatus{{Name: rayspec.KubeRayCertificateWait}}
	for name, status := range map[string]corev1.PodStatus{
		"dead":                      {Phase: corev1.PodFailed},
		"waiting for a certificate": {Phase: corev1.PodPending, InitContainerStatuses: waiting},
	} {
		_, objects := kubeRayCluster(t)
		worker := all[*corev1.Pod](objects)[0]
		worker.Status = status
		expect(t, name, rayv1.KindRayCluster, Write, "it deletes pod "+worker.Name, objects...)
	}
}

func TestADeletedClusterTakesItsChildrenUnlessTheyAreOrphaned(t *testing.T) {
	for finalizer, want := range map[string]int{rayv1.FinalizerRedisCleanup: 5, metav1.FinalizerOrphanDependents: 0} {
		cluster, objects := kubeRayCluster(t)
		cluster.DeletionTimestamp, cluster.Finalizers = &metav1.Time{Time: now}, []string{finalizer}
		got := expect(t, finalizer, rayv1.KindRayCluster, Write, "its deletion is carried through", objects...)
		if len(got.Deletions) != want {
			t.Errorf("%s: got the deletions %q, want %d", finalizer, got.Deletions, want)
		}
	}
}

func TestWhatAClusterTakesBackOrSharesIsNamed(t *testing.T) {
	const kind = rayv1.KindRayCluster
	cluster := parse[rayv1.RayCluster](t, "spec: {headGroupSpec: {"+template+"}}")
	orphan, service := headOf(cluster), manifest.HeadService(cluster, nil, manifest.Options{})
	orphan.OwnerReferences, service.OwnerReferences = nil, nil
	expect(t, "a restored head", kind, Write, "takes back its pods", cluster, orphan)
	expect(t, "a restored Service", kind, Write, "it-head-svc has no owner, and is taken back", cluster, service)
	expect(t, "a doubled head", kind, Restart, "it deletes pod "+orphan.Name, cluster, orphan, headOf(cluster))

	service.Labels, service.Spec.Selector = nil, map[string]string{rayv1.LabelCluster: "it-x7k2p"}
	expect(t, "a RayService's Service", kind, Refusal, "it-head-svc already exists", cluster, service)

	redis := &rayv1.GcsFaultToleranceOptions{RedisAddress: "redis", ExternalStorageNamespace: "prod"}
	cluster.Spec.GcsFaultToleranceOptions = redis
	other := cluster.DeepCopy()
	other.Name, other.UID = "other", "other"
	expect(t, "shared keys", kind, Refusal, "shares its keys", cluster, headOf(cluster), other, headOf(other))

	redis.RedisAddress, cluster.Spec.Suspend = "10.0.0.9:6379", new(true)
	standby := cluster.DeepCopy()
	standby.Namespace, standby.UID = "standby", "standby"
	expect(t, "keys shared across namespaces", kind, Refusal, "until the other is deleted", cluster, standby)
}

func TestAClusterThatGetsNoHeadIsNotSaidToStart(t *testing.T) {
	const starts = "it starts new pods"
	cluster := parse[rayv1.RayCluster](t, "spec: {headGroupSpec: {"+template+"}, "+
		"gcsFaultToleranceOptions: {redisAddress: redis, externalStorageNamespace: prod}}")
	other := cluster.DeepCopy()
	other.Name, other.UID = "other", "other"
	service := manifest.HeadService(other, nil, manifest.Options{})
	service.Name = rayspec.HeadServiceName(cluster)
	for want, others := range map[string][]change.Object{
		starts: nil, "gets no new pod": {service}, "gets no new head": {other, headOf(other)},
	} {
		notes := strings.Join(findingOn(t, rayv1.KindRayCluster, inventoryOf(append(others, cluster)...)).Notes, "; ")
		if !strings.Contains(notes, want) || others != nil && strings.Contains(notes, starts) {
			t.Errorf("want only %q, got %q", want, notes)
		}
	}
}

func TestNothingIsSaidOfAKindThatWasNotListed(t *testing.T) {
	cluster := parse[rayv1.RayCluster](t, `spec: {rayVersion: 2.54.0, enableInTreeAutoscaling: true,
		authOptions: {mode: token}, headGroupSpec: {rayStartParams: {num-cpus: "1"}, `+template+`}}`)
	kinds := []string{"Secret", "ServiceAccount", "Role", "RoleBinding"}
	objects := started(cluster)
	visible := slices.DeleteFunc(slices.Clone(objects), func(object change.Object) bool {
		return slices.Contains(kinds, change.Kind(object))
	})
	if hidden := len(objects) - len(visible); hidden != len(kinds) {
		t.Fatalf("the cluster has %d children of the kinds %q", hidden, kinds)
	}
	expect(t, "with every right", rayv1.KindRayCluster, Write, "Role it is created", visible...)

	found := inventoryOf(visible...)
	for _, kind := range kinds {
		delete(found.listed, kind)
	}
	if got := findingOn(t, rayv1.KindRayCluster, found); got.Effect != Nothing || len(got.Notes) > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestASlowRolloutIsCutShortAndSaysSo(t *testing.T) {
	cluster := parse[rayv1.RayCluster](t, "spec: "+strings.ReplaceAll(clusterSpec, "eplicas: 2", "eplicas: 100"))
	cluster.Spec.UpgradeStrategy = &rayv1.RayClusterUpgradeStrategy{
		Type:          new(rayv1.RayClusterRollingUpdate),
		RollingUpdate: &rayv1.RollingUpdate{MaxSurge: new(intstr.FromInt(1)), MaxUnavailable: new(intstr.FromInt(0))},
	}
	objects := started(cluster)
	all[*rayv1.RayCluster](objects)[0].Spec.WorkerGroupSpecs[0].Template.Spec.Containers[0].Image = "newer"
	expect(t, "one at a time", rayv1.KindRayCluster, Restart, "more may come", objects...)
}

// BenchmarkFindings has one namespace with that many running jobs, each with a cluster of three pods.
func BenchmarkFindings(b *testing.B) {
	for _, count := range []int{500, 2000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			var jobs []change.Object
			for i := range count {
				job := parse[rayv1.RayJob](b, "spec: {entrypoint: run, rayClusterSpec: "+clusterSpec+"}")
				job.Name, job.UID = "job-"+strconv.Itoa(i), uuid.NewUUID()
				jobs = append(jobs, job)
			}
			objects := started(jobs...)
			for _, cluster := range all[*rayv1.RayCluster](objects) {
				cluster.Status.Conditions = nil
			}
			found := inventoryOf(objects...)
			for b.Loop() {
				findings(found, withoutTokens, now)
			}
		})
	}
}
