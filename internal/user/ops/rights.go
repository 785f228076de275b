package ops

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/user/view"
)

// Right is a verb on a resource, as a Role grants it. An empty name stands for every object.
type Right struct{ Verb, Group, Resource, Subresource, Name string }

func (r Right) String() string {
	text := r.Verb + " " + r.Resource
	if r.Group != "" {
		text += "." + r.Group
	}
	if r.Subresource != "" {
		text += "/" + r.Subresource
	}
	return text
}

func kindRight(kind view.Kind, verb, name string) Right {
	return Right{Verb: verb, Group: kind.GroupVersionKind().Group, Resource: kind.Resource(), Name: name}
}

var forwardRight = Right{Verb: "create", Resource: "pods", Subresource: "portforward"}

// LogRight is what reading a log from a pod or from history takes.
var LogRight = Right{Verb: "get", Resource: "pods", Subresource: "log"}

// CreateRight is what creating an object takes.
func CreateRight(kind view.Kind) Right { return kindRight(kind, "create", "") }

// SecretRight is what reading a token takes.
func SecretRight(name string) Right { return Right{Verb: "get", Resource: "secrets", Name: name} }

// Rights lists what the action takes, beside reading the object. A job that runs can be stopped with the rights
// for either it or its cluster.
func (a Action) Rights(object client.Object) []Right {
	switch ref := view.RefOf(object); {
	case a == Delete:
		return []Right{kindRight(ref.Kind, "delete", ref.Name)}
	case a == RunAgain:
		rights := []Right{CreateRight(ref.Kind)}
		if secret := object.GetAnnotations()[rayv1.AnnotationRuntimeEnvSecret]; secret != "" {
			rights = append(rights, SecretRight(secret), Right{Verb: "create", Resource: "secrets"})
		}
		return rights
	case a == OpenDashboard, a == Stop && ref.Kind == view.Cluster:
		cluster := expectedCluster(object)
		rights := []Right{kindRight(view.Cluster, "get", cluster.Name), forwardRight}
		if secret := rayspec.TokenSourceOf(cluster).Secret(); secret != "" {
			if view.RefOf(object).Kind == view.Job && object.GetUID() == "" && secret == cluster.Name {
				secret = "" // Its cluster's name is not generated yet.
			}
			rights = append(rights, SecretRight(secret))
		}
		return rights
	default:
		return []Right{kindRight(ref.Kind, "patch", ref.Name)}
	}
}

// expectedCluster returns as much of an object's cluster as the object itself tells.
func expectedCluster(object client.Object) *rayv1.RayCluster {
	cluster := &rayv1.RayCluster{}
	switch object := object.(type) {
	case *rayv1.RayCluster:
		return object
	case *rayv1.RayService:
		cluster.Spec, cluster.Status = object.Spec.RayClusterSpec, object.Status.ActiveServiceStatus.RayClusterStatus
	case *rayv1.RayJob:
		cluster.Status = object.Status.RayClusterStatus
		if !object.Spec.SelectsCluster() && object.Spec.RayClusterSpec != nil {
			cluster.Spec = *object.Spec.RayClusterSpec
		} else if mode := cluster.Status.AuthMode; mode != "" && cluster.Status.DefaultTokenSecret == "" {
			cluster.Spec.AuthOptions = &rayv1.AuthOptions{Mode: mode}
		}
	}
	// The cluster of a job that is yet to be created has a name that no Role can list.
	cluster.Name = append(view.Summarize(object).Clusters, object.GetName())[0]
	return cluster
}

// Permitted returns a Forbidden error that names the rights which the user lacks in a namespace.
func (c *Client) Permitted(ctx context.Context, namespace string, rights ...Right) error {
	var missing []string
	for _, right := range rights {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace:   namespace,
				Verb:        right.Verb,
				Group:       right.Group,
				Resource:    right.Resource,
				Subresource: right.Subresource,
				Name:        right.Name,
			},
		}}
		if err := c.Kube.Create(ctx, review); err != nil {
			return err
		}
		switch {
		case review.Status.Allowed:
		case right.Resource == "secrets" && right.Name != "": // One Secret is far less to ask for than all.
			missing = append(missing, right.String()+" named "+right.Name)
		default:
			missing = append(missing, right.String())
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden,
		Message: fmt.Sprintf("you may not %s in the namespace %s", strings.Join(missing, " or "), namespace),
	}}
}
