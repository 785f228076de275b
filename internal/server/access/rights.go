package access

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/server/store"
)

// decisionLifetime is how long a right that was withdrawn still holds, at most.
const decisionLifetime = 10 * time.Second

// Right is a verb on a resource. An empty name stands for every object.
type Right struct{ Verb, Group, Resource, Subresource, Name string }

// ReadMetrics is a right on a non-resource URL, which is in no namespace.
var ReadMetrics = Right{Verb: "get", Resource: "/metrics"}

func (r Right) isOnURL() bool { return strings.HasPrefix(r.Resource, "/") }

// The rights that reading a cluster's logs and events takes while it lives.
var (
	ReadLogs   = Right{Verb: "get", Resource: "pods", Subresource: "log"}
	ListPods   = Right{Verb: "list", Resource: "pods"}
	ListEvents = Right{Verb: "list", Resource: "events"}
)

// OnKind returns a right on one of Ray's kinds.
func OnKind(verb, kind, name string) Right {
	return Right{Verb: verb, Group: rayv1.GroupVersion.Group, Resource: strings.ToLower(kind) + "s", Name: name}
}

func (r Right) String() string {
	if r.isOnURL() {
		return r.Verb + " the non-resource URL " + r.Resource
	}
	return strings.TrimSuffix(r.Verb+" "+strings.TrimSuffix(r.Resource+"."+r.Group, ".")+"/"+r.Subresource, "/")
}

// Rights asks the API server's authorizers.
type Rights struct {
	kube      client.Client
	decisions *cache.LRUExpireCache
	surveys   *surveys
}

// NewRights returns one that remembers each answer for a few seconds.
func NewRights(kube client.Client) *Rights {
	return &Rights{kube, cache.NewLRUExpireCache(maxSessions), newSurveys()}
}

// Scope is a caller in a namespace as it is now, or in all of them.
type Scope struct {
	rights    *Rights
	caller    *Caller
	namespace string
	// current is the namespace's UID, if it exists and was looked at.
	current types.UID
}

// In returns a caller's scope in a namespace, which has had these tenants.
func (r *Rights) In(ctx context.Context, caller *Caller, namespace string, tenants []store.Tenant) (*Scope, error) {
	if namespace == "" || len(tenants) == 0 {
		return &Scope{rights: r, caller: caller, namespace: namespace}, nil
	}
	return r.InCurrent(ctx, caller, namespace)
}

// InCurrent returns a caller's scope in a namespace, and finds out which life of it that is.
func (r *Rights) InCurrent(ctx context.Context, caller *Caller, namespace string) (*Scope, error) {
	var live corev1.Namespace
	if err := r.kube.Get(ctx, client.ObjectKey{Name: namespace}, &live); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("read the namespace: %v", err) //nolint:errorlint // Its status is not the caller's.
	}
	return &Scope{rights: r, caller: caller, namespace: namespace, current: live.UID}, nil
}

// Tenant has no UID if the namespace does not exist, or was not looked at.
func (s *Scope) Tenant() store.Tenant { return store.Tenant{Namespace: s.namespace, UID: s.current} }

// May reports whether the caller has a right in the scope.
func (s *Scope) May(ctx context.Context, right Right) (bool, error) {
	return s.ask(ctx, s.namespace, right)
}

// MayRead reports whether the caller has a right on a tenant's history. Rights in a namespace say nothing of
// an earlier one of its name, so that takes the right in all namespaces.
func (s *Scope) MayRead(ctx context.Context, tenant store.Tenant, right Right) (bool, error) {
	if tenant == s.Tenant() {
		return s.ask(ctx, s.namespace, right)
	}
	return s.ask(ctx, "", right)
}

func (s *Scope) ask(ctx context.Context, namespace string, right Right) (bool, error) {
	if s.caller.server {
		return true, nil
	}
	// Names from a request may be long, and would keep the whole request line in memory.
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %#v", s.caller.ID, namespace, s.current, right))
	if allowed, found := s.rights.decisions.Get(key); found {
		return allowed.(bool), nil
	}
	allowed, err := s.rights.review(ctx, s.caller, namespace, right)
	if err == nil {
		s.rights.decisions.Add(key, allowed, decisionLifetime)
	}
	return allowed, err
}

// review asks in the caller's own name if it can. That leaves the server's requests to others, and lets the
// API server share out its time among users.
func (r *Rights) review(ctx context.Context, caller *Caller, namespace string, right Right) (bool, error) {
	own := &authorizationv1.SelfSubjectAccessReview{}
	if right.isOnURL() {
		own.Spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: right.Verb, Path: right.Resource}
	} else {
		own.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Namespace: namespace, Verb: right.Verb, Group: right.Group,
			Resource: right.Resource, Subresource: right.Subresource, Name: right.Name,
		}
	}
	var err error
	if caller.Client != nil {
		err = caller.Client.Kube.Create(ctx, own)
	} else {
		onBehalf := reviewFor(caller, own.Spec)
		err = r.kube.Create(ctx, onBehalf)
		own.Status = onBehalf.Status
	}
	if err != nil {
		return false, fmt.Errorf("ask for your rights: %v", err) //nolint:errorlint // Its status is not the caller's.
	}
	return own.Status.Allowed, nil
}

func reviewFor(caller *Caller, asked authorizationv1.SelfSubjectAccessReviewSpec) *authorizationv1.SubjectAccessReview {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: caller.Username, UID: caller.UID, Groups: caller.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: asked.ResourceAttributes, NonResourceAttributes: asked.NonResourceAttributes,
	}}
	for name, values := range caller.Extra {
		review.Spec.Extra[name] = authorizationv1.ExtraValue(values)
	}
	return review
}
