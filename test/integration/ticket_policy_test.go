package integration

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/api/remora/v1alpha1"
	model "github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/test/harness"
)

// ticketHolder is a user of a release's server.
type ticketHolder struct {
	env    *Env
	config *rest.Config
	kube   client.Client
}

func (e *Env) ticketHolder(config *rest.Config) ticketHolder {
	e.T.Helper()
	kube, err := harness.NewClient(config)
	e.Must(err)
	return ticketHolder{e, config, kube}
}

func (e *Env) impersonatedHolder(user rest.ImpersonationConfig) ticketHolder {
	config := AdminConfig()
	config.Impersonate = user
	return e.ticketHolder(config)
}

// accountHolder signs in with a real token, so that it has a UID and extras.
func (e *Env) accountHolder(name string) ticketHolder {
	e.T.Helper()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: e.Name, Name: name}}
	request := &authenticationv1.TokenRequest{}
	e.Must(plane.admin.Create(e.T.Context(), account))
	e.Must(plane.admin.SubResource("token").Create(e.T.Context(), account, request))
	config := rest.AnonymousClientConfig(AdminConfig())
	config.BearerToken = request.Status.Token
	return e.ticketHolder(config)
}

func (h ticketHolder) ownTicket() *v1alpha1.Ticket {
	h.env.T.Helper()
	review := &authenticationv1.SelfSubjectReview{}
	h.env.Must(h.kube.Create(h.env.T.Context(), review))
	return &v1alpha1.Ticket{
		ObjectMeta: metav1.ObjectMeta{Namespace: h.env.Name, Name: v1alpha1.TicketName(rand.Text())},
		User:       review.Status.UserInfo,
	}
}

// withTicketPolicy gives a namespace the roles and the policy of a release there, and returns its server.
func withTicketPolicy(t *testing.T) (*Env, ticketHolder) {
	t.Helper()
	env := NewEnv(t)
	rendered, err := harness.Template(t.Context(), "remora", env.Name,
		"--set=singleNamespaceInstall=true,server.enabled=true",
		"--show-only=templates/server-rbac.yaml", "--show-only=templates/ticket-policy.yaml")
	env.Must(err)
	objects, err := harness.Decode(rendered)
	env.Must(err)
	for _, object := range objects {
		env.Must(plane.admin.Create(t.Context(), object))
		t.Cleanup(func() { env.Must(plane.admin.Delete(context.Background(), object)) })
	}
	server := env.accountHolder("remora-server")
	env.Eventually("the policy to refuse the server's trial", func() error {
		forged := server.ownTicket()
		forged.User.Username = "another"
		if err := server.kube.Create(t.Context(), forged, client.DryRunAll); !apierrors.IsInvalid(err) {
			return fmt.Errorf("the answer is %w", err)
		}
		return nil
	})
	return env, server
}

var wellDescribedUser = rest.ImpersonationConfig{
	UserName: "ada", UID: "7", Groups: []string{"research", "staff"},
	Extra: map[string][]string{"scopes": {"read", "write"}, "example.com/project": {"a"}},
}

func TestATicketThatNamesItsCreatorIsAcceptedAndTheServerCanRedeemIt(t *testing.T) {
	t.Parallel()
	env, server := withTicketPolicy(t)
	for who, holder := range map[string]ticketHolder{
		"a service account":            env.accountHolder("notebook"),
		"a user with groups and extra": env.impersonatedHolder(wellDescribedUser),
		"a user with only a name":      env.impersonatedHolder(rest.ImpersonationConfig{UserName: "bo"}),
	} {
		ticket := holder.ownTicket()
		if err := holder.kube.Create(t.Context(), ticket); err != nil {
			t.Fatalf("%s: %v", who, err)
		}
		env.Must(server.kube.Get(t.Context(), client.ObjectKeyFromObject(ticket), ticket))
		env.Must(server.kube.Delete(t.Context(), ticket))
	}

	// Go's types would leave the empty fields out.
	explicit, err := harness.Decode(fmt.Sprintf(`
apiVersion: remora.ray.io/v1alpha1
kind: Ticket
metadata: {namespace: %s, name: %s, labels: {}}
user: {username: bo, uid: "", groups: ["system:authenticated"], extra: {}}`, env.Name, v1alpha1.TicketName("bo")))
	env.Must(err)
	env.Must(env.impersonatedHolder(rest.ImpersonationConfig{UserName: "bo"}).kube.Create(t.Context(), explicit[0]))
}

func TestATicketThatSaysAnythingElseIsRefused(t *testing.T) {
	t.Parallel()
	env, _ := withTicketPolicy(t)
	type ticket = v1alpha1.Ticket
	described, bare := env.impersonatedHolder(wellDescribedUser),
		env.impersonatedHolder(rest.ImpersonationConfig{UserName: "bo"})
	extra := map[string]authenticationv1.ExtraValue{"scopes": {"all"}}
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: "a", UID: "1"}
	for i, c := range []struct {
		holder ticketHolder
		field  string
		change func(*ticket)
	}{
		{described, "user.username", func(t *ticket) { t.User.Username = "another" }},
		{described, "user.username", func(t *ticket) { t.User.Username = "" }},
		{described, "user.uid", func(t *ticket) { t.User.UID = "" }},
		{bare, "user.uid", func(t *ticket) { t.User.UID = "7" }},
		{described, "user.groups", func(t *ticket) { t.User.Groups = append(t.User.Groups, "system:masters") }},
		{described, "user.groups", func(t *ticket) { t.User.Groups = nil }},
		{described, "user.extra", func(t *ticket) { t.User.Extra = nil }},
		{described, "user.extra", func(t *ticket) { delete(t.User.Extra, "scopes") }},
		{described, "user.extra", func(t *ticket) { t.User.Extra["scopes"] = extra["scopes"] }},
		{bare, "user.extra", func(t *ticket) { t.User.Extra = extra }},
		{bare, "metadata.name", func(t *ticket) { t.Name += "0" }},
		{bare, "metadata.name", func(t *ticket) { t.Name = "g" + t.Name[1:] }},
		{bare, "metadata.labels", func(t *ticket) { t.Labels = map[string]string{"a": "b"} }},
		{bare, "metadata.annotations", func(t *ticket) { t.Annotations = map[string]string{"a": "b"} }},
		{bare, "metadata.finalizers", func(t *ticket) { t.Finalizers = []string{"example.com/hold"} }},
		{bare, "metadata.ownerReferences", func(t *ticket) { t.OwnerReferences = []metav1.OwnerReference{owner} }},
	} {
		changed := c.holder.ownTicket()
		c.change(changed)
		err := c.holder.kube.Create(t.Context(), changed)
		if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), c.field+" must be") {
			t.Errorf("case %d: want a 422 that names %s, got %v", i, c.field, err)
		}
	}
}

func TestAReaderMayOnlyCreateTicketsAndCallTheReadPort(t *testing.T) {
	t.Parallel()
	env, _ := withTicketPolicy(t)
	reader, ctx := env.impersonatedHolder(wellDescribedUser), t.Context()
	ticket, elsewhere := reader.ownTicket(), reader.ownTicket()
	elsewhere.Namespace = metav1.NamespaceDefault
	env.Must(reader.kube.Create(ctx, ticket))
	clientset, err := kubernetes.NewForConfig(reader.config)
	env.Must(err)
	proxy := func(verb, service string) error {
		return clientset.CoreV1().RESTClient().Verb(verb).Namespace(env.Name).
			Resource("services").Name(service).SubResource("proxy").Do(ctx).Error()
	}

	// There is no such Service, which only a request that is allowed finds out.
	readPort := fmt.Sprint("https:remora-server:", model.ReadPort)
	if err := proxy("POST", readPort); !apierrors.IsNotFound(err) {
		t.Errorf("calling the read port: %v", err)
	}
	for what, err := range map[string]error{
		"get a ticket":              reader.kube.Get(ctx, client.ObjectKeyFromObject(ticket), &v1alpha1.Ticket{}),
		"list tickets":              reader.kube.List(ctx, &v1alpha1.TicketList{}, client.InNamespace(env.Name)),
		"update a ticket":           reader.kube.Update(ctx, ticket),
		"delete a ticket":           reader.kube.Delete(ctx, ticket),
		"create a ticket elsewhere": reader.kube.Create(ctx, elsewhere),
		"GET the read port":         proxy("GET", readPort),
		"call the intake":           proxy("POST", fmt.Sprint("http:remora-server:", model.IntakePort)),
		"call the metrics":          proxy("POST", "https:remora-server:8080"),
		"call the first port":       proxy("POST", "remora-server"),
		"call another Service":      proxy("POST", fmt.Sprint("https:remora:", model.ReadPort)),
	} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("%s: want Forbidden, got %v", what, err)
		}
	}
}

func TestAServerThatWatchesOneNamespaceMayReviewRightsAndSeeThatNamespaceAlone(t *testing.T) {
	t.Parallel()
	env, server := withTicketPolicy(t)
	env.Must(server.kube.Create(t.Context(), &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "ada", ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: "pods"},
		},
	}))
	env.Must(server.kube.Get(t.Context(), client.ObjectKey{Name: env.Name}, &corev1.Namespace{}))
	env.Must(server.kube.List(t.Context(), &corev1.PodList{}, client.InNamespace(env.Name)))
	if err := server.kube.List(t.Context(), &corev1.PodList{}); !apierrors.IsForbidden(err) {
		t.Errorf("listing every pod: want Forbidden, got %v", err)
	}
}
