package fit

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/user/build"
)

const labelEnforcedLevel = "pod-security.kubernetes.io/enforce"

// admission is what the API server says of a pod. The zero value is no answer, as for a user who may
// not create pods.
type admission struct {
	// admitted is true even if a quota has no room for the pod now.
	admitted bool
	// securityViolation is why Pod Security refuses it.
	securityViolation string
}

// applyPodSecurity tries a part's pod, and takes away root's powers if the namespace wants that. Elsewhere they
// stay, as an image may need them. The operator's own submitter needs no dry run.
func (api API) applyPodSecurity(ctx context.Context, f *fitting, p *part) (admission, error) {
	if p.group.Template == nil {
		return admission{}, nil
	}
	config := rest.CopyConfig(api.Config)
	config.WarningHandler, config.WarningHandlerWithContext = rest.NoWarnings{}, nil // They are about no real pod.
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return admission{}, err
	}
	result := f.dryRun(ctx, core, p)
	if p.options == nil || result.admitted {
		return result, nil
	}
	// The dry run comes first: the label may be unreadable, and a level may be set for all namespaces at once.
	if result.securityViolation == "" {
		namespace, err := core.Namespaces().Get(ctx, f.cluster.Namespace, metav1.GetOptions{})
		if restricted := err == nil && namespace.Labels[labelEnforcedLevel] == "restricted"; !restricted {
			return result, ctx.Err()
		}
	}
	f.restrict(p)
	return f.dryRun(ctx, core, p), nil
}

// dryRun creates a pod as a dry run.
func (f *fitting) dryRun(ctx context.Context, core corev1client.PodsGetter, p *part) admission {
	pod := p.newPod(manifest.Options{LimitRanges: f.ranges})
	// Neither the cluster nor its autoscaler's account exists yet.
	pod.OwnerReferences, pod.Spec.ServiceAccountName = nil, p.group.Template.Spec.ServiceAccountName
	_, err := core.Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err == nil || strings.Contains(err.Error(), "exceeded quota") { // Quotas are asked last.
		return admission{admitted: true}
	}
	if at := strings.Index(err.Error(), "violates PodSecurity"); at >= 0 {
		return admission{securityViolation: err.Error()[at:]}
	}
	return admission{}
}

// restrict always names a user, since the kubelet refuses an image whose own is root or a name.
func (f *fitting) restrict(p *part) {
	ray, head := p.group.Ray(), rayspec.HeadGroup(&f.cluster.Spec)
	userOf := func(container *corev1.Container) *int64 {
		return ptr.Deref(container.SecurityContext, corev1.SecurityContext{}).RunAsUser
	}
	headsPod := ptr.Deref(head.Template.Spec.SecurityContext, corev1.PodSecurityContext{})
	user := cmp.Or(userOf(ray), userOf(head.Ray()), headsPod.RunAsUser)
	ray.SecurityContext = manifest.Restricted()
	ray.SecurityContext.RunAsUser = new(ptr.Deref(user, manifest.RayUser))

	note := fmt.Sprintf("The namespace allows no root, so Ray runs as user %d", manifest.RayUser)
	if p.group.IsHead {
		note += ". If the image needs another, set " + f.words.Of("run-as-user")
	}
	if user == nil && !build.IsRayImage(ray.Image) {
		f.notes = append(f.notes, note+".")
	}
}
