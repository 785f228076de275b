package plan

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// awaitsDefaultToken reports whether a cluster is about to be given a token, unless its Secrets speak
// against that. The status must be that of withPodSettings, whose authMode is empty until a pod has run.
func awaitsDefaultToken(cluster *rayv1.RayCluster, options manifest.Options) bool {
	_, decided := rayspec.DefaultToken(cluster)
	// Closed shows that an earlier pass saw this cluster. If that recorded nothing, the spec had authOptions then.
	optionsRemoved := cluster.Status.AuthMode == rayv1.AuthModeToken &&
		meta.FindStatusCondition(cluster.Status.Conditions, rayv1.ConditionClosed) != nil
	return !decided && (cluster.Status.AuthMode == "" || optionsRemoved) && manifest.GetsDefaultToken(&cluster.Spec, options)
}

// defaultToken returns the Secret that a valid cluster has for lack of authOptions, or "" for none.
func defaultToken(cluster *rayv1.RayCluster, seen *snapshot, options manifest.Options) string {
	if head := seen.pods.head(); head != nil && head.Labels[rayv1.LabelClusterUID] == "" && !asksForToken(head) {
		return "" // KubeRay made this head, whatever was decided before it ran the cluster.
	}
	if secret, _ := rayspec.DefaultToken(cluster); secret != "" {
		return secret
	}
	usual, spare := rayspec.UsualTokenSecret(cluster), rayspec.SpareTokenSecret(cluster)
	if cluster.Status.AuthMode == rayv1.AuthModeToken && manifest.GetsDefaultToken(&cluster.Spec, options) {
		// It may run with a token of ours: its authOptions have been removed, or the record was not stored.
		for _, name := range []string{spare, usual} {
			if isTokenOf(cluster, seen.children[childKey{"Secret", name}]) {
				return name
			}
		}
	}
	if !awaitsDefaultToken(cluster, options) || seen.authInEnvFrom {
		return ""
	}
	holder := seen.children[childKey{"Secret", usual}]
	if holder != nil && !isTokenOf(cluster, holder) || rayspec.RefersToSecret(&cluster.Spec, usual) {
		return spare
	}
	return usual
}

// isTokenOf reports whether an operator made a Secret for a cluster of this name, perhaps an earlier one.
func isTokenOf(cluster *rayv1.RayCluster, object metav1.Object) bool {
	secret, exists := object.(*corev1.Secret)
	return exists && secret.Labels[rayv1.LabelCluster] == cluster.Name && !manifest.IsUsersToken(secret)
}

// settleDefaultToken puts what closing by default means for a valid cluster into a pass's copy of it. It
// returns the annotation to store, unless the cluster has that already.
func settleDefaultToken(cluster *rayv1.RayCluster, seen *snapshot, options manifest.Options) (record string) {
	switch had, tokenDecided := rayspec.DefaultToken(cluster); {
	case cluster.Spec.AuthOptions == nil:
		cluster.Status.DefaultTokenSecret = defaultToken(cluster, seen, options)
		record = rayspec.DefaultTokenRecord(cluster, cluster.Status.DefaultTokenSecret)
	case had != "" && cluster.Spec.AuthOptions.Mode == rayv1.AuthModeDisabled && cluster.Status.AuthMode == rayv1.AuthModeDisabled:
		cluster.Status.DefaultTokenSecret = "" // It has been opened, and a worker with a token could not join.
		record = rayspec.DefaultTokenRecord(cluster, "")
	case !tokenDecided && rayspec.TokenAuth(cluster):
		gets, decided := rayspec.DefaultPolicies(cluster)
		if !decided {
			gets = cluster.Status.AuthMode == "" && manifest.GetsDefaultPolicies(&cluster.Spec, options)
		}
		cluster.Status.DefaultPolicies = gets
		record = rayspec.DefaultPoliciesRecord(cluster, gets)
	default:
		return ""
	}
	if record == cluster.Annotations[rayv1.AnnotationDefaultToken] {
		return ""
	}
	cluster.Annotations = maps.Clone(cluster.Annotations)
	metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, rayv1.AnnotationDefaultToken, record)
	return record
}
