package ops

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// Operators finds the Deployments of Remora and of KubeRay, by the names that their charts give them.
func (c *Client) Operators(ctx context.Context) (found []*appsv1.Deployment, err error) {
	selector, err := labels.Parse(rayv1.LabelApplicationName + " in (remora,kuberay-operator,kuberay)")
	if err != nil {
		return nil, err
	}
	objects, err := c.List(ctx, &appsv1.DeploymentList{}, client.MatchingLabelsSelector{Selector: selector})
	for _, object := range objects {
		if deployment, ok := object.(*appsv1.Deployment); ok {
			found = append(found, deployment)
		}
	}
	return found, err
}
