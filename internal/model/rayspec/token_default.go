package rayspec

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// authPrefix begins every variable with which Ray's authentication is set up.
const authPrefix = "RAY_AUTH_"

// defaultTokenRecord is the value of rayv1.AnnotationDefaultToken.
type defaultTokenRecord struct {
	// Cluster keeps a copy under another name from inheriting the decision.
	Cluster string `json:"cluster"`
	// Secret is empty if the operator gives the cluster no token.
	Secret string `json:"secret"`
	// Policies is set in place of Secret if authOptions ask for a token. It says whether the cluster gets
	// the default NetworkPolicies.
	Policies *bool `json:"policies,omitempty"`
}

// recordOf returns what is recorded of a cluster, or the zero value.
func recordOf(cluster *rayv1.RayCluster) defaultTokenRecord {
	var record defaultTokenRecord
	err := json.Unmarshal([]byte(cluster.Annotations[rayv1.AnnotationDefaultToken]), &record)
	if err != nil || record.Cluster != cluster.Name {
		return defaultTokenRecord{}
	}
	return record
}

// DefaultPoliciesRecord returns the annotation of a cluster whose authOptions ask for a token.
func DefaultPoliciesRecord(cluster *rayv1.RayCluster, gets bool) string {
	return string(encode(defaultTokenRecord{Cluster: cluster.Name, Policies: &gets}))
}

// DefaultPolicies reports whether a cluster with a token from authOptions gets the default NetworkPolicies,
// and whether that has been decided. As with DefaultToken, the status and the annotation each tell.
func DefaultPolicies(cluster *rayv1.RayCluster) (gets, decided bool) {
	if cluster.Status.DefaultPolicies {
		return true, true
	}
	recorded := recordOf(cluster).Policies
	return deref(recorded), recorded != nil
}

// DefaultTokenRecord returns the annotation that says which Secret, if any, a cluster got by default.
func DefaultTokenRecord(cluster *rayv1.RayCluster, secret string) string {
	return string(encode(defaultTokenRecord{Cluster: cluster.Name, Secret: secret}))
}

// DefaultToken returns the Secret that a cluster got for lack of authOptions, or "", and whether that
// has been decided. The annotation outlives a restore, and the status a `kubectl replace`.
func DefaultToken(cluster *rayv1.RayCluster) (secret string, decided bool) {
	if secret := cluster.Status.DefaultTokenSecret; secret != "" {
		return secret, true
	}
	record := recordOf(cluster)
	return record.Secret, record.Cluster != "" && record.Policies == nil
}

// ClosedFromStart reports whether a cluster has a token, and got it while closing was the default. Nobody
// in another namespace can then rely on what the token leaves open.
func ClosedFromStart(cluster *rayv1.RayCluster) bool {
	secret, _ := DefaultToken(cluster)
	policies, _ := DefaultPolicies(cluster)
	return TokenAuth(cluster) && (secret != "" || policies)
}

// HasDefaultToken reports whether a cluster asks for a token although its spec does not.
func HasDefaultToken(cluster *rayv1.RayCluster) bool {
	if cluster.Spec.AuthOptions != nil {
		return false
	}
	secret, _ := DefaultToken(cluster)
	return secret != ""
}

// AuthPending reports whether a cluster is too new to show whether it has a token.
func AuthPending(cluster *rayv1.RayCluster) bool {
	_, decided := DefaultToken(cluster)
	return cluster.Spec.AuthOptions == nil && !decided && len(cluster.Status.Conditions) == 0
}

// UsualTokenSecret is the name that KubeRay gives a token's Secret, and that Ray's manual expects.
func UsualTokenSecret(cluster *rayv1.RayCluster) string { return shortName(cluster.Name) }

// SpareTokenSecret is the name of the default token's Secret if the usual one is someone else's.
func SpareTokenSecret(cluster *rayv1.RayCluster) string { return cluster.Name + "-ray-token" }

func isAuthVariable(name string) bool {
	return name == EnvAuthMode || name == ray.EnvAuthToken || name == EnvTokenPath
}

// SetsAuth reports whether the Secret behind an envFrom sets up Ray's authentication.
func SetsAuth(from corev1.EnvFromSource, secret *corev1.Secret) bool {
	for key := range secret.Data {
		if isAuthVariable(from.Prefix + key) {
			return true
		}
	}
	return false
}

// RefersToSecret reports whether a cluster's pods expect a Secret of this name, which may not exist yet.
func RefersToSecret(spec *rayv1.RayClusterSpec, name string) bool {
	return namesSecret(jsonTree(spec), name, false)
}

// namesSecret relies on Kubernetes' habit of calling each such field, or its parent, something with "secret".
func namesSecret(value any, name string, inSecret bool) bool {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			if namesSecret(child, name, strings.Contains(strings.ToLower(key), "secret") || inSecret && key == "name") {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(value, func(child any) bool { return namesSecret(child, name, inSecret) })
	case string:
		return inSecret && value == name
	}
	return false
}

// SetsAuthByHand reports whether the head's template, or the variables that the operator gives every pod,
// set up Ray's authentication without authOptions.
func SetsAuthByHand(spec *rayv1.RayClusterSpec, defaultEnv []corev1.EnvVar) bool {
	head := HeadGroup(spec)
	container := head.Ray()
	isAuth := func(env corev1.EnvVar) bool { return isAuthVariable(env.Name) }
	return slices.ContainsFunc(container.Env, isAuth) || slices.ContainsFunc(defaultEnv, isAuth) ||
		strings.Contains(UserCommand(container), authPrefix) ||
		tokenInFile(container, head.Template.Spec.Volumes).Keys != ""
}
