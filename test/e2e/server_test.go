//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

const (
	serverURL    = "https://remora-server." + harness.ReleaseNamespace + ".svc.cluster.local:8888"
	serverSecret = "value-of-a-secret"
)

// laptop has Ray's client, a folder, the server's CA and Kubernetes tokens. It lacks the cluster's token.
const laptop = `
apiVersion: v1
kind: Secret
metadata: {name: laptop}
stringData:
  ca.crt: %q
  edit: %q
  view: %q
  main.py: |
    import os, ray, time
    print("the folder's square is", ray.get(ray.remote(num_cpus=0)(lambda: 7 * 7).remote()), flush=True)
    time.sleep(2)
    print("the word is", os.environ["WORD"])
---
apiVersion: v1
kind: Pod
metadata: {name: laptop, labels: {app: laptop}}
spec:
  terminationGracePeriodSeconds: 0
  volumes: [{name: files, secret: {secretName: laptop}}]
  containers:
    - name: laptop
      image: rayproject/ray:2.54.0
      command: [sh, -c, "mkdir /tmp/folder && cp /laptop/main.py /tmp/folder && exec sleep 3600"]
      volumeMounts: [{name: files, mountPath: /laptop}]
`

const clientScript = `
import os, time
from ray.job_submission import JobSubmissionClient
token = open("/laptop/edit").read()
client = JobSubmissionClient(%q, headers={"Authorization": "Bearer " + token}, verify="/laptop/ca.crt")
def wait(status):
    while client.get_job_status("long") != status:
        time.sleep(0.2)
client.submit_job(entrypoint="sleep 3600", submission_id="long")
wait("RUNNING")
print("listed", sorted((job.submission_id, job.status.value) for job in client.list_jobs()))
print("stopped", client.stop_job("long"))
wait("STOPPED")
print("deleted", client.delete_job("long"))
`

// portal reaches the chart's server as an editor and a viewer, and verifies its certificate.
type portal struct {
	*Env
	ca     string
	tokens map[string]string
}

func newPortal(t *testing.T) portal {
	p := portalOf(NewEnv(t))
	p.Apply(fmt.Sprintf(laptop, p.ca, p.tokens["edit"], p.tokens["view"]))
	return p
}

func portalOf(env *Env) portal {
	p := portal{Env: env, tokens: map[string]string{}}
	p.Eventually("the server to publish its CA", func() error {
		var published corev1.ConfigMap
		key := client.ObjectKey{Namespace: harness.ReleaseNamespace, Name: "remora-server-ca"}
		err := dev.admin.Get(p.T.Context(), key, &published)
		if p.ca = published.Data["ca.crt"]; err == nil && p.ca == "" {
			return fmt.Errorf("it has %v", published.Data)
		}
		return err
	})
	// The webhook is called by the Service's address, which kube-proxy routes a moment after the pod is ready.
	p.Eventually("the server's Service to lead to it", func() error {
		connection, err := Dial(p.T.Context(), "tcp", strings.TrimPrefix(serverURL, "https://"))
		if err != nil {
			return err
		}
		return connection.Close()
	})
	for _, role := range []string{"edit", "view"} {
		p.tokens[role] = p.tokenWithRole(role)
	}
	return p
}

func (p portal) tokenWithRole(role string) string {
	p.T.Helper()
	p.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: %[1]s}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s},
  roleRef: {kind: ClusterRole, name: %[1]s}, subjects: [{kind: ServiceAccount, name: %[1]s}]}`, role))
	token, err := p.Kubectl("create", "token", role)
	p.Must(err)
	return strings.TrimSpace(token)
}

func (p portal) config(role string) *rest.Config {
	return &rest.Config{
		Host: serverURL, BearerToken: p.tokens[role], Dial: Dial,
		TLSClientConfig: rest.TLSClientConfig{CAData: []byte(p.ca)},
	}
}

func (p portal) clusters(role string) dynamic.ResourceInterface {
	kube, err := dynamic.NewForConfig(p.config(role))
	p.Must(err)
	return kube.Resource(rayv1.GroupVersion.WithResource("rayclusters")).Namespace(p.Name)
}

func (p portal) address() string { return serverURL + "/ray/" + p.Name + "/token-auth" }

// rayJob runs a command of `ray job` on the laptop, and requires its exit status and some texts in its output.
func (p portal) rayJob(role, command string, status int, texts ...string) string {
	p.T.Helper()
	return p.rayJobWith(`RAY_JOB_HEADERS="{\"Authorization\": \"Bearer $(cat /laptop/`+role+`)\"}"`,
		command, status, texts...)
}

func (p portal) rayJobWith(variables, command string, status int, texts ...string) string {
	p.T.Helper()
	verb, arguments, _ := strings.Cut(command, " ")
	out, err := p.Exec("laptop", "sh", "-c", fmt.Sprintf(
		"%s timeout 230 ray job %s --address %s --verify /laptop/ca.crt %s 2>&1; echo exit status $?",
		variables, verb, p.address(), arguments))
	p.Must(err)
	for _, text := range append(texts, fmt.Sprintf("exit status %d\n", status)) {
		if !strings.Contains(out, text) {
			p.T.Fatalf("ray job %s lacks %q:\n%s", command, text, out)
		}
	}
	return out
}

// throughService calls the dashboard by the route of KubeRay's API server.
func (p portal) throughService(path, rayToken string) (reply string) {
	p.T.Helper()
	web, err := rest.HTTPClientFor(p.config("edit"))
	p.Must(err)
	request, err := http.NewRequestWithContext(p.T.Context(), http.MethodGet,
		serverURL+"/api/v1/namespaces/"+p.Name+"/services/token-auth-head-svc:dashboard/proxy"+path, nil)
	p.Must(err)
	if rayToken != "" {
		request.Header.Set("X-Ray-Authorization", "Bearer "+rayToken)
	}
	response, err := web.Do(request)
	p.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	p.Must(err)
	return fmt.Sprintf("%d %s %s", response.StatusCode, response.Header.Get("Content-Type"), body)
}

func (p portal) awaitChange(changes watch.Interface, what string, done func(watch.Event) bool) {
	p.T.Helper()
	for change := range changes.ResultChan() {
		if done(change) {
			return
		}
	}
	p.T.Fatalf("the watch ended without showing the cluster %s", what)
}

func TestEachRayTakesJobsFromItsOwnClientsThroughTheServer(t *testing.T) {
	p := newPortal(t)
	p.AwaitReadyPods("app=laptop", 1)
	p.rayJob("edit", "list", 1, "there is no RayCluster token-auth")

	changes, err := p.clusters("view").Watch(t.Context(), metav1.ListOptions{TimeoutSeconds: new(int64(900))})
	p.Must(err)
	defer changes.Stop()
	p.createCluster()
	p.awaitChange(changes, "ready", func(change watch.Event) bool {
		state, _, _ := unstructured.NestedString(change.Object.(*unstructured.Unstructured).Object, "status", "state")
		return state == "ready"
	})
	if list, err := p.clusters("view").List(t.Context(), metav1.ListOptions{}); err != nil || len(list.Items) != 1 {
		t.Fatalf("listed %v: %v", list, err)
	}

	p.submitFolder("first")
	p.readAsViewer()
	out := runPython(p.Env, "laptop", fmt.Sprintf(clientScript, p.address()))
	if want := "listed [('first', 'SUCCEEDED'), ('long', 'RUNNING')]\nstopped True\ndeleted True"; out != want {
		t.Errorf("JobSubmissionClient printed %q, want %q", out, want)
	}
	p.callService()
	p.rayJob("edit", "stop first", 0)
	p.rayJob("edit", "delete first", 0, "deleted successfully")

	p.Must(p.clusters("edit").Delete(t.Context(), "token-auth", metav1.DeleteOptions{}))
	p.awaitChange(changes, "deleted", func(change watch.Event) bool { return change.Type == watch.Deleted })
}

func (p portal) createCluster() {
	p.T.Helper()
	manifest, err := os.ReadFile(harness.Path("examples/cluster-token-auth.yaml"))
	p.Must(err)
	objects, err := harness.Decode(forTestedRay(string(manifest)))
	p.Must(err)
	_, err = p.clusters("view").Create(p.T.Context(), objects[0], metav1.CreateOptions{})
	if !apierrors.IsForbidden(err) {
		p.T.Fatalf("a viewer's create got %v", err)
	}
	_, err = p.clusters("edit").Create(p.T.Context(), objects[0], metav1.CreateOptions{})
	p.Must(err)
}

func (p portal) submitFolder(id string) {
	p.T.Helper()
	p.Eventually("the dashboard to answer", func() error {
		if reply := p.throughService("/api/jobs/", ""); !strings.HasPrefix(reply, "200 application/json [") {
			return fmt.Errorf("it is %s", reply)
		}
		return nil
	})
	p.rayJob("edit", "submit --submission-id "+id+" --working-dir /tmp/folder "+
		`--runtime-env-json '{"env_vars": {"WORD": "`+serverSecret+`"}}' -- python main.py`,
		0, "Uploading package", "the folder's square is 49", "the word is "+serverSecret, "'"+id+"' succeeded")
}

func (p portal) readAsViewer() {
	p.T.Helper()
	p.rayJob("view", "submit --working-dir /tmp/folder -- python main.py", 1, "you may not create rayjobs.ray.io")
	p.rayJob("view", "logs --follow first", 0, "the folder's square is 49", "the word is ***", "'first' succeeded")
	if out := p.rayJob("view", "list", 0, "'WORD': '***'"); strings.Contains(out, serverSecret) {
		p.T.Errorf("a viewer is shown a variable's value:\n%s", out)
	}
	if rayHasTokens {
		p.rayJobWith("RAY_AUTH_MODE=token RAY_AUTH_TOKEN=$(cat /laptop/view)", "logs --follow first", 0, "square is 49")
	}
	p.rayJob("view", "status first", 0, "'first' succeeded")
}

// callService needs Ray's token beyond the Jobs API.
func (p portal) callService() {
	p.T.Helper()
	replies := map[[2]string]string{{"/api/jobs/first"}: "200 application/json {", {"/"}: "200 text/plain"}
	if rayHasTokens {
		replies[[2]string{"/api/cluster_status"}] = "401 text/plain"
		replies[[2]string{"/api/cluster_status", p.Token("token-auth")}] = "200 application/json {"
	}
	for request, want := range replies {
		if got := p.throughService(request[0], request[1]); !strings.HasPrefix(got, want) {
			p.T.Errorf("%s: got %.300s, want %s", request[0], got, want)
		}
	}
}

func TestTheServerPassesJobsThroughTheKubernetesProxy(t *testing.T) {
	p := newPortal(t)
	p.Operator.SetValues("useKubernetesProxy=true")
	p.ApplyFile("examples/cluster-token-auth.yaml")
	awaitReadyCluster(p.Env, "token-auth")
	p.AwaitReadyPods("app=laptop", 1)
	p.submitFolder("first")
	p.rayJob("edit", "delete first", 0, "deleted successfully")
}
