package manifest

import (
	"cmp"
	"net"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// RedisKeys says where a head keeps its state. The zero value is for a cluster without Redis.
type RedisKeys struct {
	// StorageNamespace is the prefix of the keys, or names the Secret or ConfigMap that holds it.
	StorageNamespace string
	// server is host:port, with one spelling for each Service. It is empty if the spec does not say.
	server    string
	namespace string
}

// RedisKeysOf returns the keys that a new head of the cluster would use, also if its spec is invalid.
func RedisKeysOf(cluster *rayv1.RayCluster) RedisKeys {
	if GcsBackend(&cluster.Spec, cluster.Annotations) != rayv1.GcsBackendRedis {
		return RedisKeys{}
	}
	var env []corev1.EnvVar
	if containers := cluster.Spec.HeadGroupSpec.Template.Spec.Containers; len(containers) > 0 {
		env = containers[0].Env
	}
	address := cmp.Or(deref(cluster.Spec.GcsFaultToleranceOptions).RedisAddress, deref(FindEnv(env, "RAY_REDIS_ADDRESS")).Value)
	return RedisKeys{
		StorageNamespace: cmp.Or(valueIdentity(FindEnv(env, envStorageNamespace), cluster.Namespace), StorageNamespace(cluster)),
		server:           redisServer(address, cluster.Namespace),
		namespace:        cluster.Namespace,
	}
}

// RedisKeysOfHead returns the keys that a head pod was made for. It does not record its server.
func RedisKeysOfHead(head *corev1.Pod) RedisKeys {
	return RedisKeys{StorageNamespace: head.Annotations[rayv1.AnnotationStorageNamespace], namespace: head.Namespace}
}

// Shares reports whether both are the same keys. An unknown server is taken to be that of any other
// cluster in its Kubernetes namespace.
func (k RedisKeys) Shares(other RedisKeys) bool {
	if k.StorageNamespace == "" || k.StorageNamespace != other.StorageNamespace {
		return false
	}
	if k.server == "" || other.server == "" {
		return k.namespace == other.namespace
	}
	return k.server == other.server
}

// valueIdentity returns a text that is equal for two variables with the same value, or nothing if
// the value may depend on the pod.
func valueIdentity(env *corev1.EnvVar, namespace string) string {
	variable := deref(env)
	switch from := deref(variable.ValueFrom); {
	case from.SecretKeyRef != nil:
		return "Secret/" + namespace + "/" + from.SecretKeyRef.Name + "/" + from.SecretKeyRef.Key
	case from.ConfigMapKeyRef != nil:
		return "ConfigMap/" + namespace + "/" + from.ConfigMapKeyRef.Name + "/" + from.ConfigMapKeyRef.Key
	case strings.Contains(variable.Value, "$("):
		return ""
	}
	return variable.Value
}

// redisServer reads an address as Ray does. redis, redis.ns and redis.ns.svc.DOMAIN are one Service.
func redisServer(address, namespace string) string {
	address, _, _ = strings.Cut(address, ",")
	if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
		address = "redis://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" || strings.Contains(parsed.Host, "$(") {
		return ""
	}
	host := strings.ToLower(strings.TrimSuffix(parsed.Hostname(), "."))
	if service, _, found := strings.Cut(host+".", ".svc."); found {
		host = service
	} else if !strings.ContainsAny(host, ".:") {
		host += "." + namespace
	}
	return net.JoinHostPort(host, cmp.Or(parsed.Port(), "6379"))
}
