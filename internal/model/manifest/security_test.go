package manifest

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/test/fixture"
)

func TestSidecarsAreRestrictedOnlyBesideARestrictedRay(t *testing.T) {
	as := func(user int64) *corev1.SecurityContext {
		security := Restricted()
		security.RunAsUser = &user
		return security
	}
	for name, c := range map[string]struct {
		ray, autoscaler, collector *corev1.SecurityContext
		options                    Options
	}{
		"no context":    {},
		"only not root": {ray: &corev1.SecurityContext{RunAsNonRoot: new(true)}},
		"a user":        {ray: as(7), autoscaler: as(7), collector: as(7)},
		"no user":       {ray: Restricted(), autoscaler: Restricted(), collector: as(RayUser)},
		"OpenShift": {ray: Restricted(), autoscaler: Restricted(), collector: Restricted(),
			options: Options{Routes: true}},
	} {
		cluster := fixture.ClusterWith(t,
			"enableInTreeAutoscaling: true, historyServerOptions: {collectorOptions: {image: collector}}", "", "")
		head := rayspec.HeadGroup(&cluster.Spec)
		head.Ray().SecurityContext = c.ray
		pod := Pod(cluster, head, c.options)
		got := []*corev1.SecurityContext{pod.Spec.Containers[1].SecurityContext, pod.Spec.Containers[2].SecurityContext}
		if diff := cmp.Diff([]*corev1.SecurityContext{c.autoscaler, c.collector}, got); diff != "" {
			t.Errorf("%s\n%s", name, diff)
		}
	}
}
