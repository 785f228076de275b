package plan

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/restore"
)

// withDefaultToken returns a copy of the cluster that says whether it gets a token and policies by
// default. record is the annotation to store for that, unless the cluster has it already.
func (in *inputs) withDefaultToken() (cluster *rayv1.RayCluster, record string) {
	cluster = new(*in.cluster)
	options, status := cluster.Spec.AuthOptions, &cluster.Status
	switch secret, tokenDecided := rayspec.DefaultToken(cluster); {
	case options == nil:
		status.DefaultTokenSecret = in.defaultTokenSecret()
		record = rayspec.DefaultTokenRecord(cluster, status.DefaultTokenSecret)
	case secret != "" && options.Mode == rayv1.AuthModeDisabled && status.AuthMode == rayv1.AuthModeDisabled:
		status.DefaultTokenSecret = "" // It has been opened, and a worker with a token could not join.
		record = rayspec.DefaultTokenRecord(cluster, "")
	case !tokenDecided && rayspec.TokenAuth(cluster):
		status.DefaultPolicies = in.getsDefaultPolicies()
		record = rayspec.DefaultPoliciesRecord(cluster, status.DefaultPolicies)
	default:
		return cluster, ""
	}
	if record == cluster.Annotations[rayv1.AnnotationDefaultToken] {
		return cluster, ""
	}
	cluster.Annotations = labels.Merge(cluster.Annotations, labels.Set{rayv1.AnnotationDefaultToken: record})
	return cluster, record
}

// defaultTokenSecret names the Secret that the cluster has for lack of authOptions, or is empty for none.
func (in *inputs) defaultTokenSecret() string {
	cluster := in.cluster
	if head := in.pods.head; head != nil && head.Labels[rayv1.LabelClusterUID] == "" && !usesToken(head) {
		return "" // KubeRay made this head, whatever was decided before it ran the cluster.
	}
	if secret, _ := rayspec.DefaultToken(cluster); secret != "" {
		return secret
	}
	usual, spare := rayspec.UsualTokenSecret(cluster), rayspec.SpareTokenSecret(cluster)
	if cluster.Status.AuthMode == rayv1.AuthModeToken && in.getsDefaultToken() {
		// It may run with a token of ours: its authOptions have been removed, or the record was not stored.
		for _, name := range []string{spare, usual} {
			if in.isGeneratedToken(name) {
				return name
			}
		}
	}
	if !in.awaitsDefaultToken() || in.snapshot.AuthInEnvFrom {
		return ""
	}
	taken := in.children[childKey{"Secret", usual}] != nil && !in.isGeneratedToken(usual)
	if taken || rayspec.RefersToSecret(&cluster.Spec, usual) {
		return spare
	}
	return usual
}

func (in *inputs) getsDefaultToken() bool {
	return manifest.GetsDefaultToken(&in.cluster.Spec, in.settings.Manifest)
}

// getsDefaultPolicies is decided once, before the first pod runs.
func (in *inputs) getsDefaultPolicies() bool {
	if gets, decided := rayspec.DefaultPolicies(in.cluster); decided {
		return gets
	}
	return in.cluster.Status.AuthMode == "" && manifest.GetsDefaultPolicies(&in.cluster.Spec, in.settings.Manifest)
}

// awaitsDefaultToken reports whether the cluster is about to be given a token, unless its Secrets speak
// against that. Its authMode is empty until a pod has run.
func (in *inputs) awaitsDefaultToken() bool {
	status := &in.cluster.Status
	_, decided := rayspec.DefaultToken(in.cluster)
	// Closed shows that an earlier reconcile saw this cluster. If that recorded nothing, the spec had authOptions.
	optionsRemoved := status.AuthMode == rayv1.AuthModeToken && in.storedCondition(rayv1.ConditionClosed) != nil
	return !decided && (status.AuthMode == "" || optionsRemoved) && in.getsDefaultToken()
}

// isGeneratedToken reports whether an operator made a Secret for a cluster of this name, perhaps an earlier one.
func (in *inputs) isGeneratedToken(name string) bool {
	secret, exists := in.children[childKey{"Secret", name}].(*corev1.Secret)
	return exists && secret.Labels[rayv1.LabelCluster] == in.cluster.Name && !restore.IsUsersToken(secret)
}
