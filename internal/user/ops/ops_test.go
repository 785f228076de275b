package ops

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/remora-ray/remora/internal/user/view"
)

// object reads an object named x from the inside of a YAML mapping.
func object(t *testing.T, kind view.Kind, fields string) client.Object {
	t.Helper()
	object := kind.New()
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), object); err != nil {
		t.Fatal(err)
	}
	object.SetName("x")
	return object
}

func TestAnActionThatWouldDoHarmOrNothingIsRefused(t *testing.T) {
	for _, c := range []struct {
		action       Action
		kind         view.Kind
		fields, want string
	}{
		{Suspend, view.Cluster, "", ""},
		{
			Suspend, view.Cluster, "metadata: {ownerReferences: [{kind: RayJob, name: j, controller: true}]}",
			"belongs to rayjob/j",
		},
		{Suspend, view.Job, "spec: {shutdownAfterJobFinishes: true}", ""},
		{Suspend, view.Job, "", "needs spec.shutdownAfterJobFinishes"},
		{
			Suspend, view.Job, "spec: {submissionMode: InteractiveMode, jobId: a, shutdownAfterJobFinishes: true}",
			"could not start again",
		},
		{
			Resume, view.Job, "metadata: {labels: {kueue.x-k8s.io/queue-name: q}}, spec: {suspend: true}",
			"Kueue decides",
		},
		{Stop, view.Job, "status: {jobDeploymentStatus: Running}", ""},
		{Stop, view.Job, "status: {jobDeploymentStatus: Initializing}", ""},
		{Stop, view.Job, "status: {jobDeploymentStatus: Running, jobStatus: FAILED}", "has ended"},
		{Stop, view.Job, "spec: {backoffLimit: 1}, status: {jobDeploymentStatus: Running, jobStatus: FAILED}", ""},
		{Stop, view.Job, "status: {jobDeploymentStatus: Retrying, jobStatus: FAILED}", ""},
		{Suspend, view.Job, "spec: {clusterSelector: {remora.ray.io/pool: gpu}}", ""},
		{
			Stop, view.Job,
			"status: {jobDeploymentStatus: Failed, jobStatus: RUNNING, reason: JobStatusCheckTimeoutExceeded}", "",
		},
		{Stop, view.Job, "status: {jobDeploymentStatus: Complete}", "has ended"},
		{RunAgain, view.Job, "status: {jobDeploymentStatus: Running}", "has not ended"},
		{
			RunAgain, view.Job, "spec: {submissionMode: InteractiveMode}, status: {jobDeploymentStatus: Failed}",
			"submit it again",
		},
		{Scale, view.Cluster, "", "no worker group"},
		{Scale, view.Service, "", "not of a kind"},
		{ResumeUpgrade, view.Service, "", "no paused upgrade"},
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
		"spec: {headGroupSpec: {template: {spec: {containers: [{env: [{name: RAY_AUTH_TOKEN, valueFrom: " +
			"{secretKeyRef: {name: older}}}]}]}}}}": "older",
	} {
		var got string
		for _, right := range OpenDashboard.Rights(object(t, view.Cluster, fields)) {
			if right.Resource == "secrets" {
				got = right.Name
			}
		}
		if got != want {
			t.Errorf("{%s} needs the Secret %q, want %q", fields, got, want)
		}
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
