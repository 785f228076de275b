package integration

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/view"
	"github.com/remora-ray/remora/test/harness"
)

const readAndWrite = "create delete get list patch watch"

// beyondEdit holds each right of the operator's that Kubernetes' edit role lacks, under the reason why a
// tenant gains nothing by it. docs/reference/permissions.md says the same to users.
var beyondEdit = map[string]string{
	// The admission policy asks for the same right.
	"gateways.gateway.networking.k8s.io":   readAndWrite,
	"httproutes.gateway.networking.k8s.io": readAndWrite,
	"pods/resize":                          "patch",
	// Volcano makes such a group, in any queue, for any pod. The admission policy guards its priority.
	"podgroups.scheduling.volcano.sh": "create get list patch watch",
	// They only hold the size of the cluster's own gang.
	"podgroups.scheduling.k8s.io":   readAndWrite,
	"workloads.scheduling.k8s.io":   readAndWrite,
	"podgroups.scheduling.x-k8s.io": readAndWrite,
	// They give some of edit's rights to an account that edit can act as. No wider Role is bound.
	"rolebindings.rbac.authorization.k8s.io": readAndWrite,
	"roles.rbac.authorization.k8s.io":        readAndWrite,
	// OpenShift's edit has it, and no other platform has Routes.
	"routes.route.openshift.io": readAndWrite,
	// The operator's own records about the tenant's object.
	"events.events.k8s.io":          "create patch",
	"rayclusters/finalizers.ray.io": "update",
	"raycronjobs/finalizers.ray.io": "update",
	"rayjobs/finalizers.ray.io":     "update",
	"rayservices/finalizers.ray.io": "update",
	"rayclusters/status.ray.io":     "patch",
	"raycronjobs/status.ray.io":     "patch",
	"rayjobs/status.ray.io":         "patch",
	"rayservices/status.ray.io":     "patch",

	"rayclusterpools/finalizers.remora.ray.io": "update",
	"rayclusterpools/status.remora.ray.io":     "patch",
}

// member binds a built-in role to the user of the same name, and returns the namespace as that user has it.
func (e *Env) member(role string) *Env {
	e.T.Helper()
	_, err := e.Kubectl("create", "rolebinding", role, "--clusterrole", role, "--user", role)
	e.Must(err)
	e.awaitRight(role, "list", rayv1.GroupVersion.Group, "rayjobs")
	if role != "view" {
		e.awaitRight(role, "create", rayv1.GroupVersion.Group, "rayjobs")
		e.awaitRight(role, "list", "", "pods")
	}
	config := AdminConfig()
	config.Impersonate.UserName = role
	theirs, err := harness.NewClient(config)
	e.Must(err)
	namespace := *e.Namespace
	namespace.Client = client.NewNamespacedClient(theirs, e.Name)
	return &Env{&namespace}
}

func (e *Env) may(user, verb, group, resource string) bool {
	e.T.Helper()
	resource, subresource, _ := strings.Cut(resource, "/")
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user, ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: e.Name, Verb: verb, Group: group, Resource: resource, Subresource: subresource,
		},
	}}
	e.Must(plane.admin.Create(e.T.Context(), review))
	return review.Status.Allowed
}

func (e *Env) awaitRight(user, verb, group, resource string) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("%s's right to %s %s", user, verb, resource), func() error {
		if !e.may(user, verb, group, resource) {
			return errors.New("it is refused")
		}
		return nil
	})
}

// lacks lists the rights in some rules that a user does not have, as verbs by resource.
func (e *Env) lacks(user string, rules []rbacv1.PolicyRule) map[string]string {
	e.T.Helper()
	lacked := map[string]string{}
	for _, rule := range rules {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				key := schema.GroupResource{Group: group, Resource: resource}.String()
				for _, verb := range rule.Verbs {
					if !e.may(user, verb, group, resource) {
						lacked[key] = strings.TrimSpace(lacked[key] + " " + verb)
					}
				}
			}
		}
	}
	return lacked
}

func TestEachRightOfTheOperatorsThatEditLacksIsAccountedFor(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.member("edit")
	text, err := os.ReadFile(harness.Path("charts/remora/files/role.yaml"))
	env.Must(err)
	var role rbacv1.ClusterRole
	env.Must(yaml.UnmarshalStrict(text, &role))
	if diff := cmp.Diff(beyondEdit, env.lacks("edit", role.Rules)); diff != "" {
		t.Errorf("see that no tenant can have the operator use a new right, and list it (-listed +found):\n%s", diff)
	}
}

func TestViewWritesNothingAndNoMemberWritesAStatus(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	for role, writes := range map[string]bool{"view": false, "edit": true, "admin": true} {
		env.member(role)
		for _, of := range view.Kinds {
			group, kind := of.GroupVersionKind().Group, of.Resource()
			for _, verb := range []string{"get", "list", "watch", "create", "update", "patch", "delete"} {
				reads := slices.Contains([]string{"get", "list", "watch"}, verb)
				got := []bool{env.may(role, verb, group, kind), env.may(role, verb, group, kind+"/status")}
				if want := []bool{reads || writes, reads}; !slices.Equal(got, want) {
					t.Errorf("%s may %s %s and their status: %v, want %v", role, verb, kind, got, want)
				}
			}
		}
	}
}

const autoscalingSpec = `{enableInTreeAutoscaling: true, headGroupSpec: {rayStartParams: {},
  template: {spec: {containers: [{name: ray, image: ray, resources: {limits: {cpu: 1}}}]}}}}`

func autoscalingCluster(name string) string {
	return "apiVersion: ray.io/v1\nkind: RayCluster\nmetadata: {name: " + name + "}\nspec: " + autoscalingSpec
}

func TestTheAutoscalerGetsNoRightThatEditLacks(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	editor := env.member("edit")
	_, err := env.Kubectl("create", "role", "team-lead", "--verb=create", "--resource=rolebindings")
	env.Must(err)
	_, err = env.Kubectl("create", "role", "by-hand", "--verb=get,list,watch", "--resource=pods")
	env.Must(err)
	env.StartOperator()

	for _, name := range []string{"plain", "by-hand", "team-lead"} {
		editor.Apply(autoscalingCluster(name))
	}
	for _, name := range []string{"plain", "by-hand"} {
		harness.AwaitExists[rbacv1.RoleBinding](env.Namespace, name)
		if lacked := env.lacks("edit", harness.Get[rbacv1.Role](env.Namespace, name).Rules); len(lacked) > 0 {
			t.Errorf("the head of %s may %v", name, lacked)
		}
	}
	harness.Await(env.Namespace, "team-lead", "the refusal", func(cluster *rayv1.RayCluster) bool {
		return strings.Contains(cluster.Status.Cause, "more than the autoscaler needs (create rolebindings")
	})
	if _, err := harness.TryGet[rbacv1.RoleBinding](env.Namespace, "team-lead"); err == nil {
		t.Error("the cluster's account was bound to the Role that it is named after")
	}

	// The operator's own write of the job's cluster passes the admission policy.
	env.Apply(`{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: grows, annotations: {ray.io/ippr: "{}"}},
  spec: {entrypoint: "true", rayClusterSpec: ` + autoscalingSpec + "}}")
	job := harness.Await(env.Namespace, "grows", "a cluster's name", func(job *rayv1.RayJob) bool {
		return job.Status.RayClusterName != ""
	})
	role := harness.AwaitExists[rbacv1.Role](env.Namespace, job.Status.RayClusterName)
	if diff := cmp.Diff(map[string]string{"pods/resize": "patch"}, env.lacks("edit", role.Rules)); diff != "" {
		t.Errorf("an administrator's job that resizes pods (-want +got):\n%s", diff)
	}
}
