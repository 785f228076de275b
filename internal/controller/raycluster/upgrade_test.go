package raycluster

import (
	"fmt"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

func elastic(cluster *rayv1.RayCluster) {
	queues["by its label"](cluster)
	cluster.Annotations = map[string]string{"kueue.x-k8s.io/elastic-job": "true"}
}

// releasedSurge adds the up-to-date replica with an index that the first release made for a surge.
func (w *world) releasedSurge(index int) []*corev1.Pod {
	spec, before := &w.cluster.Spec.WorkerGroupSpecs[0], len(w.pods)
	for host := range int(rayspec.Hosts(spec)) {
		pod := manifest.Pod(w.cluster, rayspec.WorkerGroup(spec), w.settings.Manifest)
		pod.Labels[rayv1.LabelReplicaIndex] = strconv.Itoa(index)
		if spec.NumOfHosts > 1 {
			pod.Labels[rayv1.LabelReplicaName], pod.Labels[rayv1.LabelHostIndex] = "g-surge", strconv.Itoa(host)
		}
		if err := w.write(change.Create(pod)); err != nil {
			w.t.Fatalf("%v", err)
		}
	}
	w.cluster.Status.RollingGroups = []string{"g"}
	return w.pods[before:]
}

func TestAnUpgradeInARolloutStopsOnlyOutdatedWorkers(t *testing.T) {
	for name, enqueue := range map[string]func(*rayv1.RayCluster){
		"no queue": func(*rayv1.RayCluster) {}, "queued": queues["by its label"], "elastic": elastic,
	} {
		for _, bounds := range []string{"", "maxSurge: 1, maxUnavailable: 0"} {
			for hosts := 1; hosts <= 2; hosts++ {
				t.Run(fmt.Sprint(name, bounds, hosts), func(t *testing.T) {
					w := runningWorld(t,
						rolling(bounds)+groups(group("g", fmt.Sprint("replicas: 1, numOfHosts: ", hosts))))
					old := w.workers("g")
					w.edit(newWorkerImage)
					enqueue(w.cluster)
					w.releasedSurge(1)
					w.converge()
					w.requireDeleted(old...)
					w.requireCondition(rayv1.ConditionUpToDate, true, rayv1.ReasonAllPodsUpToDate)
				})
			}
		}
	}
}

func TestAnUpgradeInARolloutKeepsNewWorkersAboveTheAdmission(t *testing.T) {
	w := runningWorld(t, rolling("")+groups(group("g", "replicas: 0, minReplicas: 2")))
	old := w.workers("g")
	w.edit(newWorkerImage)
	queues["by its label"](w.cluster)
	surge := w.releasedSurge(2)[0]
	w.start(surge)
	w.converge()
	w.requireDeleted(old...)
}

func TestAnElasticGroupKeepsItsWorkersAboveTheAdmissionUntilItIsScaledDown(t *testing.T) {
	w := runningWorld(t, groups(group("g", "replicas: 2, minReplicas: 4")))
	elastic(w.cluster)
	w.converge()
	w.requireDeleted()
	w.edit(setReplicas(1))
	if w.converge(); len(w.workers("g")) != 1 {
		t.Fatalf("%d workers, want 1", len(w.workers("g")))
	}
	for _, replicas := range []int32{5, 2} {
		w.edit(setReplicas(replicas))
		if w.converge(); len(w.workers("g")) != int(replicas) {
			t.Errorf("%d workers, want %d", len(w.workers("g")), replicas)
		}
	}
}

func TestAClusterOfKubeRaysThatWasUnreadableKeepsTheMeaningOfItsAuthOptions(t *testing.T) {
	w := newWorld(t, "authOptions: {}")
	w.cluster.Status = rayv1.RayClusterStatus{
		LastUpdateTime: new(metav1.NewTime(w.now)), Conditions: []metav1.Condition{{Type: rayv1.ConditionStalled}},
	}
	if w.converge(); usesToken(w.head()) {
		t.Error("its head asks for a token")
	}
}
