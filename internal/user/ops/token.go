package ops

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/user/view"
)

var errNoToken = view.Refuse("there is no token")

// Token returns what a cluster's callers must send, which is nothing if the cluster is open.
func (c *Client) Token(ctx context.Context, cluster *rayv1.RayCluster) (string, error) {
	switch {
	case rayspec.KubernetesAuth(cluster) && c.OwnToken == "":
		return "", fmt.Errorf("%w: %s checks Kubernetes tokens; "+
			"put one in RAY_AUTH_TOKEN, such as from `kubectl create token`", errNoToken, view.RefOf(cluster))
	case rayspec.KubernetesAuth(cluster):
		return c.OwnToken, nil
	}
	source := rayspec.TokenSourceOf(cluster)
	token, err := source.Read(func(name string) (map[string][]byte, error) {
		var secret corev1.Secret
		err := c.Kube.Get(ctx, types.NamespacedName{Namespace: cluster.Namespace, Name: name}, &secret)
		return secret.Data, err
	})
	switch missing, isMissing := errors.AsType[rayspec.NoTokenError](err); {
	case err == nil, source.Guessed:
		return token, nil
	case c.OwnToken != "" && (apierrors.IsForbidden(err) || source.Hidden != ""):
		return c.OwnToken, nil
	case isMissing:
		return "", fmt.Errorf("%w: %w", errNoToken, missing)
	}
	return "", fmt.Errorf("read the token of %s: %w", view.RefOf(cluster), err)
}

// Access says how a cluster's head has answered a caller without a token, or nothing if it has not.
func Access(status *rayv1.RayClusterStatus) string {
	switch {
	case meta.IsStatusConditionTrue(status.Conditions, rayv1.ConditionClosed):
		return "Closed"
	case meta.IsStatusConditionFalse(status.Conditions, rayv1.ConditionClosed):
		return "Open"
	}
	return ""
}
