package integration

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/test/harness"
)

func (s *Server) witnessName() string { return serverName + "-witness." + s.Release.Name }

// InstallWitness applies the chart's webhook, which tells the server who creates objects in the namespaces that it
// watches, and the policy on it. Call it before Start, and AwaitWitness after.
func (s *Server) InstallWitness() {
	env := s.Release
	env.T.Helper()
	rendered, err := harness.Template(env.T.Context(), "remora", env.Name,
		"--set=watchNamespace={"+s.watched+"}", "--show-only=templates/witness.yaml")
	env.Must(err)
	objects, err := harness.Decode(strings.NewReplacer(
		// The tests' operator is of another release.
		env.Name+":"+harness.ReleaseName+"'", harness.ReleaseNamespace+":"+harness.ReleaseName+"'",
		// The API server's metrics know a webhook by this name alone.
		"witness.remora.ray.io", env.Name+".remora.ray.io",
	).Replace(rendered))
	env.Must(err)
	for _, object := range objects {
		if webhooks, ok := object.Object["webhooks"].([]any); ok {
			// Kubernetes refuses endpoints on loopback, and a busy machine needs more time.
			webhook := webhooks[0].(map[string]any)
			path, _, _ := unstructured.NestedString(webhook, "clientConfig", "service", "path")
			webhook["clientConfig"] = map[string]any{"url": "https://" + s.Reads + path}
			webhook["timeoutSeconds"] = int64(20)
		}
		env.Must(plane.admin.Create(env.T.Context(), object))
		env.T.Cleanup(func() { env.Must(client.IgnoreNotFound(plane.admin.Delete(context.Background(), object))) })
	}
	s.AddFlags("--witness-webhook=" + s.witnessName())
}

// AwaitWitness waits until the API server has had an answer from the server's webhook, to a dry run.
func (s *Server) AwaitWitness() {
	env := s.env
	env.T.Helper()
	api, err := discovery.NewDiscoveryClientForConfig(AdminConfig())
	env.Must(err)
	probe, err := harness.Decode(fmt.Sprintf(
		"{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: witness-probe, namespace: %s}, spec: {}}", env.Name))
	env.Must(err)
	counter := regexp.MustCompile(
		`apiserver_admission_webhook_request_total\{code="200",name="` + s.Release.Name + `\.remora\.ray\.io".*`)
	answers := func() string {
		metrics, err := api.RESTClient().Get().AbsPath("/metrics").DoRaw(env.T.Context())
		env.Must(err)
		return string(counter.Find(metrics))
	}
	before := answers()
	env.Eventually("the webhook to answer the API server", func() error {
		err := plane.admin.Create(env.T.Context(), probe[0].DeepCopy(), client.DryRunAll)
		if err == nil && answers() == before {
			return errors.New("it has not")
		}
		return err
	})
}
