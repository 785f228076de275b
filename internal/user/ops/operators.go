package ops

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// Operators finds the Deployments of Remora and of KubeRay, by the names that their charts give them.
func (c *Client) Operators(ctx context.Context) ([]appsv1.Deployment, error) {
	selector, err := labels.Parse(rayv1.LabelApplicationName + " in (remora,kuberay-operator,kuberay)")
	var found appsv1.DeploymentList
	if err == nil {
		err = c.Kube.List(ctx, &found, client.MatchingLabelsSelector{Selector: selector})
	}
	return found.Items, err
}
