package integration

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/test/harness"
)

func TestClientsVerifyTheServerAgainstItsPublishedCAAlsoAfterARestart(t *testing.T) {
	t.Parallel()
	env, release := NewEnv(t), NewEnv(t)
	server := env.InstallServer(env.NewFolderStore(), release)
	server.InstallWitness()
	server.Start()
	server.AwaitRecording()

	reader, err := harness.NewClient(env.newAccount("reader"))
	env.Must(err)
	var published corev1.ConfigMap
	env.Must(reader.Get(t.Context(), client.ObjectKey{Namespace: release.Name, Name: serverName + "-ca"}, &published))
	ca := []byte(published.Data["ca.crt"])
	err = reader.Get(t.Context(), client.ObjectKey{Namespace: release.Name, Name: serverName + "-tls"},
		&corev1.Secret{})
	if !apierrors.IsForbidden(err) {
		t.Errorf("a reader who asks for the CA's key gets %v", err)
	}
	verify := func() {
		t.Helper()
		for _, name := range []string{"", "localhost", serverName + "." + release.Name + ".svc"} {
			env.Must(certificateVerifies(t, server.API, name, ca))
			env.Must(certificateVerifies(t, server.Reads, name, ca))
		}
	}
	verify()
	server.AwaitWitness()
	certificateProbeWithoutTLS(server)

	// As an upgrade does that replaces objects, and brings new names.
	server.Kill()
	witness := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: server.witnessName()}}
	env.Must(plane.admin.Patch(t.Context(), witness, client.RawPatch(types.JSONPatchType,
		[]byte(`[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]`))))
	server.AddFlags("--url=https://ray.example.com", "--dashboard-domain=boards.example.net")
	server.Start()
	server.AwaitRecording()
	verify()
	env.Must(reader.Get(t.Context(), client.ObjectKeyFromObject(&published), &published))
	ca = []byte(published.Data["ca.crt"])
	for _, name := range []string{"ray.example.com", "a.boards.example.net"} {
		env.Must(certificateVerifies(t, server.API, name, ca))
	}
	env.Must(plane.admin.Get(t.Context(), client.ObjectKeyFromObject(witness), witness))
	if got := witness.Webhooks[0].ClientConfig.CABundle; !bytes.Equal(got, ca) {
		t.Errorf("the webhook's caBundle is %q", got)
	}
	if log := server.Log(); strings.Contains(log, "handshake") || strings.Contains(log, "the CA") {
		t.Errorf("the server logged:\n%s", log)
	}
}

func certificateVerifies(t *testing.T, address, name string, ca []byte) error {
	t.Helper()
	web, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: ca, ServerName: name}})
	if err != nil {
		return err
	}
	defer web.CloseIdleConnections()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+address+"/healthz", nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := web.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func certificateProbeWithoutTLS(server *Server) {
	env := server.env
	env.T.Helper()
	probe, err := (&net.Dialer{}).DialContext(env.T.Context(), "tcp", server.API)
	env.Must(err)
	env.Must(probe.Close())
	status, reply, err := send(env.T.Context(), http.MethodGet, "http://"+server.API+"/healthz", nil)
	env.Must(err)
	if status != http.StatusBadRequest || !strings.Contains(string(reply), "an HTTP request to an HTTPS server") {
		env.T.Errorf("plain HTTP gets %d %s", status, reply)
	}
}

func TestTheServersAccountCanChangeNothingOfAWebhookButItsCABundle(t *testing.T) {
	t.Parallel()
	env, release := NewEnv(t), NewEnv(t)
	server := env.InstallServer(env.NewFolderStore(), release)
	server.InstallWitness()
	config, err := plane.signIn(t.Context(), release.Name, serverName)
	env.Must(err)
	account, err := harness.NewClient(config)
	env.Must(err)
	named := func(name string) client.Object {
		return &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: name}}
	}
	patch := func(as client.Client, op, path, value string) error {
		text := fmt.Sprintf(`[{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "YQ=="},
			{"op": %q, "from": "/webhooks/0", "path": %q, "value": %s}]`, op, path, value)
		return as.Patch(t.Context(), named(server.witnessName()),
			client.RawPatch(types.JSONPatchType, []byte(text)), client.DryRunAll)
	}
	refused := func(err error) bool { return err != nil && strings.Contains(err.Error(), "nothing but caBundle") }
	env.Eventually("the policy to be in force", func() error {
		if err := patch(account, "add", "/webhooks/0/failurePolicy", `"Fail"`); !refused(err) {
			return errors.Join(errors.New("it is not"), err)
		}
		return nil
	})
	env.Must(patch(account, "add", "/webhooks/0/clientConfig/caBundle", `"Yg=="`))

	owner := `[{"apiVersion": "v1", "kind": "Namespace", "name": "gone", "uid": "1"}]`
	another := `{"name": "a.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
		"clientConfig": {"url": "https://127.0.0.1:1"}}`
	for _, change := range [][3]string{
		{"add", "/webhooks/0/clientConfig/url", `"https://127.0.0.1:1"`},
		{"add", "/webhooks/0/clientConfig", `{"service": {"namespace": "a", "name": "b"}}`},
		{"add", "/webhooks/0/rules/0/resources/-", `"secrets"`},
		{"add", "/webhooks/0/namespaceSelector", `{}`},
		{"add", "/webhooks/0/objectSelector", `{"matchLabels": {"a": "b"}}`},
		{"add", "/webhooks/0/timeoutSeconds", `30`},
		{"add", "/webhooks/0/name", `"a.example.com"`},
		{"remove", "/webhooks/0/matchConditions", `null`},
		{"add", "/webhooks/-", another},
		{"remove", "/webhooks", `null`},
		{"remove", "/metadata/labels", `null`},
		{"add", "/metadata/annotations", `{"cert-manager.io/inject-ca-from": "a/b"}`},
		{"add", "/metadata/finalizers", `["example.com/stay"]`},
		{"add", "/metadata/ownerReferences", owner},
	} {
		env.Must(patch(plane.admin, change[0], change[1], change[2]))
		if err := patch(account, change[0], change[1], change[2]); !refused(err) && !apierrors.IsForbidden(err) {
			t.Errorf("%v gives %v", change, err)
		}
	}
	for what, err := range map[string]error{
		"delete it":  account.Delete(t.Context(), named(server.witnessName()), client.DryRunAll),
		"create one": account.Create(t.Context(), named("another"), client.DryRunAll),
		"patch another": account.Patch(t.Context(), named("another"),
			client.RawPatch(types.MergePatchType, []byte("{}"))),
	} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("to %s gives %v", what, err)
		}
	}
}
