package preflight

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

var now = time.Date(2026, time.March, 1, 12, 30, 0, 0, time.UTC)

const (
	template    = `template: {spec: {containers: [{name: ray, image: ray}]}}`
	clusterSpec = `{headGroupSpec: {` + template + `}, workerGroupSpecs: [{groupName: cpu, replicas: 2, maxReplicas: 2, ` + template + `}]}`
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	var object T
	if err := yaml.UnmarshalStrict([]byte("metadata: {name: it, uid: it}\n"+text), &object); err != nil {
		t.Fatal(err)
	}
	return &object
}

// expect judges the objects, and checks the finding on the one of that kind.
func expect(t *testing.T, name, kind string, effect Effect, note string, objects ...change.Object) {
	t.Helper()
	all := newFleet()
	for _, object := range objects {
		all.add(object)
	}
	for _, got := range all.judge(Options{Manifest: manifest.Options{NoDefaultToken: true}}, now) {
		notes := strings.Join(got.Notes, "; ")
		if got.Kind == kind && (got.Effect != effect || !strings.Contains(notes, note) || note == "" && notes != "") {
			t.Errorf("%s: got %s with %q, want %s with %q", name, got.Effect, notes, effect, note)
		}
	}
}

func TestAClusterThatWouldLosePodsIsNamed(t *testing.T) {
	type spec = rayv1.RayClusterSpec
	recreate := &rayv1.RayClusterUpgradeStrategy{Type: new(rayv1.RayClusterRecreate)}
	rolling := &rayv1.RayClusterUpgradeStrategy{Type: new(rayv1.RayClusterRollingUpdate)}
	for name, test := range map[string]struct {
		edit   func(*spec)
		effect Effect
		note   string
	}{
		"as it was made":     {func(*spec) {}, Nothing, ""},
		"with Recreate":      {func(s *spec) { s.UpgradeStrategy = recreate }, Write, "hash"},
		"rolled since":       {func(s *spec) { s.UpgradeStrategy, s.RayVersion = rolling, "2.55.0" }, Restart, "outdated workers"},
		"edited since":       {func(s *spec) { s.UpgradeStrategy, s.RayVersion = recreate, "2.55.0" }, Restart, "all pods"},
		"a removed group":    {func(s *spec) { s.WorkerGroupSpecs = nil }, Restart, "group cpu is no longer"},
		"more hosts":         {func(s *spec) { s.WorkerGroupSpecs[0].NumOfHosts = 2 }, Restart, "numOfHosts"},
		"fewer replicas":     {func(s *spec) { s.WorkerGroupSpecs[0].Replicas = new(int32(1)) }, Restart, "loses 1"},
		"an unapplied port":  {func(s *spec) { s.HeadGroupSpec.RayStartParams = map[string]string{"port": "1"} }, Write, "spec of Service"},
		"a duplicate group":  {func(s *spec) { s.WorkerGroupSpecs = append(s.WorkerGroupSpecs, s.WorkerGroupSpecs[0]) }, Refusal, "groupName"},
		"another controller": {func(s *spec) { s.ManagedBy, s.WorkerGroupSpecs = new("other"), nil }, Nothing, "managed by other"},
	} {
		cluster := parse[rayv1.RayCluster](t, "spec: "+clusterSpec)
		head := manifest.Pod(cluster, rayspec.HeadGroup(&cluster.Spec), manifest.Options{})
		head.Annotations = map[string]string{
			rayv1.AnnotationKubeRayVersion: rayv1.KubeRayVersion, rayv1.AnnotationRecreateHash: rayspec.RecreateHash(&cluster.Spec),
		}
		worker := manifest.Pod(cluster, rayspec.WorkerGroup(&cluster.Spec.WorkerGroupSpecs[0]), manifest.Options{})
		worker.Annotations, worker.Labels[rayv1.LabelReplicaIndex] = nil, "0"
		var service change.Object
		for range 2 { // The second write fills in what the API server would.
			if writes, _ := dependent.Sync(service, manifest.HeadService(cluster, head, manifest.Options{})); len(writes) > 0 {
				service = writes[0].Object
			}
		}
		test.edit(&cluster.Spec)
		expect(t, name, rayv1.KindRayCluster, test.effect, test.note, cluster, head, worker, worker, service)
	}
}

func TestAJobThatWouldBeSubmittedDifferentlyIsNamed(t *testing.T) {
	for _, test := range []struct {
		spec, state string
		effect      Effect
		note        string
	}{
		{`entrypoint: python a.py`, "Initializing", Nothing, "small image"},
		{`entrypoint: cd x && python a.py, submissionMode: SidecarMode`, "Running", Nothing, "all of spec.entrypoint runs on the cluster"},
		{`entrypoint: python $SCRIPT`, "Suspended", Nothing, "expanded once"},
		{`entrypoint: cd x \&\& python a.py`, "Suspended", Nothing, ""},
		{`entrypoint: a && b, submissionMode: HTTPMode`, "Initializing", Nothing, ""},
		{`entrypoint: a && b`, "Complete", Nothing, ""},
		{`entrypoint: " "`, "Running", Refusal, "spec.entrypoint"},
		{`entrypoint: " "`, "ValidationFailed", Nothing, "stays invalid"},
		{`entrypoint: a, submissionMode: HTTPMode`, "ValidationFailed", Write, "runs it"},
	} {
		job := parse[rayv1.RayJob](t, "spec: {rayClusterSpec: "+clusterSpec+", "+test.spec+"}\nstatus: {jobDeploymentStatus: "+test.state+"}")
		expect(t, test.spec, rayv1.KindRayJob, test.effect, test.note, job)
	}
}

func TestAJobThatWouldLoseWhatKubeRayKeptIsNamed(t *testing.T) {
	const (
		ended     = `endTime: "2020-01-01T00:00:00Z", jobDeploymentStatus: `
		waiting   = `startTime: "2020-01-01T00:00:00Z", jobDeploymentStatus: Waiting`
		onFailure = `entrypoint: a, deletionStrategy: {onSuccess: {policy: DeleteNone}, onFailure: {policy: DeleteCluster}}`
	)
	for _, test := range []struct {
		spec, status string
		effect       Effect
		note         string
	}{
		{onFailure, ended + `Failed, jobStatus: RUNNING`, Restart, "deletes RayCluster own"},
		{onFailure, ended + `ValidationFailed, jobStatus: FAILED`, Restart, "deletes RayCluster own"},
		{onFailure, ended + `ValidationFailed, jobStatus: SUCCEEDED`, Nothing, ""},
		{onFailure + `, runtimeEnvYAML: "["`, ended + `ValidationFailed, jobStatus: FAILED`, Nothing, "stays invalid"},
		{onFailure + `, ttlSecondsAfterFinished: 2000000000`, ended + `Failed`, Nothing, ""},
		{`submissionMode: InteractiveMode, shutdownAfterJobFinishes: true, suspend: true`, waiting, Restart, "spec.suspend"},
		{`submissionMode: InteractiveMode, activeDeadlineSeconds: 60`, waiting, Restart, "spec.activeDeadlineSeconds"},
		{`submissionMode: InteractiveMode`, waiting, Nothing, ""},
	} {
		job := parse[rayv1.RayJob](t, "spec: {rayClusterSpec: "+clusterSpec+", "+test.spec+"}\nstatus: {rayClusterName: own, "+test.status+"}")
		cluster := &rayv1.RayCluster{ObjectMeta: metav1.ObjectMeta{
			Name: "own", OwnerReferences: []metav1.OwnerReference{{UID: job.UID, Controller: new(true)}},
		}}
		expect(t, test.spec+" "+test.status, rayv1.KindRayJob, test.effect, test.note, job, cluster)
	}
}

func TestAScheduleThatKubeRayIgnoredIsNamed(t *testing.T) {
	cronJob := parse[rayv1.RayCronJob](t, `spec: {schedule: "@hourly", jobTemplate: {submissionMode: HTTPMode, entrypoint: a, rayClusterSpec: `+clusterSpec+`}}`)
	cronJob.CreationTimestamp = metav1.NewTime(now.Add(-24 * time.Hour))
	expect(t, "never run", rayv1.KindRayCronJob, Write, "overdue", cronJob)
	cronJob.Status.LastScheduleTime = new(metav1.NewTime(now.Truncate(time.Hour)))
	expect(t, "on time", rayv1.KindRayCronJob, Nothing, "", cronJob)
}

func TestAServiceThatWouldGetANewClusterIsNamed(t *testing.T) {
	service := parse[rayv1.RayService](t, `spec: {serveConfigV2: "applications: [{}]", rayClusterConfig: `+clusterSpec+`}`)
	cluster := manifest.ServiceCluster(service, "active", false)
	service.Status.ActiveServiceStatus.RayClusterName = cluster.Name
	expect(t, "as it was made", rayv1.KindRayService, Write, "Secret active-serve-config", service, cluster)

	service.Spec.RayClusterSpec.RayVersion = "2.55.0"
	expect(t, "edited", rayv1.KindRayService, Restart, "a new one", service, cluster)
	cluster.Annotations[rayv1.AnnotationKubeRayVersion] = "v1.4.0"
	expect(t, "made by an older KubeRay", rayv1.KindRayService, Write, "Secret", service, cluster)
	service.Status.PendingServiceStatus.RayClusterName = "deleted"
	expect(t, "an older KubeRay had begun an upgrade", rayv1.KindRayService, Restart, "a new one", service, cluster)
	service.Status.PendingServiceStatus.RayClusterName = ""
	service.Generation++
	expect(t, "edited since an older KubeRay looked", rayv1.KindRayService, Restart, "a new one", service, cluster)

	cluster, pending := manifest.ServiceCluster(service, "active", false), manifest.ServiceCluster(service, "third", false)
	service.Status.PendingServiceStatus.RayClusterName = pending.Name
	expect(t, "reverted", rayv1.KindRayService, Restart, "third is deleted", service, cluster, pending)
}

func TestKubeRayIsAnObstacleUnlessRemoraWillWaitForItsLease(t *testing.T) {
	deployment := func(container corev1.Container) []*appsv1.Deployment {
		d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "ray"}}
		d.Spec.Template.Spec.Containers = []corev1.Container{container}
		return []*appsv1.Deployment{d}
	}
	lease := func(age time.Duration) []*coordinationv1.Lease {
		return []*coordinationv1.Lease{{ObjectMeta: metav1.ObjectMeta{Namespace: "ops"}, Spec: coordinationv1.LeaseSpec{
			HolderIdentity: new("ray-1_a"), LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NewMicroTime(now.Add(-age))),
		}}}
	}
	kubeRay := deployment(corev1.Container{Name: "kuberay-operator", Image: "mirror/renamed"})
	for name, test := range map[string]struct {
		survey
		leaseNamespace string
		want           int
	}{
		"KubeRay":               {survey{deployments: kubeRay, leases: lease(0)}, "", ExitKubeRayRuns},
		"sharing the Lease":     {survey{deployments: kubeRay, leases: lease(0)}, "ops", ExitSafe},
		"without an election":   {survey{deployments: kubeRay}, "ops", ExitKubeRayRuns},
		"outside the cluster":   {survey{leases: lease(0)}, "", ExitKubeRayRuns},
		"a Lease that ran out":  {survey{leases: lease(time.Minute)}, "", ExitSafe},
		"Remora in its place":   {survey{deployments: deployment(corev1.Container{Name: "kuberay-operator", Image: "remora/operator"}), leases: lease(0)}, "", ExitSafe},
		"a webhook left behind": {survey{webhooks: []string{"old"}}, "", ExitKubeRayRuns},
	} {
		var report Report
		report.Obstacles, report.Notes = test.judge(test.leaseNamespace, now)
		if got := report.ExitStatus(); got != test.want {
			t.Errorf("%s: exit status %d, want %d: %+v", name, got, test.want, report)
		}
	}
}
