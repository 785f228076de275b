package packaging

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/history"
)

func TestTheServerReadsOnlyWhereItWatches(t *testing.T) {
	for values, want := range map[string][]string{
		``: {"ClusterRole /remora-server.ops"},
		`{singleNamespaceInstall: true, watchNamespace: [a, b]}`: {
			"Role a/remora-server", "Role b/remora-server",
		},
		`{singleNamespaceInstall: true, crNamespacedRbacEnable: false}`: nil,
		`rbacEnable: false`: nil,
	} {
		r := render(t, values, "--set=server.enabled=true")
		var got []string
		for key, object := range r {
			if !strings.HasSuffix(object.GetKind(), "Role") || !strings.Contains(key, "remora-server") {
				continue
			}
			var role rbacv1.ClusterRole
			r.decode(t, key, &role)
			for _, rule := range role.Rules {
				if slices.Contains(rule.Resources, "secrets") {
					got = append(got, key)
				}
				if slices.Contains(rule.Resources, "pods/proxy") {
					t.Errorf("with %q, %s grants the proxy", values, key)
				}
			}
		}
		if diff := cmp.Diff(want, slices.Sorted(slices.Values(got))); diff != "" {
			t.Errorf("with %q (-want +got):\n%s", values, diff)
		}
	}
}

func TestReadersAreToldWhereTheServerIsAndWhatItWatches(t *testing.T) {
	for values, names := range map[string][]string{
		``:                       {"ops/remora-server"},
		`watchNamespace: [a, b]`: {"ops/remora-server/a", "ops/remora-server/b"},
	} {
		var role rbacv1.ClusterRole
		render(t, values).decode(t, "ClusterRole /remora-server-reader.ops", &role)
		want := []rbacv1.PolicyRule{{
			APIGroups: []string{v1alpha1.GroupVersion.Group}, Resources: []string{history.FinderResource},
			Verbs: []string{history.FinderVerb}, ResourceNames: names,
		}}
		if diff := cmp.Diff(want, role.Rules); diff != "" {
			t.Errorf("with %q (-want +got):\n%s", values, diff)
		}
	}
}

func TestNamedReadersReplaceEveryone(t *testing.T) {
	r := render(t, `server: {readers: [{kind: Group, name: research}]}`)
	for _, key := range []string{
		"RoleBinding ops/remora-server-reader", "ClusterRoleBinding /remora-server-reader.ops",
	} {
		var binding rbacv1.RoleBinding
		r.decode(t, key, &binding)
		if diff := cmp.Diff([]rbacv1.Subject{{Kind: "Group", Name: "research"}}, binding.Subjects); diff != "" {
			t.Errorf("%s (-want +got):\n%s", key, diff)
		}
	}
}
