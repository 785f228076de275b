package manifest

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/podcert"
)

// Where a pod's own certificate goes.
const (
	TLSVolume = "ray-tls"
	TLSPath   = "/etc/ray/tls"
)

// The programs that can issue it, as rayv1.AnnotationIssuer names them.
const (
	IssuerSubmitter = "submitter"
	issuerOpenSSL   = "openssl"
)

const (
	caVolume = "ray-tls-ca"
	caPath   = "/etc/ray/ca"
)

// opensslScript does what /submitter --issue-certificate does, for a pod that cannot have our image.
const opensslScript = `set -e
command -v openssl >/dev/null || ` +
	`{ echo "A certificate needs the operator's submitter image, or openssl in the Ray image." >&2; exit 1; }
cd "$REMORA_CERT_DIR"
names=DNS:localhost,IP:127.0.0.1,IP:::1
for ip in ${POD_IPS//,/ }; do names+=,IP:$ip; done
for name in ${REMORA_DNS_NAMES//,/ }; do names+=,DNS:$name; done
printf 'subjectAltName=%s\nextendedKeyUsage=serverAuth,clientAuth\nkeyUsage=critical,digitalSignature\n' ` +
	`"$names" >extensions
openssl ecparam -name prime256v1 -genkey -noout -out tls.key
openssl req -new -key tls.key -subj /CN=ray | openssl x509 -req -sha256 -days 3650 -extfile extensions -out tls.crt \
  -CA "$REMORA_CA_DIR/tls.crt" -CAkey "$REMORA_CA_DIR/tls.key" -set_serial "0x$(openssl rand -hex 16)"
cat "$REMORA_CA_DIR/tls.crt" >ca.crt
rm extensions
chmod a+r tls.key tls.crt ca.crt`

// TLSEnv returns the variables that turn on TLS in Ray.
func TLSEnv() []corev1.EnvVar {
	return []corev1.EnvVar{
		envValue(rayspec.EnvUseTLS, "1"),
		envValue("RAY_TLS_SERVER_CERT", TLSPath+"/tls.crt"),
		envValue("RAY_TLS_SERVER_KEY", TLSPath+"/tls.key"),
		envValue("RAY_TLS_CA_CERT", TLSPath+"/ca.crt"),
	}
}

// CASecret returns the Secret for a cluster's CA, without the CA, or nil if none is needed.
func CASecret(cluster *rayv1.RayCluster) *corev1.Secret {
	if !rayspec.TLS(&cluster.Spec) {
		return nil
	}
	return &corev1.Secret{
		ObjectMeta: childOf(cluster, rayspec.CASecretName(cluster), clusterLabel(cluster)),
		Type:       corev1.SecretTypeTLS,
	}
}

func (b *podBuilder) addTLS(container *corev1.Container) {
	if rayspec.TLS(&b.cluster.Spec) {
		setEnv(container, TLSEnv()...)
		mountVolume(&b.pod.Spec, container, corev1.VolumeMount{Name: TLSVolume, MountPath: TLSPath, ReadOnly: true},
			corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}})
	}
}

// addCertificateIssuer adds the one container that sees the CA's key. It runs first, and signs a
// certificate for the pod's own address, so no certificate is shared and scaling reissues none.
func (b *podBuilder) addCertificateIssuer() {
	if !rayspec.TLS(&b.cluster.Spec) {
		return
	}
	issuer := corev1.Container{
		Name: rayspec.CertificateContainer, Image: b.options.SubmitterImage, ImagePullPolicy: corev1.PullIfNotPresent,
		Command: []string{submitterBinary, "--issue-certificate"},
		Env: []corev1.EnvVar{
			envValue(podcert.EnvCADir, caPath),
			envValue(podcert.EnvCertDir, TLSPath),
			envField(podcert.EnvPodIPs, "status.podIPs"),
			envValue(podcert.EnvDNSNames, strings.Join(b.dnsNames(), ",")),
		},
		VolumeMounts:    []corev1.VolumeMount{{Name: TLSVolume, MountPath: TLSPath}},
		Resources:       fixedResources("200m", "64Mi"),
		SecurityContext: b.ray().SecurityContext.DeepCopy(),
	}
	b.pod.Annotations[rayv1.AnnotationIssuer] = IssuerSubmitter
	fallback := meta.IsStatusConditionTrue(b.cluster.Status.Conditions, rayv1.ConditionCertificateFallback)
	if issuer.Image == "" || fallback {
		b.pod.Annotations[rayv1.AnnotationIssuer] = issuerOpenSSL
		issuer.Image, issuer.ImagePullPolicy = b.ray().Image, b.ray().ImagePullPolicy
		issuer.Command, issuer.Args = b.options.shell(), []string{opensslScript}
	}
	mountVolume(&b.pod.Spec, &issuer, corev1.VolumeMount{Name: caVolume, MountPath: caPath, ReadOnly: true},
		corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: rayspec.CASecretName(b.cluster)}})
	b.pod.Spec.InitContainers = slices.Insert(b.pod.Spec.InitContainers, 0, issuer)
	b.sized = append(b.sized, rayspec.CertificateContainer)
}

// dnsNames returns the names by which a pod is called: for a head, those of its Services.
func (b *podBuilder) dnsNames() []string {
	namespace, spec := b.cluster.Namespace, &b.pod.Spec
	var services, names []string
	if b.group.IsHead {
		services = append(services, rayspec.HeadServiceName(b.cluster))
		if origin := b.cluster.Labels[rayv1.LabelOriginatedName]; origin != "" {
			services = append(services, rayspec.StableHeadServiceName(origin))
		}
	}
	if spec.Hostname != "" && spec.Subdomain != "" {
		services = append(services, spec.Hostname+"."+spec.Subdomain)
	}
	for _, name := range services {
		qualified := name + "." + namespace
		names = append(names, name, qualified, qualified+".svc", b.options.serviceHost(namespace, name))
	}
	return names
}
