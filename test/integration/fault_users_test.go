package integration

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

const (
	// The clusters that users made themselves. Jobs select the first, and the second is resized.
	sharedCluster, elasticCluster = "shared", "elastic"
	stormService                  = "site"
	// jobsAtOnce keeps the work within two cores.
	jobsAtOnce = 4
)

func stormClusterSpec(image string, workers int) string {
	template := fmt.Sprintf(`template: {spec: {containers: [{name: ray, image: %s}]}}`, image)
	return fmt.Sprintf(`{rayVersion: 2.54.0, headGroupSpec: {%s}, workerGroupSpecs: [{groupName: cpu, replicas: %d, %[1]s,
  scaleStrategy: {workersToDelete: [strange-worker]}}]}`, template, workers)
}

func stormObject(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: ray.io/v1, kind: %s, metadata: {name: %s}, spec: %s}", kind, name, spec)
}

// serviceRelease is a version of the RayService. Its module names the one image that it may be sent to.
type serviceRelease struct{ image, revision int }

func (r serviceRelease) imageName() string { return fmt.Sprint("image", r.image) }
func (r serviceRelease) module() string    { return fmt.Sprintf("%s_%d", r.imageName(), r.revision) }

func (s *storm) applyService() {
	s.env.Apply(stormObject("RayService", stormService, fmt.Sprintf(
		`{serveConfigV2: "applications: [{name: app, import_path: '%s:app'}]", rayClusterDeletionDelaySeconds: 0, rayClusterConfig: %s}`,
		s.release.module(), stormClusterSpec(s.release.imageName(), 1))))
}

// moveIn creates what stays for the whole run. The strangers are all that the operator could take for its own.
func (s *storm) moveIn() {
	strangers := fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: strange-worker, labels: {%[1]s, ray.io/node-type: worker, ray.io/group: cpu}}
spec: {containers: [{name: ray, image: ray}]}
---
apiVersion: v1
kind: Pod
metadata: {name: strange-head, labels: {%[1]s, ray.io/node-type: head, ray.io/group: headgroup}}
spec: {containers: [{name: ray, image: ray}]}
---
apiVersion: v1
kind: Service
metadata: {name: strange, labels: {%[1]s, remora.ray.io/managed: "true"}}
spec: {clusterIP: None}
---
apiVersion: v1
kind: Secret
metadata: {name: strange, labels: {%[1]s}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: strange, labels: {%[1]s, ray.io/originated-from-crd: RayJob, ray.io/originated-from-cr-name: job1}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: ray, image: ray}]}}}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: strange, labels: {%[1]s}}
spec: {managedBy: kueue.x-k8s.io/multikueue, headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}}}
`, labelStranger+`: "yes", app.kubernetes.io/created-by: kuberay-operator, ray.io/cluster: `+elasticCluster)
	s.env.Apply(strangers)
	s.strangers = s.inventory()

	s.env.Apply(stormObject("RayCluster", sharedCluster, stormClusterSpec("ray", 1)))
	s.env.Apply(stormObject("RayCluster", elasticCluster, stormClusterSpec("ray", 2)))
	s.applyService()
	s.scheduleJob()
}

// actAsUser does one of the things that users do.
func (s *storm) actAsUser() {
	switch n := s.users.IntN(20); {
	case n < 10:
		s.submitJob()
	case n < 12:
		s.scheduleJob()
	case n < 15:
		s.patch(&rayv1.RayCluster{}, elasticCluster, "/spec/workerGroupSpecs/0/replicas", s.users.IntN(6))
	case n < 16:
		s.suspendAWhile(&rayv1.RayCluster{}, elasticCluster)
	case n < 17:
		s.release.revision++
		s.release.image += s.users.IntN(2)
		s.applyService()
	default:
		s.interruptJob(s.users.IntN(10) == 0)
	}
}

func (s *storm) jobSpec(ownCluster bool) string {
	spec := fmt.Sprintf(`{entrypoint: "sleep %dms && %t", submissionMode: %s, `,
		100+s.users.IntN(1500), s.users.IntN(4) > 0, []string{"HTTPMode", "K8sJobMode"}[s.users.IntN(2)])
	if !ownCluster {
		return spec + fmt.Sprintf("clusterSelector: {ray.io/cluster: %s}}", sharedCluster)
	}
	return spec + fmt.Sprintf("backoffLimit: %d, shutdownAfterJobFinishes: true, rayClusterSpec: %s}", s.users.IntN(2), stormClusterSpec("ray", s.users.IntN(2)))
}

func (s *storm) unfinishedJobs() []rayv1.RayJob {
	var jobs rayv1.RayJobList
	s.env.Must(s.node.cache.List(s.env.T.Context(), &jobs))
	slices.SortFunc(jobs.Items, func(a, b rayv1.RayJob) int { return strings.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(jobs.Items, func(job rayv1.RayJob) bool { return job.Status.JobDeploymentStatus.Finished() })
}

func (s *storm) submitJob() {
	if spec := s.jobSpec(s.users.IntN(3) > 0); len(s.unfinishedJobs()) < jobsAtOnce {
		s.jobs++
		s.env.Apply(stormObject("RayJob", fmt.Sprint("job", s.jobs), spec))
	}
}

func (s *storm) scheduleJob() {
	template := s.jobSpec(true)
	if len(s.unfinishedJobs()) >= jobsAtOnce {
		return
	}
	s.schedules++
	s.env.createDueCronJob(fmt.Sprint("cron", s.schedules), template)
}

// createDueCronJob makes a RayCronJob that has one tick due, and keeps no job that could prove it has run.
func (e *Env) createDueCronJob(name, template string) {
	e.T.Helper()
	e.Apply(stormObject("RayCronJob", name,
		`{schedule: "@every 24h", successfulJobsHistoryLimit: 0, failedJobsHistoryLimit: 0, jobTemplate: `+template+`}`))
	harness.EditStatus(e.Namespace, name, func(cron *rayv1.RayCronJob) {
		cron.Status.LastScheduleTime = new(metav1.NewTime(time.Now().Add(-25 * time.Hour)))
	})
}

// interruptJob deletes a job that is under way, or suspends it once.
func (s *storm) interruptJob(remove bool) {
	jobs, choice := s.unfinishedJobs(), s.users.Int()
	if len(jobs) == 0 {
		return
	}
	switch job := &jobs[choice%len(jobs)]; {
	case remove:
		s.env.Must(client.IgnoreNotFound(s.env.Client.Delete(s.env.T.Context(), job)))
	case job.Spec.ShutdownAfterJobFinishes && job.Generation == 1:
		s.suspendAWhile(&rayv1.RayJob{}, job.Name)
	}
}

func (s *storm) suspendAWhile(kind client.Object, name string) {
	s.patch(kind, name, "/spec/suspend", true)
	s.after(2*time.Second, func() { s.patch(kind, name, "/spec/suspend", false) })
}

func (s *storm) patch(kind client.Object, name, pointer string, value any) {
	kind.SetName(name)
	patch := client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op": "add", "path": %q, "value": %v}]`, pointer, value))
	s.env.Must(client.IgnoreNotFound(s.env.Client.Patch(s.env.T.Context(), kind, patch)))
}
