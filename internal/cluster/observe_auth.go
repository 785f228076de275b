package cluster

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/kube"
	"github.com/remora-ray/remora/internal/manifest"
)

// observeAuth looks at what decides whether a cluster gets a token or a policy. It settles the
// token in cluster, which is the pass's own copy.
func (r *reconciler) observeAuth(ctx context.Context, cluster *rayv1.RayCluster, seen *snapshot) error {
	if awaitsDefaultToken(cluster, r.options.Manifest) {
		if err := r.observeUsersSecrets(ctx, cluster, seen); err != nil {
			return err
		}
	}
	settleDefaultToken(cluster, seen, r.options.Manifest)
	if len(defaultPolicies(cluster, seen, r.options.Manifest)) == 0 { // Others' policies can only take it away.
		return nil
	}
	var policies networkingv1.NetworkPolicyList
	if err := r.kube.Cache.List(ctx, &policies, client.InNamespace(cluster.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("list NetworkPolicies: %w", err)
	}
	seen.policies = pointers(policies.Items)
	return nil
}

// observeUsersSecrets looks for a token that is set through envFrom, and for a Secret with the token's name.
func (r *reconciler) observeUsersSecrets(ctx context.Context, cluster *rayv1.RayCluster, seen *snapshot) error {
	for _, from := range manifest.HeadGroup(&cluster.Spec).Ray().EnvFrom {
		if from.SecretRef == nil || from.SecretRef.Name == "" {
			continue
		}
		secret, err := kube.Find[corev1.Secret](ctx, r.kube, cluster.Namespace, from.SecretRef.Name)
		if err != nil {
			return err
		}
		seen.authInEnvFrom = seen.authInEnvFrom || secret != nil && manifest.SetsAuth(from, secret)
	}
	holder, err := kube.Find[corev1.Secret](ctx, r.kube, cluster.Namespace, manifest.UsualTokenSecret(cluster))
	if holder != nil {
		seen.children[keyOf(holder)] = holder
	}
	return err
}

// clustersBeside wakes the clusters whose default policy may depend on a policy that is not the operator's.
func (r *reconciler) clustersBeside(ctx context.Context, policy client.Object) (requests []reconcile.Request) {
	if policy.GetLabels()[rayv1.LabelCreatedBy] == rayv1.CreatedBy {
		return nil
	}
	var clusters rayv1.RayClusterList
	if err := r.kube.Cache.List(ctx, &clusters, client.InNamespace(policy.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the clusters beside a NetworkPolicy", "policy", policy.GetName())
	}
	for _, cluster := range pointers(clusters.Items) {
		if manifest.TokenAuth(cluster) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(cluster)})
		}
	}
	return requests
}
