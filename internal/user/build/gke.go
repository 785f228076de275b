package build

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

func (b *builder) needTPUSelectors(selectors map[string]string, path *field.Path) {
	for _, key := range []string{"cloud.google.com/gke-tpu-accelerator", "cloud.google.com/gke-tpu-topology"} {
		if selectors[key] == "" {
			b.errs = append(b.errs, field.Required(path.Key(key), "TPUs need it"))
		}
	}
}

func (b *builder) mountBucket(spec *rayv1.RayClusterSpec, bucket *GCSFuseOptions) {
	if bucket == nil {
		return
	}
	path := field.NewPath("gke", "gcsfuse")
	if bucket.BucketName == "" {
		b.errs = append(b.errs, field.Required(path.Child("bucket-name"), ""))
	}
	if bucket.MountPath == "" {
		b.errs = append(b.errs, field.Required(path.Child("mount-path"), ""))
	}
	annotations := map[string]string{"gke-gcsfuse/volumes": "true"}
	b.sizeSidecar(annotations, bucket.Resources.Requests, "request", path.Child("resources", "requests"))
	b.sizeSidecar(annotations, bucket.Resources.Limits, "limit", path.Child("resources", "limits"))

	const volume = "cluster-storage"
	for _, group := range rayspec.Groups(spec) {
		for key, value := range annotations {
			metav1.SetMetaDataAnnotation(&group.Template.ObjectMeta, key, value)
		}
		group.Ray().VolumeMounts = []corev1.VolumeMount{{Name: volume, MountPath: bucket.MountPath}}
		group.Template.Spec.Volumes = []corev1.Volume{{Name: volume, VolumeSource: corev1.VolumeSource{
			CSI: &corev1.CSIVolumeSource{Driver: "gcsfuse.csi.storage.gke.io", VolumeAttributes: bucket.attributes()},
		}}}
	}
}

func (b *builder) sizeSidecar(annotations, resources map[string]string, bound string, path *field.Path) {
	known := []string{"cpu", "memory", "ephemeral-storage"}
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		if !slices.Contains(known, name) {
			b.errs = append(b.errs, field.NotSupported(path, name, known))
		}
		quantity := b.sidecarAmount(name, resources[name], path.Child(name))
		annotations["gke-gcsfuse/"+name+"-"+bound] = quantity.String()
	}
}

func (o *GCSFuseOptions) attributes() map[string]string {
	attributes := map[string]string{"bucketName": o.BucketName}
	if o.MountOptions != "" {
		attributes["mountOptions"] = o.MountOptions
	}
	for key, value := range map[string]*bool{
		"disableMetrics":                 o.DisableMetrics,
		"gcsfuseMetadataPrefetchOnMount": o.PrefetchMetadata,
		"skipCSIBucketAccessCheck":       o.SkipAccessCheck,
	} {
		if value != nil {
			attributes[key] = strconv.FormatBool(*value)
		}
	}
	return attributes
}
