package manifest

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/rayspec"
)

const waitContainer = "wait-gcs-ready"

// waitScript tries GCS's port with bash alone: Ray's CLI takes seconds and hundreds of megabytes to
// load. Each try is bounded, as the name may still lead to a lost head that drops packets.
const waitScript = `gcs=/dev/tcp/$FQ_RAY_IP/%s bound=
command -v timeout >/dev/null && bound="timeout 2"
trap 'exit 143' TERM
until failure=$($bound "$BASH" -c 'exec 3<>"$0"' "$gcs" 2>&1); do
  if ((SECONDS >= next)); then echo "Waiting for ${gcs#/dev/tcp/}: ${failure##*: }"; next=$((SECONDS + 30)); fi
  sleep 0.25
done
echo "GCS is ready."`

// addWaitForHead holds a worker until its head listens. An init container of the same name in the
// template takes its place if it has a command, and otherwise sets its resources.
func (b *podBuilder) addWaitForHead() {
	if b.group.IsHead || b.options.NoWaitForHead {
		return
	}
	ray := b.group.Ray().DeepCopy()
	wait := corev1.Container{
		Name:            waitContainer,
		Image:           ray.Image,
		ImagePullPolicy: ray.ImagePullPolicy,
		SecurityContext: ray.SecurityContext,
		Command:         b.options.shell(),
		Args:            []string{fmt.Sprintf(waitScript, rayspec.GCSPort(b.cluster))},
		Env:             ray.Env,
		EnvFrom:         ray.EnvFrom,
		VolumeMounts:    ray.VolumeMounts,
		Resources:       fixedResources("200m", "256Mi"),
	}
	b.secure(&wait)

	switch own := containerNamed(b.pod.Spec.InitContainers, waitContainer); {
	case own == nil:
		b.pod.Spec.InitContainers = append(b.pod.Spec.InitContainers, wait)
		b.sized = append(b.sized, waitContainer)
	case len(own.Command) == 0:
		wait.Resources = own.Resources
		*own = wait
	}
}
