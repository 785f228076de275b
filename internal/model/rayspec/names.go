package rayspec

import (
	"cmp"
	"strings"
	"unicode"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// Names of the containers that the operator adds to Ray's pods.
const (
	AutoscalerContainer  = "autoscaler"
	CollectorContainer   = "ray-history-collector"
	CertificateContainer = "issue-certificate"
)

// KubeRayCertificateWait is the init container in which KubeRay's pods wait until it has put their
// address into a shared certificate.
const KubeRayCertificateWait = "wait-for-tls-ip-san"

const headSuffix = "-head-svc"

// HeadServiceName names the Service in front of a cluster's head.
func HeadServiceName(cluster *rayv1.RayCluster) string {
	return cmp.Or(deref(cluster.Spec.HeadGroupSpec.HeadService).Name, cluster.Name+headSuffix)
}

// StableHeadServiceName names the Service in front of the current head of a RayJob or RayService.
func StableHeadServiceName(owner string) string { return owner + headSuffix }

// TokenSecretName names the Secret with a cluster's token. It is empty if the cluster has none.
func TokenSecretName(cluster *rayv1.RayCluster) string {
	if !TokenAuth(cluster) || KubernetesAuth(cluster) {
		return ""
	}
	byDefault, _ := DefaultToken(cluster)
	return cmp.Or(deref(deref(cluster.Spec.AuthOptions).SecretName), byDefault, UsualTokenSecret(cluster))
}

// CASecretName names the Secret with a cluster's CA. cert-manager put KubeRay's under the same name.
func CASecretName(cluster *rayv1.RayCluster) string {
	return CASecretPrefix(cluster) + firstBytes(string(cluster.UID), 8)
}

// CASecretPrefix is the part of CASecretName that a restored cluster, which has a new UID, keeps.
func CASecretPrefix(cluster *rayv1.RayCluster) string { return cluster.Name + "-ca-secret-" }

// CleanupJobName names the Job that removes a cluster's keys from Redis.
func CleanupJobName(cluster *rayv1.RayCluster) string {
	name := lastBytes(cluster.Name+"-redis-cleanup", 63)
	if unicode.IsPunct(rune(name[0])) {
		return "r" + name[1:]
	}
	return name
}

// ServiceAccountName names the account under which a head with an autoscaler runs.
func ServiceAccountName(cluster *rayv1.RayCluster) string {
	return cmp.Or(cluster.Spec.HeadGroupSpec.Template.Spec.ServiceAccountName, shortName(cluster.Name))
}

// AutoscalerRoleName names the autoscaler's Role and its RoleBinding.
func AutoscalerRoleName(cluster *rayv1.RayCluster) string { return shortName(cluster.Name) }

// DefaultClaimName names the claim for the head's state that the operator makes.
func DefaultClaimName(cluster *rayv1.RayCluster) string { return cluster.Name + "-gcs-pvc" }

// GcsClaimName names the claim that holds the head's state. It is empty unless the backend is rocksdb.
func GcsClaimName(cluster *rayv1.RayCluster) string {
	if GcsBackend(&cluster.Spec, nil) != rayv1.GcsBackendRocksDB {
		return ""
	}
	return cmp.Or(deref(cluster.Spec.GcsFaultToleranceOptions.Storage).ClaimName, DefaultClaimName(cluster))
}

// IngressName names the Ingress for a cluster's dashboard.
func IngressName(cluster *rayv1.RayCluster) string { return shortName(cluster.Name + "-head-ingress") }

// RouteName names the OpenShift Route for a cluster's dashboard.
// It leaves room for the namespace, which OpenShift appends to make a host name.
func RouteName(cluster *rayv1.RayCluster) string {
	room := 51 - len(cluster.Namespace)
	if room < 1 {
		room = 62 - len(cluster.Namespace)
	}
	return shortName(strings.TrimRight(firstBytes(cluster.Name+"-head-route", max(room, 1)), "-"))
}

// HeadPodPrefix returns the generateName of a head pod.
func HeadPodPrefix(cluster *rayv1.RayCluster) string {
	return firstBytes(cluster.Name, 50) + "-head-"
}

// WorkerPodPrefix returns the generateName of a group's pods.
func WorkerPodPrefix(cluster, group string) string {
	return strings.ToLower(firstBytes(cluster+"-"+group, 50)) + "-worker-"
}

// shortName keeps a name's last 50 characters, and makes it start with a letter.
func shortName(name string) string {
	name = lastBytes(name, 50)
	if name != "" && !unicode.IsLetter(rune(name[0])) {
		return "r" + name[1:]
	}
	return name
}

func firstBytes(text string, n int) string { return text[:min(n, len(text))] }

func lastBytes(text string, n int) string { return text[max(0, len(text)-n):] }
