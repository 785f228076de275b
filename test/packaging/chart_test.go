package packaging

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestValuesBecomeFlags(t *testing.T) {
	const (
		metrics   = "--enable-metrics=true"
		logs      = "--log-stdout-encoder=json"
		submitter = "--submitter-image=remora/submitter:dev"
	)
	for values, want := range map[string][]string{
		``: {metrics, logs, submitter},
		`image: {repository: "registry.example:5000/team/operator", tag: 20260101}`: {
			metrics, logs, "--submitter-image=registry.example:5000/team/submitter:20260101",
		},
		`image: {tag: v1.7.0}`: {metrics, logs, submitter},
		`{enabled: true, kubeClient: null, batchScheduler: null, reconcileConcurrency: null}`: {
			metrics, logs, submitter,
		},
		`image: {repository: team/renamed}`: {metrics, logs},
		`submitterImage: {repository: team/small, tag: v1}`: {
			metrics, logs, "--submitter-image=team/small:v1",
		},
		`{submitterImage: {enabled: false}, metrics: {enabled: false}}`: {logs},
		`{singleNamespaceInstall: true, extraArgs: [--zap-devel]}`: {
			metrics, logs, submitter, "--watch-namespace=ops", "--zap-devel",
		},
		`{reconcileConcurrency: 4, kubeClient: {qps: 2.5, burst: 1000000}}`: {
			"--burst=1000000", metrics, logs, "--qps=2.5", "--reconcile-concurrency=4", submitter,
		},
		`{leaderElectionEnabled: false, useKubernetesProxy: true, watchNamespace: [a, b]}`: {
			"--enable-leader-election=false", metrics, logs, submitter, "--use-kubernetes-proxy=true",
			"--watch-namespace=a,b",
		},
		`{batchScheduler: {name: volcano}, env: null,
  featureGates: [{name: A, enabled: true}, {name: B, enabled: false}]}`: {
			"--batch-scheduler=volcano", metrics, "--feature-gates=A=true,B=false", logs, submitter,
		},
		`logging: {baseDir: /var/log/, fileName: operator.log, fileEncoder: console, sizeLimit: 1Gi}`: {
			metrics, "--log-file-encoder=console", "--log-file-path=/var/log/operator.log", logs, submitter,
		},
	} {
		got := render(t, values, withoutServer).deployment(t).Spec.Template.Spec.Containers[0].Args
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("flags for %q (-want +got):\n%s", values, diff)
		}
	}
}

func TestABadValueIsRefusedByName(t *testing.T) {
	for values, want := range map[string]string{
		`watchNamespaces: [a]`:                        "watchNamespaces",
		`watchNamespace: ["a,b"]`:                     "watchNamespace",
		`serviceAccount: {create: false}`:             "serviceAccount.name",
		`{replicas: 2, leaderElectionEnabled: false}`: "leaderElectionEnabled",
		`reconcileConcurrency: 0`:                     "reconcileConcurrency",
		`kubeClient: {qps: fast}`:                     "qps",
		`batchScheduler: {name: vulcan}`:              "batchScheduler",
	} {
		if _, err := template(t, values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want an error that names %s, got %v", values, want, err)
		}
	}
}

func TestChangedConfigurationRestartsTheOperator(t *testing.T) {
	first := render(t, `configuration: {defaultPodLabels: {team: a}}`)
	config, _, err := unstructured.NestedString(first["ConfigMap ops/remora-config"].Object, "data", "config.yaml")
	must(t, err)
	want := "apiVersion: config.ray.io/v1alpha1\nkind: Configuration\ndefaultPodLabels:\n  team: a\n"
	if config != want {
		t.Errorf("config.yaml = %q, want %q", config, want)
	}
	pod := first.deployment(t).Spec.Template
	container := pod.Spec.Containers[0]
	flag := "--config=" + container.VolumeMounts[0].MountPath + "/config.yaml"
	if !slices.Contains(container.Args, flag) {
		t.Errorf("%v lacks %s", container.Args, flag)
	}
	if cmp.Equal(pod, render(t, `configuration: {defaultPodLabels: {team: b}}`).deployment(t).Spec.Template) {
		t.Error("the pod template did not change")
	}
}

func TestRightsAreGrantedOnlyWhereTheOperatorWorks(t *testing.T) {
	const election = "RoleBinding ops/remora-leader-election"
	for values, want := range map[string][]string{
		``:                             {"ClusterRoleBinding /remora", election},
		`leaderElectionEnabled: false`: {"ClusterRoleBinding /remora"},
		`rbacEnable: false`:            nil,
		`singleNamespaceInstall: true`: {"RoleBinding ops/remora", election},
		`{singleNamespaceInstall: true, watchNamespace: [a, b]}`: {
			"RoleBinding a/remora", "RoleBinding b/remora", election,
		},
		`{singleNamespaceInstall: true, crNamespacedRbacEnable: false}`: {election},
	} {
		var got []string
		for key := range render(t, values, withoutServer) {
			if strings.Contains(key, "RoleBinding") {
				got = append(got, key)
			}
		}
		slices.Sort(got)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("bindings for %q (-want +got):\n%s", values, diff)
		}
	}
}

func TestTheOperatorHasNoSweepingRight(t *testing.T) {
	var role rbacv1.ClusterRole
	render(t, "").decode(t, "ClusterRole /remora", &role)
	if len(role.Rules) == 0 {
		t.Fatal("the ClusterRole has no rules")
	}
	for _, rule := range role.Rules {
		for _, word := range slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs) {
			if slices.Contains([]string{"*", "bind", "escalate", "impersonate", "pods/exec"}, word) {
				t.Errorf("%q is granted in %v", word, rule)
			}
		}
	}
}

func TestTheProxyIsGrantedOnlyWhenItIsUsed(t *testing.T) {
	for values, want := range map[string]bool{
		``: false, `useKubernetesProxy: true`: true, `extraArgs: [--use-kubernetes-proxy]`: true,
		`extraArgs: [--use-kubernetes-proxy=false]`: false,
	} {
		var role rbacv1.ClusterRole
		render(t, values).decode(t, "ClusterRole /remora", &role)
		for _, resource := range []string{"pods/proxy", "services/proxy"} {
			got := slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool {
				return slices.Contains(rule.Resources, resource)
			})
			if got != want {
				t.Errorf("with %q, %s granted = %t", values, resource, got)
			}
		}
	}
}

func TestPodValuesReachThePodAndLeaveItsSelectorAlone(t *testing.T) {
	r := render(t, `
labels: {team: a, app.kubernetes.io/name: other}
imagePullSecrets: [{name: registry}]
nodeSelector: {pool: system}
tolerations: [{operator: Exists}]
priorityClassName: high
podSecurityContext: {fsGroup: 1}
env: [{name: CLUSTER_DOMAIN, value: example}]
metrics: {serviceMonitor: {enabled: true, namespace: monitoring}}`)
	template := r.deployment(t).Spec.Template
	pod := template.Spec
	got := []any{
		template.Labels["team"], template.Labels["app.kubernetes.io/name"], pod.ImagePullSecrets[0].Name,
		pod.NodeSelector["pool"],
		len(pod.Tolerations), pod.PriorityClassName, *pod.SecurityContext.FSGroup, pod.Containers[0].Env[0].Value,
		*pod.Containers[0].SecurityContext.ReadOnlyRootFilesystem, r["ServiceMonitor monitoring/remora"] != nil,
	}
	diff := cmp.Diff([]any{"a", "remora", "registry", "system", 1, "high", int64(1), "example", true, true}, got)
	if diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
