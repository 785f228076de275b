package preflight

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

func headOf(cluster *rayv1.RayCluster) *corev1.Pod {
	head := manifest.Pod(cluster, rayspec.HeadGroup(&cluster.Spec), manifest.Options{})
	head.Name = head.GenerateName + "x7k2p"
	return head
}

func TestWhatAClusterTakesBackOrSharesIsNamed(t *testing.T) {
	const kind = rayv1.KindRayCluster
	cluster := parse[rayv1.RayCluster](t, "spec: {headGroupSpec: {"+template+"}}")
	orphan, service := headOf(cluster), manifest.HeadService(cluster, nil, manifest.Options{})
	orphan.OwnerReferences, service.OwnerReferences = nil, nil
	expect(t, "a restored head", kind, Write, "takes back its pods", cluster, orphan)
	expect(t, "a restored Service", kind, Write, "it-head-svc has no owner, and is taken back", cluster, service)
	expect(t, "a doubled head", kind, Restart, "no need of", cluster, orphan, headOf(cluster))

	service.Labels, service.Spec.Selector = nil, map[string]string{rayv1.LabelCluster: "it-x7k2p"}
	expect(t, "a RayService's Service", kind, Refusal, "leads to another head", cluster, service)

	cluster.Spec.GcsFaultToleranceOptions = &rayv1.GcsFaultToleranceOptions{RedisAddress: "redis", ExternalStorageNamespace: "prod"}
	other := cluster.DeepCopy()
	other.Name, other.UID = "other", "other"
	expect(t, "shared keys", kind, Refusal, "shares its keys", cluster, headOf(cluster), other, headOf(other))

	cluster.Spec.GcsFaultToleranceOptions.RedisAddress, cluster.Spec.Suspend = "10.0.0.9:6379", new(true)
	standby := cluster.DeepCopy()
	standby.Namespace, standby.UID = "standby", "standby"
	expect(t, "keys shared across namespaces", kind, Refusal, "until the other is deleted", cluster, standby)
}

func TestAClusterThatGetsNoHeadIsNotSaidToStart(t *testing.T) {
	cluster := parse[rayv1.RayCluster](t, "spec: {headGroupSpec: {"+template+"}}")
	cluster.Spec.GcsFaultToleranceOptions = &rayv1.GcsFaultToleranceOptions{RedisAddress: "redis", ExternalStorageNamespace: "prod"}
	other := cluster.DeepCopy()
	other.Name, other.UID = "other", "other"
	service := manifest.HeadService(other, nil, manifest.Options{})
	service.Name = rayspec.HeadServiceName(cluster)
	for want, rivals := range map[string][]change.Object{
		"is started": nil, "gets no new pod": {service}, "gets no new head": {other, headOf(other)},
	} {
		all := newFleet()
		for _, object := range append(rivals, cluster) {
			all.add(object)
		}
		notes := strings.Join(all.judge(Options{}, now)[0].Notes, "; ")
		if !strings.Contains(notes, want) || rivals != nil && strings.Contains(notes, "is started") {
			t.Errorf("want only %q, got %q", want, notes)
		}
	}
}
