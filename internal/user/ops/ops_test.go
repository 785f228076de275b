package ops

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/validate"
)

// object reads an object named x from the inside of a YAML mapping.
func object(t *testing.T, kind Kind, fields string) client.Object {
	t.Helper()
	object := kind.New()
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), object); err != nil {
		t.Fatal(err)
	}
	object.SetName("x")
	return object
}

func holding(conditions ...string) string {
	for i, condition := range conditions {
		conditions[i] = "{type: " + condition + ", status: 'True'}"
	}
	return "conditions: [" + strings.Join(conditions, ", ") + "]"
}

func TestASummaryHasAStateAHealthAndWhatIsHeld(t *testing.T) {
	const gpus = "rayClusterStatus: {desiredGPU: 2}"
	for _, c := range []struct {
		kind         Kind
		fields, want string
	}{
		{Cluster, "", "New busy 0"},
		{Cluster, "status: {desiredGPU: 2, " + holding("Ready") + "}", "Ready healthy 2"},
		{Cluster, "status: {" + holding("Ready", "Stalled") + "}", "Ready stuck 0"},
		{Cluster, "status: {state: ready, " + holding("RayClusterProvisioned") + "}", "Ready healthy 0"},
		{Cluster, "status: {state: ready, conditions: [{type: Ready, status: 'False'}, {type: Stalled}, {type: RayClusterProvisioned, status: 'True'}]}", "NotReady busy 0"},
		{Cluster, "status: {desiredGPU: 2, " + holding("RayClusterSuspended") + "}", "Suspended paused 0"},
		{Job, "status: {jobDeploymentStatus: Initializing, " + gpus + ", " + holding("Stalled") + "}", "Starting stuck 2"},
		{Job, "status: {jobDeploymentStatus: Running}", "Pending busy 0"},
		{Job, "spec: {clusterSelector: {a: b}}, status: {jobDeploymentStatus: Running, jobStatus: RUNNING, " + gpus + "}", "Running healthy 0"},
		{Job, "status: {jobDeploymentStatus: Complete, jobStatus: STOPPED, " + gpus + "}", "Stopped done 0"},
		{Job, "status: {jobDeploymentStatus: Failed, " + holding("Stalled") + "}", "Failed failed 0"},
		{Job, "metadata: {labels: {kueue.x-k8s.io/queue-name: q}}, status: {jobDeploymentStatus: Suspended}", "Queued busy 0"},
		{Job, "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}", "Deleting busy 0"},
		{Service, "status: {activeServiceStatus: {rayClusterName: a, " + gpus + "}, pendingServiceStatus: {rayClusterName: b, " + gpus + "}, " +
			holding("Ready", "UpgradeInProgress") + "}", "Upgrading busy 4"},
		{Service, "spec: {upgradeStrategy: {paused: true}}, status: {" + holding("UpgradeInProgress") + "}", "UpgradePaused paused 0"},
		{CronJob, "status: {" + holding("Ready") + "}", "Scheduled healthy 0"},
	} {
		s := Summarize(object(t, c.kind, c.fields))
		if got := fmt.Sprint(s.State, " ", s.Health, " ", s.Resources.GPU.String()); got != c.want {
			t.Errorf("%s {%s} is %q, want %q", c.kind, c.fields, got, c.want)
		}
	}
}

func TestAnActionThatWouldDoHarmOrNothingIsRefused(t *testing.T) {
	for _, c := range []struct {
		action       Action
		kind         Kind
		fields, want string
	}{
		{Suspend, Cluster, "", ""},
		{Suspend, Cluster, "metadata: {ownerReferences: [{kind: RayJob, name: j, controller: true}]}", "belongs to rayjob/j"},
		{Suspend, Job, "spec: {shutdownAfterJobFinishes: true}", ""},
		{Suspend, Job, "", "needs spec.shutdownAfterJobFinishes"},
		{Suspend, Job, "spec: {submissionMode: InteractiveMode, jobId: a, shutdownAfterJobFinishes: true}", "could not start again"},
		{Resume, Job, "metadata: {labels: {kueue.x-k8s.io/queue-name: q}}, spec: {suspend: true}", "Kueue decides"},
		{Stop, Job, "status: {jobDeploymentStatus: Running}", ""},
		{Stop, Job, "status: {jobDeploymentStatus: Initializing}", "has not started"},
		{Stop, Job, "status: {jobDeploymentStatus: Failed, jobStatus: RUNNING, reason: JobStatusCheckTimeoutExceeded}", ""},
		{Stop, Job, "status: {jobDeploymentStatus: Complete}", "has ended"},
		{RunAgain, Job, "status: {jobDeploymentStatus: Running}", "has not ended"},
		{RunAgain, Job, "spec: {submissionMode: InteractiveMode}, status: {jobDeploymentStatus: Failed}", "submit it again"},
		{Scale, Cluster, "", "no worker group"},
		{Scale, Service, "", "not of a kind"},
		{ResumeUpgrade, Service, "", "no paused upgrade"},
	} {
		err := c.action.Check(object(t, c.kind, c.fields))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s on %s {%s}: got %v, want %q", c.action, c.kind, c.fields, err, c.want)
		}
	}
}

func TestReachingADashboardTakesTheRightToItsOwnSecret(t *testing.T) {
	for fields, want := range map[string]string{
		"": "", "spec: {authOptions: {mode: token}}": "x", "spec: {authOptions: {mode: token, secretName: own}}": "own",
		"spec: {headGroupSpec: {template: {spec: {containers: [{env: [{name: RAY_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: older}}}]}]}}}}": "older",
	} {
		var got string
		for _, right := range OpenDashboard.Rights(object(t, Cluster, fields)) {
			if right.Resource == "secrets" {
				got = right.Name
			}
		}
		if got != want {
			t.Errorf("{%s} needs the Secret %q, want %q", fields, got, want)
		}
	}
}

func TestAnImageAndAVersionCompleteEachOther(t *testing.T) {
	for given, want := range map[[2]string][2]string{
		{}:                                      {"2.54.0", "rayproject/ray:2.54.0"},
		{"2.46.0", ""}:                          {"2.46.0", "rayproject/ray:2.46.0"},
		{"", "mirror.example/ray:2.50.1-py311"}: {"2.50.1", "mirror.example/ray:2.50.1-py311"},
		{"", "team/xray:2.1.0"}:                 {"", "team/xray:2.1.0"},
	} {
		cluster, err := BuildCluster(ClusterOptions{Name: "x", RayVersion: given[0], Image: given[1]})
		if got := [2]string{cluster.Spec.RayVersion, cluster.Spec.WorkerGroupSpecs[0].Template.Spec.Containers[0].Image}; err != nil || got != want {
			t.Errorf("%q gave %q and %v, want %q", given, got, err, want)
		}
	}
}

func TestBadOptionsAreRefusedByName(t *testing.T) {
	group := func(options GroupOptions) ClusterOptions {
		return ClusterOptions{Name: "x", WorkerGroups: []GroupOptions{options}}
	}
	for want, options := range map[string]ClusterOptions{
		"name: Required":                          {},
		"metadata.name: Invalid":                  {Name: "My_Cluster"},
		"head.cpu: Invalid value: \"two\"":        {Name: "x", Head: NodeOptions{CPU: "two"}},
		"head.cpu: Invalid value: \"-1\"":         {Name: "x", Head: NodeOptions{CPU: "-1"}},
		"head.memory: Invalid value: \"1e9":       {Name: "x", Head: NodeOptions{Memory: "1e999999999"}},
		"is a number of bytes":                    {Name: "x", Head: NodeOptions{Memory: "16"}},
		"ray-version: Invalid":                    {Name: "x", RayVersion: "2 54"},
		"gpu: Invalid value: \"0.5\"":             group(GroupOptions{NodeOptions: NodeOptions{GPU: "0.5"}}),
		"gke-tpu-topology]: Required":             group(GroupOptions{NodeOptions: NodeOptions{TPU: "4"}}),
		"above worker-groups[0].max-replicas (2)": group(GroupOptions{Replicas: new(int32(3)), MaxReplicas: new(int32(2))}),
		"num-of-hosts":                            group(GroupOptions{NumOfHosts: new(int32(0))}),
	} {
		_, err := BuildCluster(options)
		if refused, ok := errors.AsType[*RefusedError](err); !ok || !strings.Contains(refused.Reason, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACopyOfAJobBelongsToNobodyAndKeepsAShortName(t *testing.T) {
	job, _ := object(t, Job, `metadata: {labels: {team: a, ray.io/cronjob-name: c}, annotations: {argocd.argoproj.io/tracking-id: t}},
		spec: {jobId: fixed}, status: {jobStatus: FAILED}`).(*rayv1.RayJob)
	again := copyJob(copyJob(job))
	got := []any{len(again.Name), again.Labels, again.Annotations, again.Spec.JobID, again.Status.JobStatus}
	want := []any{len("x-abcde"), map[string]string{"team": "a"}, map[string]string{annotationFirstRun: "x"}, "", rayv1.JobStatus("")}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnyTextMakesAValidJobName(t *testing.T) {
	for text, want := range map[string]string{
		"Mes Données": "mes-donnees-", "日本語": "job-", "2026_run": "job-2026-run-", "/": "job-", strings.Repeat("abcd-", 20): "abcd-",
	} {
		if name := NewJobName(text); !strings.HasPrefix(name, want) || len(validate.Name(name, validate.MaxJobName)) > 0 {
			t.Errorf("%q gave %q", text, name)
		}
	}
}

func TestAdviceIsNotMisledByAJobsOwnWords(t *testing.T) {
	for cause, want := range map[string]string{
		"AppFailed: out of memory: Ray killed a task on the head (memory limit: 2Gi)": "--head-memory, raise",
		"AppFailed: out of memory: Ray killed a task on a worker of gpu (memory":      "--worker-memory, raise",
		"AppFailed: Job supervisor actor died: its node is dead":                      "lost the script's process",
		"ResultUnknown: the script outlived its head":                                 "before you run it again",
		"AppFailed: ValueError: exceeded quota":                                       "mend the script",
		"AppFailed: Job entrypoint command failed with exit code 137, last":           "memory",
		"Unschedulable: 1 Insufficient cpu, 2 Insufficient amd.com/gpu":               "accelerators",
		"PreRunningDeadlineExceeded: the job was held up by: ErrImagePull: ":          "spelling",
	} {
		if got := Advice(cause); !strings.Contains(got, want) {
			t.Errorf("%s: %q", cause, got)
		}
	}
	if got := Explain(&meta.NoKindMatchError{}); !strings.Contains(got, "install Remora") {
		t.Errorf("missing CRDs: %q", got)
	}
}

func TestATunnelPassesOnWhyTheKubeletClosedIt(t *testing.T) {
	for verdict, want := range map[string]error{"": nil, "connection refused": errors.New("connection refused")} {
		data, remote := net.Pipe()
		_ = remote.Close()
		conn := newTunnelConn(data, data, strings.NewReader(verdict))
		if _, err := io.ReadAll(conn); fmt.Sprint(err) != fmt.Sprint(want) {
			t.Errorf("got %v, want %v", err, want)
		}
		_ = conn.Close()
	}
}
