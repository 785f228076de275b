package rayspec

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// EnvRedisAddress gives a head the address of its Redis.
const EnvRedisAddress = "RAY_REDIS_ADDRESS"

// RedisKeys says where a head keeps its state. The zero value is for a cluster without Redis.
type RedisKeys struct {
	// StorageNamespace is the prefix of the keys, or names the Secret or ConfigMap that holds it.
	StorageNamespace string
	server           string
	// source tells apart addresses that are only known once a pod starts. It is empty if nothing does.
	source    string
	namespace string
}

// RedisKeysOf returns the keys that a new head of the cluster would use, also if its spec is invalid.
func RedisKeysOf(cluster *rayv1.RayCluster) RedisKeys {
	if GcsBackend(&cluster.Spec, cluster.Annotations) != rayv1.GcsBackendRedis {
		return RedisKeys{}
	}
	head := HeadGroup(&cluster.Spec).Ray()
	options := deref(cluster.Spec.GcsFaultToleranceOptions)
	address := cmp.Or(options.RedisAddress, deref(FindEnv(head.Env, EnvRedisAddress)).Value)
	fromEnv := valueIdentity(FindEnv(head.Env, EnvStorageNamespace), cluster.Namespace)
	return RedisKeys{
		StorageNamespace: cmp.Or(fromEnv, StorageNamespace(cluster)),
		server:           redisServer(address, cluster.Namespace),
		source:           addressSource(cmp.Or(address, "$("+EnvRedisAddress+")"), head),
		namespace:        cluster.Namespace,
	}
}

// RedisKeysOfHead returns the keys that a head pod was made for. It does not record its server.
func RedisKeysOfHead(head *corev1.Pod) RedisKeys {
	return RedisKeys{StorageNamespace: head.Annotations[rayv1.AnnotationStorageNamespace], namespace: head.Namespace}
}

// Server returns host:port, with one spelling for each Service. It is empty if the spec does not say.
func (k RedisKeys) Server() string { return k.server }

// Shares reports whether two heads must not run on these keys at once. Addresses from different
// sources are taken to differ.
func (k RedisKeys) Shares(other RedisKeys) bool {
	known := k.server != "" && other.server != ""
	return k.MayShare(other) && (known || k.source == "" || other.source == "" || k.source == other.source)
}

// MayShare reports whether clearing these keys could harm the other. An unknown server is taken to be
// that of any other cluster in its Kubernetes namespace.
func (k RedisKeys) MayShare(other RedisKeys) bool {
	if k.StorageNamespace == "" || k.StorageNamespace != other.StorageNamespace {
		return false
	}
	if k.server == "" || other.server == "" {
		return k.namespace == other.namespace
	}
	return k.server == other.server
}

// addressSource replaces each variable in an address by its value, or by where that comes from.
func addressSource(address string, head *corev1.Container) string {
	const longest = 1024 // Beyond any address, so that a huge spec costs no time.

	for i := range slices.Backward(head.Env) { // A value may use the variables before it.
		variable := &head.Env[i]
		if value := cmp.Or(valueIdentity(variable, ""), variable.Value); value != "" && len(address) < longest {
			address = strings.Replace(address, "$("+variable.Name+")", value, 1)
		}
	}
	if !strings.Contains(address, "$(") {
		return address
	}
	if len(head.EnvFrom) == 0 {
		return ""
	}
	sources := []string{address}
	for _, from := range head.EnvFrom {
		sources = append(sources, deref(from.SecretRef).Name, deref(from.ConfigMapRef).Name)
	}
	return strings.Join(sources, "/")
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
