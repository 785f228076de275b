// Package ops is what a user can see of Ray objects and do to them, with the user's own rights. The
// plugin's commands and its console both call it, so it knows neither a terminal nor a web page.
package ops

import (
	"context"
	"errors"
	"net"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/shared/quarantine"
	"github.com/remora-ray/remora/internal/user/past"
	"github.com/remora-ray/remora/internal/user/view"
)

// FieldManager is the name under which KubeRay's plugin writes.
const FieldManager = "ray-kubectl-plugin"

// Client acts for one user. It is safe for concurrent use.
type Client struct {
	// Kube has no cache. An object that cannot be decoded arrives as one of quarantine's stand-ins.
	Kube client.WithWatch
	// History reads what remora-server has kept.
	History *past.Client
	// DialPod connects to a pod's port. New sets it to port forwarding.
	DialPod func(ctx context.Context, pod types.NamespacedName, port int32) (net.Conn, error)
	// OwnToken is sent to clusters that check Kubernetes tokens, or whose Secret the user may not
	// read. The kubeconfig's never is, as whoever runs code on the head could take it.
	OwnToken string

	config *rest.Config
	// core reaches the logs, commands and ports of pods.
	core corev1client.CoreV1Interface
}

var sharedScheme = sync.OnceValues(func() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		rayv1.AddToScheme, v1alpha1.AddToScheme, corev1.AddToScheme, appsv1.AddToScheme, batchv1.AddToScheme,
		authenticationv1.AddToScheme, authorizationv1.AddToScheme,
	)
	return scheme, builder.AddToScheme(scheme)
})

// New returns a client, without calling the API server.
func New(config *rest.Config) (*Client, error) { return NewWithMapper(config, nil) }

// NewWithMapper is New for the clients of many users, which then need no discovery of their own.
func NewWithMapper(config *rest.Config, mapper meta.RESTMapper) (*Client, error) {
	scheme, err := sharedScheme()
	if err != nil {
		return nil, err
	}
	c := &Client{config: rest.CopyConfig(config)}
	c.config.QPS = -1
	c.DialPod = c.forwardPort

	quarantined := c.Config()
	quarantined.Wrap(quarantine.Transport)
	var kubeErr, coreErr error
	c.Kube, kubeErr = client.NewWithWatch(quarantined, client.Options{Scheme: scheme, Mapper: mapper})
	c.core, coreErr = corev1client.NewForConfig(c.config)
	c.History = past.New(c.Kube, c.config)
	return c, errors.Join(kubeErr, coreErr)
}

// Config returns a copy of the user's connection settings.
func (c *Client) Config() *rest.Config { return rest.CopyConfig(c.config) }

// Get reads an object.
func (c *Client) Get(ctx context.Context, ref view.Ref) (client.Object, error) {
	object := ref.Kind.New()
	if err := c.Kube.Get(ctx, types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}, object); err != nil {
		return nil, err
	}
	return object, nil
}

// GetAs reads an object that must be of one kind.
func GetAs[T client.Object](ctx context.Context, c *Client, ref view.Ref) (T, error) {
	object, err := c.Get(ctx, ref)
	typed, ok := object.(T)
	if err == nil && !ok {
		err = view.Refuse("this does not apply to a %s", ref.Kind)
	}
	return typed, err
}

// Create stores a new object. A field that the installed CRD lacks is an error, and is not dropped.
func (c *Client) Create(ctx context.Context, object client.Object) error {
	c.markSubmitter(ctx, object)
	options := &client.CreateOptions{FieldManager: FieldManager, FieldValidation: metav1.FieldValidationStrict}
	return c.Kube.Create(ctx, object, options)
}

// Delete deletes an object without waiting for it to go. With a UID, it spares a successor of the same name.
func (c *Client) Delete(ctx context.Context, ref view.Ref, uid types.UID) error {
	object := ref.Kind.New()
	object.SetNamespace(ref.Namespace)
	object.SetName(ref.Name)
	options := []client.DeleteOption{client.PropagationPolicy(metav1.DeletePropagationBackground)}
	if uid != "" {
		options = append(options, client.Preconditions{UID: &uid})
	}
	return c.Kube.Delete(ctx, object, options...)
}
