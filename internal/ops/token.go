package ops

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/manifest"
	"github.com/remora-ray/remora/internal/ray"
)

var errNoToken = refuse("there is no token")

// source is a token, or where a Secret has it, or neither.
type source struct{ value, secret, key string }

// tokenSource goes by the head's own variable first, as Ray does. Manifests set it by hand from
// before there was authOptions.
func tokenSource(cluster *rayv1.RayCluster) source {
	switch env := manifest.FindEnv(manifest.HeadGroup(&cluster.Spec).Ray().Env, ray.EnvAuthToken); {
	case env != nil && env.ValueFrom != nil && env.ValueFrom.SecretKeyRef != nil:
		return source{secret: env.ValueFrom.SecretKeyRef.Name, key: env.ValueFrom.SecretKeyRef.Key}
	case env != nil && env.Value != "":
		return source{value: env.Value}
	}
	return source{secret: manifest.TokenSecretName(cluster), key: rayv1.AuthTokenKey}
}

// Token returns what a cluster's callers must show, which is nothing if the cluster is open.
func (c *Client) Token(ctx context.Context, cluster *rayv1.RayCluster) (string, error) {
	from := tokenSource(cluster)
	switch {
	case manifest.KubernetesAuth(cluster) && c.OwnToken == "":
		return "", fmt.Errorf("%w: %s checks Kubernetes tokens; put one in RAY_AUTH_TOKEN, such as from `kubectl create token`", errNoToken, RefOf(cluster))
	case manifest.KubernetesAuth(cluster):
		return c.OwnToken, nil
	case from.secret == "":
		return strings.TrimSpace(from.value), nil
	}
	var secret corev1.Secret
	switch err := c.Kube.Get(ctx, types.NamespacedName{Namespace: cluster.Namespace, Name: from.secret}, &secret); {
	case apierrors.IsForbidden(err) && c.OwnToken != "":
		return c.OwnToken, nil
	case err != nil:
		return "", fmt.Errorf("read the token of %s: %w", RefOf(cluster), err)
	}
	token := strings.TrimSpace(string(secret.Data[from.key]))
	if token == "" {
		return "", fmt.Errorf("%w: the Secret %s has none under the key %s", errNoToken, from.secret, from.key)
	}
	return token, nil
}
