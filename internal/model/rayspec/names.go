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
	WaitContainer        = "wait-gcs-ready"
)

// KubeRayCertificateWait is the init container in which KubeRay's pods wait until it has put their
// address into a shared certificate.
const KubeRayCertificateWait = "wait-for-tls-ip-san"

const (
	headSuffix  = "-head-svc"
	ServeSuffix = "-serve-svc"
	CAInfix     = "-ca-secret-"
)

// HeadServiceName names the Service in front of a cluster's head.
func HeadServiceName(cluster *rayv1.RayCluster) string {
	if custom := cluster.Spec.HeadGroupSpec.HeadService; custom != nil && custom.Name != "" {
		return custom.Name
	}
	return cluster.Name + headSuffix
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
	return cluster.Name + CAInfix + head(string(cluster.UID), 8)
}

// CleanupJobName names the Job that removes a cluster's keys from Redis.
func CleanupJobName(cluster *rayv1.RayCluster) string {
	name := tail(cluster.Name+"-redis-cleanup", 63)
	if unicode.IsPunct(rune(name[0])) {
		return "r" + name[1:]
	}
	return name
}

func ServiceAccountName(cluster *rayv1.RayCluster) string {
	return cmp.Or(cluster.Spec.HeadGroupSpec.Template.Spec.ServiceAccountName, ShortName(cluster.Name))
}

// DefaultClaimName names the claim for the head's state that the operator makes.
func DefaultClaimName(cluster *rayv1.RayCluster) string { return cluster.Name + "-gcs-pvc" }

// GcsClaimName names the claim that holds the head's state. It is empty unless the backend is rocksdb.
func GcsClaimName(cluster *rayv1.RayCluster) string {
	if GcsBackend(&cluster.Spec, nil) != rayv1.GcsBackendRocksDB {
		return ""
	}
	return cmp.Or(deref(cluster.Spec.GcsFaultToleranceOptions.Storage).ClaimName, DefaultClaimName(cluster))
}

// RouteName leaves room for the namespace, which OpenShift appends to make a host name.
func RouteName(cluster *rayv1.RayCluster) string {
	room := 51 - len(cluster.Namespace)
	if room < 1 {
		room = 62 - len(cluster.Namespace)
	}
	return ShortName(strings.TrimRight(head(cluster.Name+"-head-route", max(room, 1)), "-"))
}

func HeadPodPrefix(cluster *rayv1.RayCluster) string {
	return head(cluster.Name, 50) + "-head-"
}

// WorkerPodPrefix returns the generateName of a group's pods.
func WorkerPodPrefix(cluster, group string) string {
	return strings.ToLower(head(cluster+"-"+group, 50)) + "-worker-"
}

// ShortName keeps a name's last 50 characters, and makes it start with a letter.
func ShortName(name string) string {
	name = tail(name, 50)
	if name != "" && !unicode.IsLetter(rune(name[0])) {
		return "r" + name[1:]
	}
	return name
}

func head(text string, n int) string { return text[:min(n, len(text))] }

func tail(text string, n int) string { return text[max(0, len(text)-n):] }
