package limits

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	var value T
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return &value
}

func TestAnAddedContainerChangesNoMoreThanItMust(t *testing.T) {
	const (
		ours   = "{name: ours, resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: 1, memory: 256Mi}}}"
		alone  = "{containers: [" + ours + "]}"
		beside = "{containers: [{name: ray, resources: {limits: {cpu: 2}}}, " + ours + "]}"
		before = "{containers: [{name: ray, resources: {requests: {cpu: 4}}}], initContainers: [" + ours + "]}"
	)
	for _, c := range []struct{ pod, item, want string }{
		{alone, "type: Container, max: {cpu: 4, memory: 1Gi}", "100m-1 64Mi-256Mi fits"},
		{alone, "type: Container, max: {memory: 128Mi}", "100m-1 64Mi-128Mi fits"},
		{alone, "type: Container, max: {memory: 32Mi}", "100m-1 64Mi-64Mi refused"},
		{alone, "type: Container, min: {cpu: 250m, memory: 1Gi}", "250m-1 1Gi-1Gi fits"},
		{alone, "type: Container, maxLimitRequestRatio: {cpu: 3, memory: 1}", "334m-1 256Mi-256Mi fits"},
		{alone, "type: Pod, min: {cpu: 2}", "2-2 64Mi-256Mi fits"},
		{beside, "type: Pod, max: {cpu: 2500m}", "100m-500m 64Mi-256Mi fits"},
		{beside, "type: Pod, max: {cpu: 2}", "100m-100m 64Mi-256Mi refused"},
		{before, "type: Pod, min: {cpu: 2}", "100m-2 64Mi-256Mi fits"},
	} {
		pod := decode[corev1.PodSpec](t, c.pod)
		ranges := Ranges{*decode[corev1.LimitRange](t, "{metadata: {name: caps}, spec: {limits: [{"+c.item+"}]}}")}
		ranges.Fit(pod, "ours")
		all, verdict := containers(pod), "fits"
		if len(ranges.Check(pod)) > 0 {
			verdict = "refused"
		}
		r := all[len(all)-1].Resources
		got := fmt.Sprintf("%s-%s %s-%s %s",
			r.Requests.Cpu(), r.Limits.Cpu(), r.Requests.Memory(), r.Limits.Memory(), verdict)
		if got != c.want {
			t.Errorf("{%s} gave %s, want %s", c.item, got, c.want)
		}
	}
}

func TestAQuotaCoversOnlyThePodsInItsScopes(t *testing.T) {
	pod := decode[corev1.PodSpec](t,
		"{priorityClassName: low, containers: [{name: ray, resources: {limits: {cpu: 1}}}]}")
	const class = "scopeSelector: {matchExpressions: [{scopeName: PriorityClass, "
	for scopes, want := range map[string]bool{
		"": true, "scopes: [NotTerminating, NotBestEffort]": true,
		"scopes: [Terminating]": false, "scopes: [BestEffort]": false,
		"scopes: [CrossNamespacePodAffinity]":       false,
		class + "operator: In, values: [low]}]}":    true,
		class + "operator: In, values: [high]}]}":   false,
		class + "operator: NotIn, values: [low]}]}": false,
	} {
		if got := Covers(decode[corev1.ResourceQuota](t, "spec: {"+scopes+"}"), pod); got != want {
			t.Errorf("{%s}: got %v", scopes, got)
		}
	}
}
