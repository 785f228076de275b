package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/harness"
)

// checkHeads runs after each pod that an operator creates, before it could tidy up.
func (s *faultSuite) checkHeads() {
	var heads corev1.PodList
	isHead := client.MatchingLabels{rayv1.LabelNodeType: rayv1.NodeTypeHead}
	if s.env.Client.List(s.env.T.Context(), &heads, isHead) != nil {
		return // The API server is down.
	}
	byCluster := map[types.UID]string{}
	for _, head := range heads.Items {
		givenUp := head.DeletionTimestamp != nil && time.Since(head.DeletionTimestamp.Time) >= time.Minute
		if owner := metav1.GetControllerOf(&head); owner != nil && !givenUp {
			if other := byCluster[owner.UID]; other != "" {
				s.history.locked(func() {
					s.history.addViolation("RayCluster %s has two heads, %s and %s", owner.Name, other, head.Name)
				})
			}
			byCluster[owner.UID] = head.Name
		}
	}
}

// objectVersions names the present version of each object of the kinds that the operator writes.
func (s *faultSuite) objectVersions() []string {
	s.env.T.Helper()
	out, err := s.env.Kubectl("get",
		"rayclusterpools,raycronjobs,rayjobs,rayservices,rayclusters,jobs,pods,services,secrets,poddisruptionbudgets",
		"--output=jsonpath={range .items[*]}{.kind}/{.metadata.name}@{.metadata.resourceVersion} {end}")
	s.env.Must(err)
	return strings.Fields(out)
}

func (s *faultSuite) eventually(what string, check func() error) {
	s.env.T.Helper()
	s.env.Eventually(what, func() error {
		s.step()
		return check()
	})
}

// awaitSteadyState waits until every object is as its user asked, and the operators write no more.
func (s *faultSuite) awaitSteadyState() {
	s.eventually("every object to reach a steady state", func() error {
		if err := s.checkSteadyState(); err != nil {
			return err
		}
		before := s.pair.writes()
		time.Sleep(3500 * time.Millisecond) // A status that only counts pods may be held for 3 s.
		if diff := cmp.Diff(before, s.pair.writes()); diff != "" {
			return fmt.Errorf("the operators still write:\n%s", diff)
		}
		return s.checkSteadyState()
	})
}

func (s *faultSuite) checkSteadyState() error {
	if jobs := s.unfinishedJobs(); len(jobs) > 0 {
		return fmt.Errorf("RayJob %s is %s: %s", jobs[0].Name, jobs[0].Status.JobDeploymentStatus, jobs[0].Status.Cause)
	}
	service := harness.Get[rayv1.RayService](s.env.Namespace, siteService)
	serving := service.Status.ActiveServiceStatus.RayClusterName
	warm, err := s.warmCluster()
	return errors.Join(err, s.checkCronJobs(), s.checkService(service), s.checkClusters(serving, warm),
		s.checkChangesUndone())
}

// warmCluster names the one cluster that the pool keeps, which must be of its last template.
func (s *faultSuite) warmCluster() (string, error) {
	pool, clusters := harness.Get[v1alpha1.RayClusterPool](s.env.Namespace, testPool), poolClusters(s.env)
	if len(clusters) != 1 || !metav1.IsControlledBy(&clusters[0], pool) || imageOf(&clusters[0]) != s.poolImage() ||
		countsOf(pool) != (poolCounts{warm: 1}) {
		return "", fmt.Errorf("the pool has %d clusters, and counts %+v", len(clusters), countsOf(pool))
	}
	return clusters[0].Name, nil
}

func (s *faultSuite) checkCronJobs() error {
	var jobs rayv1.RayJobList
	s.env.Must(s.node.cache.List(s.env.T.Context(), &jobs, client.HasLabels{rayv1.LabelCronJobName}))
	ticks := s.history.ticks()
	if ticks != s.schedules || len(jobs.Items) > 0 {
		return fmt.Errorf("%d RayCronJobs have made %d jobs, and keep %d", s.schedules, ticks, len(jobs.Items))
	}
	return nil
}

func (s *faultSuite) checkService(service *rayv1.RayService) error {
	status := &service.Status
	active := status.ActiveServiceStatus.RayClusterName
	if status.ObservedGeneration != service.Generation ||
		!meta.IsStatusConditionTrue(status.Conditions, rayv1.ConditionReady) {
		return fmt.Errorf("the RayService is not ready: %s", status.Cause)
	}
	heads := s.node.headsOf(active)
	if len(heads) != 1 || heads[0].image != s.release.imageName() ||
		!strings.Contains(servedBy(s.env, heads[0]), s.release.module()+":app") {
		return fmt.Errorf("RayCluster %s does not serve the last release", active)
	}
	serveService, err := harness.TryGet[corev1.Service](s.env.Namespace, siteService+"-serve-svc")
	if err != nil || serveService.Spec.Selector[rayv1.LabelCluster] != active {
		return fmt.Errorf("no Service leads to RayCluster %s", active)
	}
	return nil
}

// servedBy returns the config of the application that a head runs now.
func servedBy(env *Env, head *fakeHead) string {
	dashboard := head.client()
	defer dashboard.Close()
	status, _ := dashboard.Serve(env.T.Context())
	return string(status.Applications["app"].Config)
}

// checkClusters requires the expected clusters with all their pods, and no other cluster or running pod.
func (s *faultSuite) checkClusters(serving, warm string) error {
	var clusters rayv1.RayClusterList
	s.env.Must(s.env.Client.List(s.env.T.Context(), &clusters, withoutForeign()))
	wanted := map[string]int32{sharedCluster: -1, elasticCluster: -1, serving: -1, warm: -1}
	found := map[string]int32{}
	for _, cluster := range clusters.Items {
		workers := *cluster.Spec.WorkerGroupSpecs[0].Replicas
		_, noService := harness.TryGet[corev1.Service](s.env.Namespace, cluster.Name+"-head-svc")
		switch {
		case wanted[cluster.Name] == 0:
			return fmt.Errorf("RayCluster %s is left over", cluster.Name)
		case noService != nil:
			return noService
		case !meta.IsStatusConditionTrue(cluster.Status.Conditions, rayv1.ConditionReady) ||
			cluster.Status.ReadyWorkerReplicas != workers:
			return fmt.Errorf("RayCluster %s has %d of %d workers: %s", cluster.Name,
				cluster.Status.ReadyWorkerReplicas, workers, cluster.Status.Cause)
		}
		wanted[cluster.Name] = 1 + workers
	}
	for _, pod := range s.env.Pods("!" + labelForeign) {
		if onlyProxyRuns(&pod) || pod.Spec.NodeName == DeadNode {
			continue
		}
		if metav1.GetControllerOf(&pod) == nil {
			return fmt.Errorf("pod %s has no owner", pod.Name)
		}
		found[metav1.GetControllerOf(&pod).Name]++
	}
	if diff := cmp.Diff(wanted, found); diff != "" {
		return fmt.Errorf("running pods by owner (-want +got):\n%s", diff)
	}
	return nil
}

// onlyProxyRuns reports whether all of a pod's own containers have exited.
func onlyProxyRuns(pod *corev1.Pod) bool {
	working := func(c corev1.ContainerStatus) bool { return c.Name != ProxyContainer && c.State.Terminated == nil }
	return len(pod.Status.ContainerStatuses) > 0 && !slices.ContainsFunc(pod.Status.ContainerStatuses, working)
}

// checkHistory checks every job and Serve config that the heads were sent.
func (s *faultSuite) checkHistory() {
	var runs []ray.Submission
	for _, head := range s.node.headsWhere(func(*fakeHead) bool { return true }) {
		runs = slices.Concat(runs, head.Submissions())
		for _, config := range head.Deploys() {
			if !strings.Contains(string(config), `"`+head.image+"_") {
				s.env.T.Errorf("RayCluster %s, of %s, was sent %s", head.cluster, head.image, config)
			}
		}
	}
	if len(runs) == 0 {
		s.env.T.Error("no job ran")
	}
	s.history.checkJobs(runs)
	s.pools.check()
	s.step()
}

// deleteObjects deletes all that users made. Only the foreign objects may be left, and as they were.
func (s *faultSuite) deleteObjects() {
	s.removeDeadNode(s.thirdParties.stranded)
	for _, kind := range []client.Object{
		&rayv1.RayCronJob{}, &rayv1.RayJob{}, &rayv1.RayService{}, &v1alpha1.RayClusterPool{},
	} {
		s.env.Must(s.env.Client.DeleteAllOf(s.env.T.Context(), kind))
	}
	for _, name := range []string{sharedCluster, elasticCluster} {
		s.env.Delete(&rayv1.RayCluster{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	s.eventually("all but the foreign objects to go", func() error {
		if diff := cmp.Diff(s.foreignObjects, s.objectVersions()); diff != "" {
			return fmt.Errorf("(-want +got):\n%s", diff)
		}
		return nil
	})
	if left := s.node.keysLeft(); len(left) > 0 {
		s.env.T.Errorf("Redis still has the keys of %v", left)
	}
}
