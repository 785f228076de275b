package build

import (
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/runtimeenv"
)

// envSecrets quotes no entry that it refuses, which may be a secret's value.
func (b *builder) envSecrets(texts []string) (entries []runtimeenv.EnvSecret) {
	for _, text := range texts {
		parsed, err := runtimeenv.ParseEnvSecrets(text)
		if err != nil {
			b.invalid(field.NewPath("secrets"), field.OmitValueType{}, err.Error())
		} else if len(parsed) == 0 {
			b.errs = append(b.errs, field.Required(field.NewPath("secrets"), "the name of a Secret"))
		}
		entries = append(entries, parsed...)
	}
	return entries
}

func addSecrets(spec *rayv1.RayClusterSpec, entries []runtimeenv.EnvSecret) {
	for _, group := range rayspec.Groups(spec) {
		ray := group.Ray()
		for _, entry := range entries {
			secret := corev1.LocalObjectReference{Name: entry.Secret}
			if entry.Variable == "" {
				whole := &corev1.SecretEnvSource{LocalObjectReference: secret}
				ray.EnvFrom = append(ray.EnvFrom, corev1.EnvFromSource{SecretRef: whole})
				continue
			}
			ray.Env = slices.DeleteFunc(ray.Env, func(v corev1.EnvVar) bool { return v.Name == entry.Variable })
			ray.Env = append(ray.Env, corev1.EnvVar{Name: entry.Variable, ValueFrom: &corev1.EnvVarSource{
				SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: secret, Key: entry.Key},
			}})
		}
	}
}

// A Volume is a PersistentVolumeClaim, and where it is mounted.
type Volume struct {
	Claim, Path string
	ReadOnly    bool
}

// ParseVolume reads CLAIM:/PATH[:ro], and reports whether the text has that form.
func ParseVolume(text string) (Volume, bool) {
	claim, rest, _ := strings.Cut(text, ":")
	folder, mode, hasMode := strings.Cut(rest, ":")
	volume := Volume{claim, path.Clean(folder), mode == "ro"}
	return volume, len(validation.IsDNS1123Subdomain(claim)) == 0 && path.IsAbs(folder) && volume.Path != "/" &&
		(!hasMode || mode == "ro" || mode == "rw")
}

func (b *builder) mountClaims(spec *rayv1.RayClusterSpec, texts []string) {
	var claims []string
	for _, text := range texts {
		volume, ok := ParseVolume(text)
		if !ok {
			b.invalid(field.NewPath("volumes"), text,
				"must be CLAIM:/PATH or CLAIM:/PATH:ro, with the name of a PersistentVolumeClaim")
			continue
		}
		taken := func(mount corev1.VolumeMount) bool { return path.Clean(mount.MountPath) == volume.Path }
		if slices.ContainsFunc(rayspec.HeadGroup(spec).Ray().VolumeMounts, taken) {
			b.invalid(field.NewPath("volumes"), text, "another volume has that path")
		}
		// A pod with one claim in two volumes may never start.
		isNew := !slices.Contains(claims, volume.Claim)
		if isNew {
			claims = append(claims, volume.Claim)
		}
		name := "claim-" + strconv.Itoa(slices.Index(claims, volume.Claim))
		for _, group := range rayspec.Groups(spec) {
			pod, ray := &group.Template.Spec, group.Ray()
			ray.VolumeMounts = append(ray.VolumeMounts,
				corev1.VolumeMount{Name: name, MountPath: volume.Path, ReadOnly: volume.ReadOnly})
			if isNew {
				pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
					PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: volume.Claim},
				}})
			}
			// Storage that is read-only cannot be attached for writing, whatever the mount says.
			source := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == name })]
			source.PersistentVolumeClaim.ReadOnly = volume.ReadOnly && (isNew || source.PersistentVolumeClaim.ReadOnly)
		}
	}
}

func (b *builder) addPullSecrets(spec *rayv1.RayClusterSpec, names []string) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		b.checkName(field.NewPath("image-pull-secrets"), name)
		for _, group := range rayspec.Groups(spec) {
			pod := &group.Template.Spec
			pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
		}
	}
}

var taintEffects = []corev1.TaintEffect{
	corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute,
}

func (b *builder) addTolerations(spec *rayv1.RayClusterSpec, texts []string) {
	for _, text := range texts {
		taint, effect, hasEffect := strings.Cut(text, ":")
		key, value, hasValue := strings.Cut(taint, "=")
		toleration := corev1.Toleration{
			Key: key, Operator: corev1.TolerationOpExists, Value: value, Effect: corev1.TaintEffect(effect),
		}
		if hasValue {
			toleration.Operator = corev1.TolerationOpEqual
		}
		switch {
		case len(validation.IsQualifiedName(key)) > 0 || len(validation.IsValidLabelValue(value)) > 0:
			b.invalid(field.NewPath("tolerations"), text, "must be KEY[=VALUE][:EFFECT], as in team=ml:NoSchedule")
		case hasEffect && !slices.Contains(taintEffects, toleration.Effect):
			b.errs = append(b.errs, field.NotSupported(field.NewPath("tolerations"), effect, taintEffects))
		}
		for _, group := range rayspec.Groups(spec) {
			group.Template.Spec.Tolerations = append(group.Template.Spec.Tolerations, toleration)
		}
	}
}

func (b *builder) setQueue(meta *metav1.ObjectMeta, queue string) {
	if queue == "" {
		return
	}
	if b.checkName(field.NewPath("queue"), queue); len(queue) > validation.LabelValueMaxLength {
		b.errs = append(b.errs, field.TooLong(field.NewPath("queue"), "", validation.LabelValueMaxLength))
	}
	metav1.SetMetaDataLabel(meta, rayv1.LabelKueueQueue, queue)
}
