package harness

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
)

// NewClient returns an uncached client that knows Kubernetes' kinds and ours, and that treats an
// unknown field as an error.
func NewClient(config *rest.Config) (client.Client, error) {
	scheme := runtime.NewScheme()
	err := errors.Join(clientgoscheme.AddToScheme(scheme), rayv1.AddToScheme(scheme), gatewayv1.Install(scheme),
		v1alpha1.AddToScheme(scheme))
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	options := client.Options{Scheme: scheme, FieldOwner: "test", FieldValidation: metav1.FieldValidationStrict}
	return client.New(config, options)
}

// Namespace is one test's own namespace. Methods that return no error fail the test instead, so
// they belong on the test's goroutine.
type Namespace struct {
	T    testing.TB
	Name string
	// Client has an administrator's rights, and puts this namespace into every request.
	Client client.Client
	// Timeout is how long Eventually waits, and Interval how often it looks.
	Timeout, Interval time.Duration
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// NewNamespace creates a namespace that is named after the test.
func NewNamespace(t testing.TB, admin client.Client, timeout, interval time.Duration) *Namespace {
	t.Helper()
	name := notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: fmt.Sprintf("t-%.16s-", name)}}
	if err := admin.Create(t.Context(), namespace); err != nil {
		t.Fatalf("creating a namespace: %v", err)
	}
	return &Namespace{
		T: t, Name: namespace.Name, Client: client.NewNamespacedClient(admin, namespace.Name),
		Timeout: timeout, Interval: interval,
	}
}

// For returns the same namespace for use in a subtest.
func (n *Namespace) For(t testing.TB) *Namespace {
	other := *n
	other.T = t
	return &other
}

// Within returns the same namespace with another timeout.
func (n *Namespace) Within(timeout time.Duration) *Namespace {
	other := *n
	other.Timeout = timeout
	return &other
}

// Must fails the test on an error.
func (n *Namespace) Must(err error) {
	n.T.Helper()
	if err != nil {
		n.T.Fatal(err)
	}
}

// Apply creates or updates the objects in YAML documents, by server-side apply.
func (n *Namespace) Apply(manifests string) {
	n.T.Helper()
	n.Must(n.TryApply(manifests))
}

// ApplyFile applies a file, given by its path in the checkout.
func (n *Namespace) ApplyFile(path string) {
	n.T.Helper()
	manifests, err := os.ReadFile(Path(path))
	n.Must(err)
	n.Apply(string(manifests))
}

// TryApply is Apply for manifests that may be refused.
func (n *Namespace) TryApply(manifests string, options ...client.ApplyOption) error {
	objects, err := Decode(manifests)
	if err != nil {
		return err
	}
	options = append([]client.ApplyOption{client.ForceOwnership}, options...)
	for _, object := range objects {
		if namespaced, _ := n.Client.IsObjectNamespaced(object); namespaced {
			object.SetNamespace(n.Name)
		}
		err := n.Client.Apply(n.T.Context(), client.ApplyConfigurationFromUnstructured(object), options...)
		if err != nil {
			return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

// Delete deletes an object without waiting for it to go.
func (n *Namespace) Delete(object client.Object, options ...client.DeleteOption) {
	n.T.Helper()
	n.Must(n.Client.Delete(n.T.Context(), object, options...))
}

// Pods lists the pods that match a label selector, such as "ray.io/node-type=head".
func (n *Namespace) Pods(selector string) []corev1.Pod {
	n.T.Helper()
	var pods corev1.PodList
	n.Must(n.Client.List(n.T.Context(), &pods, &client.ListOptions{Raw: &metav1.ListOptions{LabelSelector: selector}}))
	return pods.Items
}

// Events lists the events about the objects of that name.
func (n *Namespace) Events(name string) []corev1.Event {
	n.T.Helper()
	var events corev1.EventList
	n.Must(n.Client.List(n.T.Context(), &events, client.MatchingFields{"involvedObject.name": name}))
	return events.Items
}
