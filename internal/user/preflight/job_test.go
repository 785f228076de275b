package preflight

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/restore"
)

const (
	ownCluster = "it-" + nameSuffix
	suspended  = "suspend: true, shutdownAfterJobFinishes: true"
)

var remorasConditions = []metav1.Condition{{Type: rayv1.ConditionReady}, {Type: rayv1.ConditionStalled}}

// jobWith returns a job without children. Both arguments are fields in YAML's flow style.
func jobWith(t *testing.T, spec, status string) *rayv1.RayJob {
	t.Helper()
	return parse[rayv1.RayJob](t, "spec: {rayClusterSpec: "+clusterSpec+", "+spec+"}\nstatus: {"+status+"}")
}

// withChildren returns a job, whose status it makes name a cluster, and the children of a running job.
func withChildren(t *testing.T, job *rayv1.RayJob) []change.Object {
	t.Helper()
	valid := jobWith(t, "entrypoint: a, jobId: it", "")
	valid.Spec.SubmissionMode = job.Spec.SubmissionMode
	valid.Spec.Entrypoint = cmp.Or(strings.TrimSpace(job.Spec.Entrypoint), valid.Spec.Entrypoint)
	if valid.Spec.SubmissionMode == rayv1.InteractiveMode {
		valid.Spec.Entrypoint, valid.Spec.JobID = "", ""
	}
	job.Status.RayClusterName, job.Status.JobID = ownCluster, valid.Spec.JobID
	isJob := func(object change.Object) bool { return change.Kind(object) == rayv1.KindRayJob }
	return append(slices.DeleteFunc(started(valid), isJob), job)
}

// jobIn returns a job in a state, and the children that it then has.
func jobIn(t *testing.T, state, spec string) (*rayv1.RayJob, []change.Object) {
	t.Helper()
	job := jobWith(t, spec, "jobDeploymentStatus: "+state)
	switch job.Status.JobDeploymentStatus {
	case rayv1.JobDeploymentStatusRunning:
		job.Status.JobStatus = rayv1.JobStatusRunning
	case rayv1.JobDeploymentStatusSuspended:
		job.Spec.Suspend, job.Spec.ShutdownAfterJobFinishes = true, true
		fallthrough
	case rayv1.JobDeploymentStatusValidationFailed:
		return job, []change.Object{job}
	}
	return job, withChildren(t, job)
}

func TestAJobThatWouldBeSubmittedDifferentlyIsNamed(t *testing.T) {
	for _, test := range []struct {
		spec, state string
		effect      Effect
		note        string
	}{
		{`entrypoint: a`, "Initializing", Nothing, "small image"},
		{`entrypoint: cd x && a, submissionMode: SidecarMode`, "Running", Nothing, "all of spec.entrypoint runs on"},
		{`entrypoint: python $SCRIPT`, "Suspended", Nothing, "expanded once"},
		{`entrypoint: cd x \&\& python a.py`, "Suspended", Nothing, ""},
		{`entrypoint: a && b, submissionMode: HTTPMode`, "Initializing", Nothing, ""},
		{`entrypoint: a && b, submissionMode: SidecarMode`, "Complete", Nothing, ""},
		{`entrypoint: " "`, "Running", Refusal, "spec.entrypoint"},
		{`entrypoint: " "`, "ValidationFailed", Nothing, "stays invalid"},
		{`entrypoint: a, submissionMode: HTTPMode`, "ValidationFailed", Write, "KubeRay refused it"},
	} {
		_, objects := jobIn(t, test.state, test.spec)
		expect(t, test.spec, rayv1.KindRayJob, test.effect, test.note, objects...)
	}
}

func TestARefusalByRemoraIsNotPutDownToKubeRay(t *testing.T) {
	job, _ := jobIn(t, "ValidationFailed", "entrypoint: a")
	job.Status.Conditions = remorasConditions
	expect(t, "ours", rayv1.KindRayJob, Write, "an earlier Remora refused it; Remora accepts it, and runs it", job)
}

func TestAJobThatWouldLoseWhatKubeRayKeptIsNamed(t *testing.T) {
	const (
		ended     = `endTime: "2020-01-01T00:00:00Z", jobDeploymentStatus: `
		waiting   = `startTime: "2020-01-01T00:00:00Z", jobDeploymentStatus: Waiting`
		running   = `startTime: "2020-01-01T00:00:00Z", jobDeploymentStatus: Running, jobStatus: RUNNING`
		http      = `entrypoint: a, submissionMode: HTTPMode, `
		onFailure = http + `deletionStrategy: {onSuccess: {policy: DeleteNone}, onFailure: {policy: DeleteCluster}}`
		onEither  = http + `deletionStrategy: {onSuccess: {policy: DeleteWorkers}, onFailure: {policy: DeleteSelf}}`
		deletes   = "deletes RayCluster " + ownCluster
	)
	for _, test := range []struct {
		spec, status string
		effect       Effect
		note         string
	}{
		{onFailure, ended + `Failed, jobStatus: RUNNING`, Restart, deletes},
		{onFailure, ended + `ValidationFailed, jobStatus: FAILED`, Restart, deletes},
		{onFailure, ended + `ValidationFailed, jobStatus: SUCCEEDED`, Nothing, ""},
		{onFailure + `, runtimeEnvYAML: "["`, ended + `ValidationFailed, jobStatus: FAILED`, Nothing, "stays invalid"},
		{onFailure + `, ttlSecondsAfterFinished: 2000000000`, ended + `Failed`, Nothing, ""},
		{onFailure + `, activeDeadlineSeconds: 60`, running, Restart, deletes},
		{onEither, ended + `Complete, jobStatus: SUCCEEDED`, Restart, "stops work in RayCluster " + ownCluster},
		{onEither, ended + `Failed`, Restart, "deletes RayJob it"},
		{http + suspended, running, Restart, deletes},
		{`submissionMode: InteractiveMode, ` + suspended, waiting, Restart, deletes},
		{`submissionMode: InteractiveMode, activeDeadlineSeconds: 60`, waiting, Restart, "spec.activeDeadlineSeconds"},
		{`submissionMode: InteractiveMode`, waiting, Nothing, ""},
	} {
		objects := withChildren(t, jobWith(t, test.spec, test.status))
		expect(t, test.spec+" "+test.status, rayv1.KindRayJob, test.effect, test.note, objects...)
	}
}

func TestAJobsOwnerlessOrSurplusClusterIsNamed(t *testing.T) {
	job := jobWith(t, "entrypoint: a, shutdownAfterJobFinishes: true",
		`rayClusterName: own, endTime: "2020-01-01T00:00:00Z", jobDeploymentStatus: Complete`)
	job.CreationTimestamp = metav1.NewTime(now.Add(-time.Hour))
	child := restore.JobChild(job)
	cluster := &rayv1.RayCluster{ObjectMeta: metav1.ObjectMeta{Name: "own", UID: "own", Labels: child.GetLabels()}}
	cluster.Labels[restore.LabelVeleroRestore], cluster.CreationTimestamp = "monday", job.CreationTimestamp
	expect(t, "ownerless", rayv1.KindRayJob, Restart, "deletes RayCluster own", job, cluster)
	cluster.Name, cluster.OwnerReferences = job.Name+"-x7k2p", child.GetOwnerReferences()
	expect(t, "surplus", rayv1.KindRayJob, Restart, "status does not name", job, cluster)
}

func TestNothingIsSaidOfTheSubmitterOfWhatRemoraAlreadyRuns(t *testing.T) {
	const entrypoint = "entrypoint: cd x && python a.py"
	for _, mode := range []string{"K8sJobMode", "SidecarMode"} {
		for _, state := range []string{"Initializing", "Running", "Suspended"} {
			job, objects := jobIn(t, state, entrypoint+", submissionMode: "+mode)
			expect(t, "KubeRay's "+mode+" "+state, rayv1.KindRayJob, Nothing, "keeps KubeRay's way", objects...)
			job.Status.Conditions = remorasConditions
			expect(t, "our "+mode+" "+state, rayv1.KindRayJob, Nothing, "", objects...)
		}
	}
	cronJob := cronJobWith(t, "suspend: true", entrypoint)
	expect(t, "KubeRay's schedule", rayv1.KindRayCronJob, Nothing, "small image", cronJob)
	cronJob.Status.Conditions = remorasConditions
	expect(t, "our schedule", rayv1.KindRayCronJob, Nothing, "", cronJob)
}

func TestAJobThatWaitsForAPoolOrItsSweepIsLeftWaiting(t *testing.T) {
	pooled := parse[rayv1.RayJob](t, "spec: {entrypoint: a, clusterSelector: {remora.ray.io/pool: gpu}}")
	expect(t, "on a pool", rayv1.KindRayJob, Nothing, "", started(pooled)...)

	next := jobWith(t, "entrypoint: a, submissionMode: HTTPMode", "")
	next.Labels = map[string]string{rayv1.LabelSweep: "rates"}
	next.Annotations = map[string]string{rayv1.AnnotationSweepLimit: "1"}
	first := next.DeepCopy()
	first.Name, first.UID = "first", "first"
	expect(t, "in a sweep", rayv1.KindRayJob, Nothing, "", append(started(first), next)...)
}
