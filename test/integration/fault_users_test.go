package integration

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/harness"
)

const (
	// The clusters that users made themselves. Jobs select the first, and the second is resized.
	sharedCluster, elasticCluster = "shared", "elastic"
	siteService                   = "site"
	// jobsAtOnce keeps the work within two cores.
	jobsAtOnce = 5
	// suitePoolLimit is low enough for jobs to queue.
	suitePoolLimit = 2
)

// Features of a cluster's spec.
const (
	withToken = `authOptions: {mode: token}`
	withRedis = `gcsFaultToleranceOptions: {redisAddress: "redis:6379"}`
	// All of a service's clusters are given these.
	withNamedKeys = `gcsFaultToleranceOptions: {redisAddress: "redis:6379", externalStorageNamespace: prod}`
)

var featureSets = [][]string{nil, {withToken}, {withRedis}, {withToken, withRedis}}

func clusterSpecWith(image string, workers int, features ...string) string {
	template := fmt.Sprintf(
		`template: {spec: {terminationGracePeriodSeconds: 1, containers: [{name: ray, image: %s}]}}`, image)
	return fmt.Sprintf(
		`{rayVersion: 2.54.0, headGroupSpec: {%s}, workerGroupSpecs: [{groupName: cpu, replicas: %d, %[1]s,
  scaleStrategy: {workersToDelete: [foreign-worker]}}], %[3]s}`, template, workers, strings.Join(features, ", "))
}

func rayObject(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: ray.io/v1, kind: %s, metadata: {name: %s}, spec: %s}", kind, name, spec)
}

// serviceRelease is a version of the RayService. Its module names the one image that it may be sent to.
type serviceRelease struct{ image, revision int }

func (r serviceRelease) imageName() string { return fmt.Sprint("image", r.image) }
func (r serviceRelease) module() string    { return fmt.Sprintf("%s_%d", r.imageName(), r.revision) }

func (s *faultSuite) applyService() {
	s.env.Apply(rayObject("RayService", siteService, fmt.Sprintf(
		`{serveConfigV2: "applications: [{name: app, import_path: '%s:app'}]", rayClusterDeletionDelaySeconds: 0, `+
			`rayClusterConfig: %s}`,
		s.release.module(), clusterSpecWith(s.release.imageName(), 1, withToken, withNamedKeys))))
}

func (s *faultSuite) poolImage() string { return fmt.Sprint("pool", s.poolRevision) }

// applyPool gives the pool a new template.
func (s *faultSuite) applyPool() {
	s.poolRevision++
	template := clusterSpecWith(s.poolImage(), s.poolRevision%2, featureSets[s.poolRevision/2%len(featureSets)]...)
	s.env.Apply(poolManifest(template, fmt.Sprint("warm: 1, maxClusters: ", suitePoolLimit)))
}

func (s *faultSuite) deletePoolAWhile() {
	for _, cluster := range poolClusters(s.env) {
		if len(cluster.OwnerReferences) == 0 || s.hasOrphans(cluster.Name) {
			return // What a restore has left would rightly stay.
		}
	}
	pool := &v1alpha1.RayClusterPool{ObjectMeta: metav1.ObjectMeta{Name: testPool}}
	if s.env.Client.Delete(s.env.T.Context(), pool) == nil {
		s.poolDeletions++
		s.after(2*time.Second, s.applyPool)
	}
}

// createObjects creates what stays for the whole run, with a foreign object of each kind that the
// operator could mistake for its own.
func (s *faultSuite) createObjects() {
	foreignObjects := fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: foreign-worker, labels: {%[1]s, ray.io/node-type: worker, ray.io/group: cpu}}
spec: {containers: [{name: ray, image: ray}]}
---
apiVersion: v1
kind: Pod
metadata: {name: foreign-head, labels: {%[1]s, ray.io/node-type: head, ray.io/group: headgroup}}
spec: {containers: [{name: ray, image: ray}]}
---
apiVersion: v1
kind: Service
metadata: {name: foreign, labels: {%[1]s, remora.ray.io/managed: "true"}}
spec: {clusterIP: None}
---
apiVersion: v1
kind: Secret
metadata: {name: foreign, labels: {%[1]s}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: foreign, labels: {%[1]s, ray.io/originated-from-crd: RayJob, ray.io/originated-from-cr-name: job1}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: ray, image: ray}]}}}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: foreign, labels: {%[1]s}}
spec: {managedBy: kueue.x-k8s.io/multikueue, headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}}}
`, labelForeign+`: "yes", app.kubernetes.io/created-by: kuberay-operator, ray.io/cluster: `+elasticCluster)
	s.env.Apply(foreignObjects)
	s.foreignObjects = s.objectVersions()

	s.env.Apply(rayObject("RayCluster", sharedCluster, clusterSpecWith("ray", 1, withToken)))
	s.env.Apply(rayObject("RayCluster", elasticCluster, strings.Replace(
		clusterSpecWith("ray", 2, withRedis, "idleShutdown: {afterSeconds: 86400}"),
		"groupName: cpu", "groupName: cpu, disruptionBudget: {maxUnavailable: 1}", 1)))
	s.applyService()
	s.applyPool()
	for ; s.jobs <= suitePoolLimit; s.jobs++ { // So that even a short run has a queue.
		s.env.Apply(pooledJob(fmt.Sprint("job", s.jobs+1), s.jobs, "backoffLimit: 1",
			"entrypoint: "+strconv.Quote(s.entrypoint())))
	}
	s.scheduleJob()
}

// actAsUser does one of the things that users do.
func (s *faultSuite) actAsUser() {
	switch n := s.users.IntN(23); {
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
	case n < 18 && s.users.IntN(3) == 0:
		s.deletePoolAWhile()
	case n < 18:
		s.applyPool()
	default:
		s.interruptJob()
	}
}

func (s *faultSuite) jobSpec(ownCluster bool) string {
	pooled := ownCluster && s.users.IntN(5) < 3
	modes := []rayv1.JobSubmissionMode{rayv1.HTTPMode, rayv1.K8sJobMode, rayv1.K8sJobMode, rayv1.InteractiveMode}
	if ownCluster && !pooled {
		modes = append(modes, rayv1.SidecarMode)
	}
	mode, retries := modes[s.users.IntN(len(modes))], s.users.IntN(2)
	spec := fmt.Sprintf(`{submissionMode: %s, entrypoint: %q, `, mode, s.entrypoint())
	if mode == rayv1.InteractiveMode {
		spec, retries = fmt.Sprintf(`{submissionMode: %s, `, mode), 0
	}
	if !ownCluster {
		return spec + fmt.Sprintf("clusterSelector: {ray.io/cluster: %s}}", sharedCluster)
	}
	if pooled {
		if mode == rayv1.K8sJobMode {
			spec += withSubmitterPod + ", "
		}
		return spec + fmt.Sprintf("backoffLimit: %d, %s}", retries, onPool)
	}
	features := featureSets[s.users.IntN(len(featureSets))]
	return spec + fmt.Sprintf("backoffLimit: %d, shutdownAfterJobFinishes: true, rayClusterSpec: %s}",
		retries, clusterSpecWith("ray", s.users.IntN(2), features...))
}

func (s *faultSuite) entrypoint() string {
	return fmt.Sprintf("sleep %dms && %t", 100+s.users.IntN(1500), s.users.IntN(4) > 0)
}

// submitByHand is the user of each interactive job that waits. After a failure they try a new ID.
func (s *faultSuite) submitByHand() {
	for _, job := range s.unfinishedJobs() {
		heads := s.node.headsOf(job.Status.RayClusterName)
		waiting := job.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusWaiting && job.Spec.JobID == ""
		if !waiting || len(heads) == 0 || s.submittedByHand[job.UID] {
			continue
		}
		s.triesByHand++
		submission := ray.Submission{
			ID:         fmt.Sprint("by-hand-", s.triesByHand),
			Entrypoint: fmt.Sprintf("sleep 500ms && %t", s.triesByHand%4 > 0),
		}
		dashboard := heads[0].client()
		if dashboard.Submit(s.env.T.Context(), submission) == nil {
			s.submittedByHand[job.UID] = true
			s.patch(&rayv1.RayJob{}, job.Name, "/spec/jobId", strconv.Quote(submission.ID))
		}
		dashboard.Close()
	}
}

func (s *faultSuite) unfinishedJobs() []rayv1.RayJob {
	var jobs rayv1.RayJobList
	s.env.Must(s.node.cache.List(s.env.T.Context(), &jobs))
	slices.SortFunc(jobs.Items, func(a, b rayv1.RayJob) int { return strings.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(jobs.Items, func(job rayv1.RayJob) bool {
		return job.Status.JobDeploymentStatus.Finished()
	})
}

func (s *faultSuite) submitJob() {
	if spec, priority := s.jobSpec(s.users.IntN(4) > 0), s.users.IntN(3); len(s.unfinishedJobs()) < jobsAtOnce {
		s.jobs++
		s.env.Apply(markedJob(fmt.Sprint("job", s.jobs), withPriority(priority), spec))
	}
}

func (s *faultSuite) scheduleJob() {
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
	const spec = `{schedule: "@every 24h", successfulJobsHistoryLimit: 0, failedJobsHistoryLimit: 0, jobTemplate: %s}`
	e.Apply(rayObject("RayCronJob", name, fmt.Sprintf(spec, template)))
	harness.EditStatus(e.Namespace, name, func(cron *rayv1.RayCronJob) {
		cron.Status.LastScheduleTime = new(metav1.NewTime(time.Now().Add(-25 * time.Hour)))
	})
}

// interruptJob deletes or stops a job that is under way, or suspends it once.
func (s *faultSuite) interruptJob() {
	jobs, choice, how := s.unfinishedJobs(), s.users.Int(), s.users.IntN(12)
	remove, stop := how == 0, how == 1 || how == 2
	if len(jobs) == 0 {
		return
	}
	switch job := &jobs[choice%len(jobs)]; {
	case remove && s.hasUnrecordedTick(job):
	case remove:
		s.env.Must(client.IgnoreNotFound(s.env.Client.Delete(s.env.T.Context(), job)))
	case stop:
		s.env.Must(client.IgnoreNotFound(requestStop(s.env, job.Name)))
	case job.Spec.Suspendable() && job.Generation == 1 && job.Spec.Mode() != rayv1.InteractiveMode:
		s.suspendAWhile(&rayv1.RayJob{}, job.Name)
	}
}

// hasUnrecordedTick reports whether a job's RayCronJob has yet to record its tick. Deleted now, the job
// looks to any operator as if it had never been made.
func (s *faultSuite) hasUnrecordedTick(job *rayv1.RayJob) bool {
	tick, err := time.Parse(time.RFC3339, job.Annotations[rayv1.AnnotationScheduledTime])
	if err != nil {
		return false
	}
	last := harness.Get[rayv1.RayCronJob](s.env.Namespace, job.Labels[rayv1.LabelCronJobName]).Status.LastScheduleTime
	return last != nil && last.Time.Before(tick)
}

func (s *faultSuite) suspendAWhile(kind client.Object, name string) {
	var resume func()
	resume = func() {
		if !s.setSuspend(kind, name, false) {
			s.after(0, resume)
		}
	}
	if s.setSuspend(kind, name, true) {
		s.after(2*time.Second, resume)
	}
}

// setSuspend is refused while settings that an old client has dropped are not back yet.
func (s *faultSuite) setSuspend(kind client.Object, name string, suspend bool) (accepted bool) {
	err := s.tryPatch(kind, name, "/spec/suspend", suspend)
	if err != nil && strings.Contains(err.Error(), "has not yet recorded") {
		return false
	}
	s.env.Must(err)
	return true
}

func (s *faultSuite) patch(kind client.Object, name, pointer string, value any) {
	s.env.Must(s.tryPatch(kind, name, pointer, value))
}

func (s *faultSuite) tryPatch(kind client.Object, name, pointer string, value any) error {
	kind.SetName(name)
	patch := client.RawPatch(types.JSONPatchType,
		fmt.Appendf(nil, `[{"op": "add", "path": %q, "value": %v}]`, pointer, value))
	return client.IgnoreNotFound(s.env.Client.Patch(s.env.T.Context(), kind, patch))
}
