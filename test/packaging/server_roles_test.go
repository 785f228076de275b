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
				if slices.Contains(rule.Resources, "secrets") && len(rule.ResourceNames) == 0 {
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

func TestTheServersDangerousRightsAreNarrowAndGivenOnlyIfNeeded(t *testing.T) {
	const (
		reviews = `{apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}`
		webhook = `{apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations],
  resourceNames: [remora-server-witness.ops], verbs: [get, patch]}`
		anyone = `{apiGroups: [""], resources: [users, groups], verbs: [impersonate]}`
	)
	for values, want := range map[string][]string{
		withOIDC + `}`:                                 {reviews, webhook},
		`usage: {witness: false}`:                      {reviews},
		withOIDC + `, impersonate: {prefix: "oidc:"}}`: {reviews, webhook, anyone},
	} {
		r := renderServer(t, values, "--set=singleNamespaceInstall=true,server.enabled=true")
		r.expect(t, "ClusterRole /remora-server.ops", "rules", "["+strings.Join(want, ",")+"]")
		r.expect(t, "Role ops/remora-server-ca", "rules", `[
  {apiGroups: [""], resources: [secrets], resourceNames: [remora-server-tls], verbs: [get, update]},
  {apiGroups: [""], resources: [configmaps], resourceNames: [remora-server-ca], verbs: [get, update]}]`)
		for _, kind := range []string{"ValidatingWebhookConfiguration", "ValidatingAdmissionPolicyBinding"} {
			if made := r[kind+" /remora-server-witness.ops"] != nil; made != slices.Contains(want, webhook) {
				t.Errorf("with %q, a %s is made = %t", values, kind, made)
			}
		}
	}
}

func TestTheWitnessHearsOfCreationsWhereTheServerWatchesAndHoldsUpNone(t *testing.T) {
	render(t, `{watchNamespace: [a, b], serviceAccount: {name: runner}}`).expect(t,
		"ValidatingWebhookConfiguration /remora-server-witness.ops", "webhooks", `
- name: witness.remora.ray.io
  admissionReviewVersions: [v1]
  sideEffects: NoneOnDryRun
  failurePolicy: Ignore
  timeoutSeconds: 2
  clientConfig: {service: {namespace: ops, name: remora-server, port: 8443, path: /witness}}
  rules:
    - {apiGroups: [ray.io], apiVersions: [v1], operations: [CREATE],
       resources: [rayclusters, raycronjobs, rayjobs, rayservices]}
    - {apiGroups: [remora.ray.io], apiVersions: [v1alpha1], operations: [CREATE], resources: [rayclusterpools]}
  matchConditions:
    - {name: not-the-operator, expression: "request.userInfo.username != 'system:serviceaccount:ops:runner'"}
  namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [a, b]}]}`)
}
