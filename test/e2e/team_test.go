//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/browser"
	"github.com/remora-ray/remora/test/harness"
)

// restrictNamespace makes the namespace a team's: restricted, with a quota and a LimitRange.
func (e *Env) restrictNamespace(quota, limitRange string) {
	e.T.Helper()
	_, err := e.Kubectl("label", "namespace", e.Name, "pod-security.kubernetes.io/enforce=restricted")
	e.Must(err)
	e.Apply(`{apiVersion: v1, kind: LimitRange, metadata: {name: team}, spec: {limits: [` + limitRange + `]}}`)
	e.Apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {` + quota + `}}}`)
	harness.Await(e.Namespace, "team", "be counted", func(q *corev1.ResourceQuota) bool {
		return len(q.Status.Used) > 0
	})
}

// withRole returns the environment of a new account that has one built-in role in the namespace, and no more.
func (e pluginEnv) withRole(role string) pluginEnv {
	e.T.Helper()
	e.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: %[1]s}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s},
  roleRef: {kind: ClusterRole, name: %[1]s}, subjects: [{kind: ServiceAccount, name: %[1]s}]}`, role))
	token, err := e.Kubectl("create", "token", role)
	e.Must(err)
	config, err := clientcmd.LoadFromFile(filepath.Join(e.home, ".kube", "config"))
	e.Must(err)
	config.AuthInfos = map[string]*clientcmdapi.AuthInfo{role: {Token: strings.TrimSpace(token)}}
	config.Contexts[config.CurrentContext].AuthInfo = role
	own := pluginEnv{e.Env, e.T.TempDir()}
	e.Must(clientcmd.WriteToFile(*config, filepath.Join(own.home, ".kube", "config")))
	return own
}

func TestCoreAMemberRunsAJobInATeamsNamespaceAndAViewerOnlyLooks(t *testing.T) {
	admin := newPluginEnv(t)
	admin.restrictNamespace("requests.cpu: 4, limits.cpu: 4, limits.memory: 7Gi",
		"{type: Container, min: {cpu: 250m}, max: {cpu: 4, memory: 8Gi}, "+
			"default: {cpu: 500m}, maxLimitRequestRatio: {cpu: 2}}")
	member, viewer := admin.withRole("edit"), admin.withRole("view")
	member.write("project/main.py", `import os; print("ran as user", os.getuid())`, 0o644)

	member.start("job", "submit", "--worker-memory", "16Gi", "--", "true").
		expect(1, "LimitRange team allows at most 8Gi")
	submit := []string{"job", "submit", "--name", "first", "--working-dir", "project"}
	if RayVersion != newestRay {
		submit = append(submit, "--ray-version", RayVersion)
	}
	member.start(append(submit, "--", "python", "main.py")...).expect(0, "--head-memory is 3Gi", "ran as user 1000")
	member.start("job", "logs", "first").expect(0, "ran as user 1000")

	cluster := harness.Get[rayv1.RayJob](admin.Namespace, "first").Status.RayClusterName
	viewer.start("get", "jobs").expect(0, "first", "Succeeded")
	viewer.start("status", "rayjob/first").expect(0, "Succeeded")
	for command, refusal := range map[string]string{
		"job submit -- true":                    "create rayjobs",
		"job submit -c " + cluster + " -- true": "Ask an administrator",
		"create cluster own":                    "cannot create",
		"exec " + cluster + " -- true":          "pods/exec",
		"delete rayjob/first --yes":             "cannot delete",
	} {
		viewer.start(strings.Fields(command)...).expect(1, refusal)
	}

	member.run("delete", "rayjob/first", "--yes")
	harness.AwaitGone[rayv1.RayJob](admin.Namespace, "first")
	harness.AwaitGone[rayv1.RayCluster](admin.Namespace, cluster)
}

// The quota leaves Ray the least that the form chooses, and the user is one that the image does not know.
func TestTheFormsAutoscaledJobRunsInATightNamespaceAsAStranger(t *testing.T) {
	env := NewEnv(t)
	env.restrictNamespace("limits.cpu: 2500m, limits.memory: 4Gi",
		"{type: Container, maxLimitRequestRatio: {cpu: 2, memory: 2}}")
	page := browser.Open(env.Namespace, env.startConsole())
	page.Click(".bar a", "New job")
	page.Fill("[name=name]", "tight")
	page.Fill("[name=entrypoint]",
		`python -c 'import os, ray; print("a task ran as", ray.get(ray.remote(lambda: os.getuid()).remote()))'`)
	page.Fill("[name=runAsUser]", "4321")
	page.Click("[name=autoscale]")
	page.Click("[name=keepCluster]")
	page.See("form [role=alert]", "Head CPUs is 500m", "Head Memory is 2Gi", "Workers Memory is 1Gi")
	page.Click("button", "Create the job")
	page.See(".heading", "tight")
	page.Close()

	requireOutcome(env, "tight", rayv1.JobDeploymentStatusComplete, rayv1.JobStatusSucceeded)
	requireSubmitterLog(env, "tight", "a task ran as 4321")
	env.AwaitReadyPods(rayv1.LabelNodeType+"="+rayv1.NodeTypeHead, 1) // With its autoscaler.
}
