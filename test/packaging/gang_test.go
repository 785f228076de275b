package packaging

import (
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
)

func TestABatchSchedulersRightsAreGrantedOnlyWhenItIsChosen(t *testing.T) {
	for values, want := range map[string]string{
		`featureGates: [{name: KubernetesWAS, enabled: false}]`: "",
		`featureGates: [{name: KubernetesWAS, enabled: true}]`:  "scheduling.k8s.io",
		`batchScheduler: {name: volcano}`:                       "scheduling.volcano.sh",
		`batchScheduler: {enabled: true}`:                       "scheduling.volcano.sh",
		`batchScheduler: {name: scheduler-plugins}`:             "scheduling.x-k8s.io",
		`batchScheduler: {name: yunikorn}`:                      "",
	} {
		var role rbacv1.ClusterRole
		render(t, values).decode(t, "ClusterRole /remora", &role)
		var granted []string
		for _, rule := range role.Rules {
			if groups := strings.Join(rule.APIGroups, " "); strings.Contains(groups, "scheduling.") {
				granted = append(granted, groups)
			}
		}
		if got := strings.Join(granted, " "); got != want {
			t.Errorf("%s: granted %q, want %q", values, got, want)
		}
	}
}
