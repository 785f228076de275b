package harness

import (
	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// Token waits for the Secret that the operator makes for a cluster, and returns its token.
func (n *Namespace) Token(cluster string) string {
	n.T.Helper()
	token := AwaitExists[corev1.Secret](n, cluster).Data["auth_token"]
	if len(token) == 0 {
		n.T.Fatalf("Secret %s holds no token", cluster)
	}
	return string(token)
}

// AwaitService waits for a RayService's status that describes its current spec and satisfies done.
func (n *Namespace) AwaitService(
	name, what string, done func(*rayv1.RayServiceStatuses) bool,
) *rayv1.RayServiceStatuses {
	n.T.Helper()
	return &Await(n, name, what, func(service *rayv1.RayService) bool {
		return service.Status.ObservedGeneration == service.Generation && done(&service.Status)
	}).Status
}
