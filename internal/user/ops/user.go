package ops

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// User returns the name by which the API server knows the user.
func (c *Client) User(ctx context.Context) (string, error) {
	review := &authenticationv1.SelfSubjectReview{}
	err := c.Kube.Create(ctx, review)
	return review.Status.UserInfo.Username, err
}

// markSubmitter names the user on a job that names nobody. A job runs without that, so a failure is ignored.
func (c *Client) markSubmitter(ctx context.Context, object client.Object) {
	job, isJob := object.(*rayv1.RayJob)
	if !isJob || job.Annotations[rayv1.AnnotationSubmittedBy] != "" {
		return
	}
	if user, _ := c.User(ctx); user != "" {
		metav1.SetMetaDataAnnotation(&job.ObjectMeta, rayv1.AnnotationSubmittedBy, user)
	}
}
