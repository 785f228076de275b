package preflight

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestKubeRayIsAnObstacleUnlessRemoraWillWaitForItsLease(t *testing.T) {
	deployment := func(container corev1.Container) []*appsv1.Deployment {
		d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "ray"}}
		d.Spec.Template.Spec.Containers = []corev1.Container{container}
		return []*appsv1.Deployment{d}
	}
	lease := func(age time.Duration) []*coordinationv1.Lease {
		spec := coordinationv1.LeaseSpec{
			HolderIdentity:       new("ray-1_a"),
			LeaseDurationSeconds: new(int32(15)),
			RenewTime:            new(metav1.NewMicroTime(now.Add(-age))),
		}
		return []*coordinationv1.Lease{{ObjectMeta: metav1.ObjectMeta{Namespace: "ops"}, Spec: spec}}
	}
	kubeRay := deployment(corev1.Container{Name: "kuberay-operator", Image: "mirror/renamed"})
	remora := deployment(corev1.Container{Name: "kuberay-operator", Image: "remora/operator"})
	for name, test := range map[string]struct {
		operatorSigns
		leaseNamespace string
		want           int
	}{
		"KubeRay":               {operatorSigns{deployments: kubeRay, leases: lease(0)}, "", ExitKubeRayRuns},
		"sharing the Lease":     {operatorSigns{deployments: kubeRay, leases: lease(0)}, "ops", ExitSafe},
		"without an election":   {operatorSigns{deployments: kubeRay}, "ops", ExitKubeRayRuns},
		"outside the cluster":   {operatorSigns{leases: lease(0)}, "", ExitKubeRayRuns},
		"a Lease that ran out":  {operatorSigns{leases: lease(time.Minute)}, "", ExitSafe},
		"Remora in its place":   {operatorSigns{deployments: remora, leases: lease(0)}, "", ExitSafe},
		"a webhook left behind": {operatorSigns{webhooks: []string{"old"}}, "", ExitKubeRayRuns},
	} {
		var report Report
		report.Obstacles, report.Notes = test.describe(test.leaseNamespace, now)
		if got := report.ExitStatus(); got != test.want {
			t.Errorf("%s: exit status %d, want %d: %+v", name, got, test.want, report)
		}
	}
}
