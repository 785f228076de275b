package rayspec

import (
	"net/url"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// JoinSettings returns the value of rayv1.AnnotationJoinSettings for a head that is made now.
func JoinSettings(cluster *rayv1.RayCluster) string { return joinSettings(cluster).Encode() }

func joinSettings(cluster *rayv1.RayCluster) url.Values {
	settings := url.Values{"port": {GCSPort(cluster)}}
	if version := cluster.Spec.RayVersion; version != "" {
		settings.Set("rayVersion", version)
	}
	if TokenAuth(cluster) {
		settings.Set("token", "kubernetes")
	}
	if secret := TokenSecretName(cluster); secret != "" {
		settings.Set("token", "secret."+secret)
	}
	return settings
}

// JoinConflict names a field for which a worker that is made now could not join a running head. A
// setting that only one of them has says nothing.
func JoinConflict(cluster *rayv1.RayCluster, head *corev1.Pod) string {
	running, _ := url.ParseQuery(head.Annotations[rayv1.AnnotationJoinSettings]) // What is damaged is unknown.
	wanted := joinSettings(cluster)
	differs := func(key string) bool {
		return running.Has(key) && wanted.Has(key) && running.Get(key) != wanted.Get(key)
	}
	switch {
	case differs("rayVersion"):
		return "spec.rayVersion from " + running.Get("rayVersion") + " to " + wanted.Get("rayVersion")
	case differs("token"):
		return "spec.authOptions"
	case differs("port"):
		return "spec.headGroupSpec.rayStartParams[port]"
	}
	return ""
}
