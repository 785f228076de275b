package integration

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// submitterPreamble is what a submitter prints before the job's log.
const submitterPreamble = "SUCC -- Job 'id' submitted successfully\n"

// logNode is a node whose kubelet only answers the API server's requests for pods' output.
type logNode struct {
	*Env
	output sync.Map
	// failNext has the pods for which the next request fails.
	failNext sync.Map
}

func (e *Env) startLogNode() *logNode {
	e.T.Helper()
	n := &logNode{Env: e}
	firstLine := time.Now().Add(time.Hour).UTC()
	routes := http.NewServeMux()
	routes.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		stored, _ := n.output.Load(r.PathValue("pod"))
		text, _ := stored.(string)
		if limit, err := strconv.Atoi(r.FormValue("limitBytes")); err == nil {
			text = text[:min(len(text), limit)]
		}
		var answer strings.Builder
		for i, line := range slices.Collect(strings.Lines(text)) {
			if r.FormValue("timestamps") == "true" {
				answer.WriteString(firstLine.Add(time.Duration(i)).Format(time.RFC3339Nano) + " ")
			}
			answer.WriteString(line)
		}
		if _, failing := n.failNext.LoadAndDelete(r.PathValue("pod")); failing {
			http.Error(w, "the kubelet is restarting", http.StatusInternalServerError)
			return
		}
		_, _ = io.WriteString(w, answer.String())
	})
	kubelet := httptest.NewTLSServer(routes)
	e.T.Cleanup(kubelet.Close)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: e.Name}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(kubelet.Listener.Addr().(*net.TCPAddr).Port)
	e.Must(plane.admin.Create(e.T.Context(), node))
	return n
}

// runSubmitter gives the Job train a running pod with this output.
func (n *logNode) runSubmitter(output string) *corev1.Pod {
	n.T.Helper()
	pod := podOf(harness.AwaitExists[batchv1.Job](n.Namespace, "train"))
	pod.Spec.NodeName = n.Name
	n.Must(n.Client.Create(n.T.Context(), pod))
	n.output.Store(pod.Name, output)
	return n.RunPod(pod.Name)
}

// endWhenStopped waits until the operator tells a pod to stop, and reports that it has.
func (n *logNode) endWhenStopped(name string) {
	n.T.Helper()
	harness.Await(n.Namespace, name, "be told to stop", func(pod *corev1.Pod) bool {
		return pod.Spec.ActiveDeadlineSeconds != nil
	})
	n.EndPod(name, 143, "Error")
}

// stageSubmitter makes a pod of the job train that has ended. With a cluster, it is kept for that one's attempt.
func (n *logNode) stageSubmitter(name, cluster string, exitCode int32, output string) {
	n.T.Helper()
	annotations := ""
	if cluster != "" {
		annotations = fmt.Sprintf(", annotations: {%s: %s}", rayv1.AnnotationLogOf, cluster)
	}
	n.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %s, labels: {batch.kubernetes.io/job-name: train}%s}
spec:
  nodeName: %s
  containers: [{name: submitter, image: small, env: [{name: RAY_JOB_SUBMISSION_ID, value: id}]}]
  volumes: [{name: remora-release, emptyDir: {}}]`, name, annotations, n.Name))
	n.output.Store(name, output)
	n.EndPod(name, exitCode, "Error")
}

// stageJob makes the job train with a status, as if an operator had written it.
func (e *Env) stageJob(mode rayv1.JobSubmissionMode, status string) {
	e.T.Helper()
	e.stage(jobManifest("submissionMode: "+string(mode)) + "\nstatus: {jobId: id, " + status + "}")
}

// grantReader gives the user "reader" one more right in the test's namespace.
func (e *Env) grantReader(verbs, group, resources string) {
	e.T.Helper()
	const user = "reader"
	name := user + "-" + strings.NewReplacer("/", "-", ", ", "-").Replace(resources)
	e.Apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: %[1]s}
rules: [{verbs: [%[3]s], apiGroups: [%[4]q], resources: [%[5]s]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}
subjects: [{kind: User, name: %[2]s}]`, name, user, verbs, group, resources))
	verb, _, _ := strings.Cut(verbs, ",")
	resource, _, _ := strings.Cut(resources, ",")
	resource, part, _ := strings.Cut(resource, "/")
	e.Eventually("the right to take effect", func() error {
		_, err := e.Kubectl("auth", "can-i", verb, resource, "--subresource="+part, "--as="+user)
		return err
	})
}
