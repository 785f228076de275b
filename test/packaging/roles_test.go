package packaging

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

// aggregatedTo lists what a release adds to a built-in role, as sorted "verb resource".
func (r release) aggregatedTo(t *testing.T, builtIn string) []string {
	t.Helper()
	var rights []string
	for key, object := range r {
		if object.GetLabels()["rbac.authorization.k8s.io/aggregate-to-"+builtIn] != "true" {
			continue
		}
		var role rbacv1.ClusterRole
		r.decode(t, key, &role)
		for _, rule := range role.Rules {
			for _, group := range rule.APIGroups {
				for _, resource := range rule.Resources {
					for _, verb := range rule.Verbs {
						rights = append(rights, verb+" "+group+"/"+resource)
					}
				}
			}
		}
	}
	slices.Sort(rights)
	return rights
}

func TestTheBuiltInRolesGainEveryKindAndNoWriteOfAStatus(t *testing.T) {
	reads := []string{"get events.k8s.io/events", "list events.k8s.io/events", "watch events.k8s.io/events"}
	var writes []string
	for _, plural := range plurals {
		resource := groupOf(plural) + "/" + plural
		for _, verb := range []string{"get", "list", "watch"} {
			reads = append(reads, verb+" "+resource, verb+" "+resource+"/status")
		}
		for _, verb := range []string{"create", "update", "patch", "delete", "deletecollection"} {
			writes = append(writes, verb+" "+resource)
		}
	}
	r, both := render(t, ""), slices.Concat(reads, writes)
	for role, want := range map[string][]string{"view": reads, "edit": both, "admin": both} {
		if diff := cmp.Diff(slices.Sorted(slices.Values(want)), r.aggregatedTo(t, role)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", role, diff)
		}
	}
}

func TestAnInstallThatMakesNoClusterRoleLeavesTheBuiltInRolesAloneUnlessAsked(t *testing.T) {
	for values, want := range map[string]bool{
		`aggregateRoles: null`:                                 true,
		`aggregateRoles: false`:                                false,
		`rbacEnable: false`:                                    false,
		`singleNamespaceInstall: true`:                         false,
		`{singleNamespaceInstall: true, aggregateRoles: true}`: true,
	} {
		if got := len(render(t, values).aggregatedTo(t, "edit")) > 0; got != want {
			t.Errorf("with %q, edit gains the Ray kinds = %t", values, got)
		}
	}
}

func TestTheAdmissionPolicyComesWithTheRolesAndGuardsOnlyWhatTheOperatorDoes(t *testing.T) {
	for values, want := range map[string]int{
		``:                                2,
		`admissionPolicy: null`:           2,
		`batchScheduler: {name: volcano}`: 3,
		`admissionPolicy: false`:          0,
		`aggregateRoles: false`:           0,
		`singleNamespaceInstall: true`:    0,
	} {
		var policy admissionregistrationv1.ValidatingAdmissionPolicy
		if r := render(t, values); r["ValidatingAdmissionPolicyBinding /remora.ops"] != nil {
			r.decode(t, "ValidatingAdmissionPolicy /remora.ops", &policy)
		}
		if got := len(policy.Spec.Validations); got != want {
			t.Errorf("with %q it makes %d checks, want %d", values, got, want)
		}
	}
}
