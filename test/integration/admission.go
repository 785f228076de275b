package integration

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/remora-ray/remora/test/harness"
)

// ProxyContainer names the container that InjectProxy adds.
const ProxyContainer = "mesh-proxy"

// InjectProxy puts a container first in a pod, as a service mesh does. Pass it to MutateCreates.
func InjectProxy(pod *corev1.Pod) {
	pod.Spec.Containers = slices.Insert(pod.Spec.Containers, 0, corev1.Container{Name: ProxyContainer, Image: "proxy"})
}

// MutateCreates has a webhook change each object of one kind that is created in the test's
// namespace, until stop is called. mutate runs concurrently, off the test's goroutine.
func MutateCreates[T any, P harness.Object[T]](e *Env, mutate func(*T)) (stop func()) {
	e.T.Helper()
	return startMutator[T, P](e, mutate, admissionregistrationv1.Create)
}

// MutateWrites is MutateCreates for updates and patches too, but not for those of a status.
func MutateWrites[T any, P harness.Object[T]](e *Env, mutate func(*T)) (stop func()) {
	e.T.Helper()
	return startMutator[T, P](e, mutate, admissionregistrationv1.Create, admissionregistrationv1.Update)
}

func startMutator[T any, P harness.Object[T]](
	e *Env, mutate func(*T), operations ...admissionregistrationv1.OperationType,
) (stop func()) {
	e.T.Helper()
	kind, err := e.Client.GroupVersionKindFor(P(new(T)))
	e.Must(err)
	mapping, err := e.Client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	e.Must(err)
	rule := admissionregistrationv1.RuleWithOperations{Operations: operations, Rule: admissionregistrationv1.Rule{
		APIGroups: []string{kind.Group}, APIVersions: []string{kind.Version},
		Resources: []string{mapping.Resource.Resource},
	}}
	var stopped atomic.Bool
	e.serveWebhook(rule, func(request admission.Request) admission.Response {
		if stopped.Load() {
			return admission.Allowed("")
		}
		object := new(T)
		if err := json.Unmarshal(request.Object.Raw, object); err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		mutate(object)
		mutated, err := json.Marshal(object)
		if err != nil {
			return admission.Errored(http.StatusInternalServerError, err)
		}
		return admission.PatchResponseFromRaw(request.Object.Raw, mutated)
	})
	return func() { stopped.Store(true) }
}

// probeRule lets a dry run of a kind that nothing else uses show that a webhook is in force.
var probeRule = admissionregistrationv1.RuleWithOperations{
	Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create},
	Rule: admissionregistrationv1.Rule{
		APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"podtemplates"},
	},
}

// serveWebhook serves a mutating webhook on loopback, and returns once the API server calls it.
func (e *Env) serveWebhook(
	rule admissionregistrationv1.RuleWithOperations, handle func(admission.Request) admission.Response,
) {
	e.T.Helper()
	var inForce atomic.Bool
	server := httptest.NewUnstartedServer(&admission.Webhook{
		Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
			if request.Resource.Resource == probeRule.Resources[0] {
				inForce.Store(true)
				return admission.Allowed("")
			}
			return handle(request)
		}),
	})
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	e.T.Cleanup(server.Close)

	configuration := &admissionregistrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{GenerateName: e.Name + "-"},
		Webhooks: []admissionregistrationv1.MutatingWebhook{{
			Name: "neighbour.example.com",
			ClientConfig: admissionregistrationv1.WebhookClientConfig{
				URL:      &server.URL,
				CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []admissionregistrationv1.RuleWithOperations{rule, probeRule},
			NamespaceSelector: &metav1.LabelSelector{
				MatchLabels: map[string]string{corev1.LabelMetadataName: e.Name},
			},
			SideEffects:             new(admissionregistrationv1.SideEffectClassNone),
			TimeoutSeconds:          new(int32(30)),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}
	e.Must(plane.admin.Create(e.T.Context(), configuration))
	e.T.Cleanup(func() { e.Must(plane.admin.Delete(context.Background(), configuration)) })

	e.Eventually("the webhook to be called", func() error {
		probe := &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}
		probe.Template.Spec.Containers = []corev1.Container{{Name: "probe", Image: "probe"}}
		if err := e.Client.Create(e.T.Context(), probe, client.DryRunAll); err != nil || inForce.Load() {
			return err
		}
		return errors.New("it was not")
	})
}
