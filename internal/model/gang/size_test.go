package gang

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/limits"
)

func TestAPodIsCountedAsASchedulerCountsIt(t *testing.T) {
	const (
		app     = `containers: [{resources: {requests: {cpu: 1}}}]`
		sidecar = `{restartPolicy: Always, resources: {requests: {cpu: 2}}}`
		setUp   = `{resources: {limits: {cpu: 2}}}`
	)
	for _, c := range []struct{ pod, want string }{
		{`containers: [{}, {resources: {requests: {cpu: 0}}}]`, "1 pods"},
		{
			`containers: [{resources: {requests: {cpu: 1}, limits: {cpu: 4, nvidia.com/gpu: 8}}}]`,
			"1 pods (cpu 1, nvidia.com/gpu 8)",
		},
		{app + `, initContainers: [{resources: {limits: {cpu: 500m, memory: 1Gi}}}]`, "1 pods (cpu 1, memory 1Gi)"},
		{app + `, initContainers: [` + setUp + `, ` + sidecar + `]`, "1 pods (cpu 3)"},
		{app + `, initContainers: [` + sidecar + `, ` + setUp + `]`, "1 pods (cpu 4)"},
		{app + `, overhead: {cpu: 250m}`, "1 pods (cpu 1250m)"},
		{app + `, resources: {limits: {cpu: 8, memory: 2Gi}}`, "1 pods (cpu 1, memory 2Gi)"},
		{app + `, resources: {requests: {cpu: 6}}`, "1 pods (cpu 6)"},
	} {
		if got := (size{1, limits.PodRequests(decode[corev1.PodSpec](t, "{"+c.pod+"}"))}).String(); got != c.want {
			t.Errorf("%s: got %s, want %s", c.pod, got, c.want)
		}
	}
}

func TestAGroupCountsThePodsAsTheyWillBeCreated(t *testing.T) {
	for name, c := range map[string]struct{ labels, spec, group, want string }{
		"hosts":            {group: "replicas: 2, numOfHosts: 4", want: `{minMember: 9, minResources: {cpu: "9"}}`},
		"beyond its bound": {group: "replicas: 9, maxReplicas: 2", want: `{minMember: 3, minResources: {cpu: "3"}}`},
		"below its bound":  {group: "replicas: 0, minReplicas: 2", want: `{minMember: 3, minResources: {cpu: "3"}}`},
		"suspended group": {
			group: "replicas: 2, minReplicas: 2, suspend: true", want: `{minMember: 1, minResources: {cpu: "1"}}`,
		},
		"opted out": {labels: optOut, group: "replicas: 2", want: `{minMember: 1}`},
		"autoscaler": {
			spec: "enableInTreeAutoscaling: true", group: "replicas: 5, minReplicas: 1",
			want: `{minMember: 2, minResources: {cpu: 2500m, memory: 512Mi}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, Volcano{}, c.labels, c.spec, c.group)
			f.wantWrites(t, "Create PodGroup ray-c-pg")
			f.wantSpec(t, c.want)
			f.wantWrites(t, "")
		})
	}
}

func TestTheOperatorsOwnContainersAreCounted(t *testing.T) {
	f := newFixture(t, Volcano{}, "", "", "replicas: 2")
	f.options.NoWaitForHead = false
	f.options.WorkerSidecars = []corev1.Container{
		*decode[corev1.Container](t, "{name: side, resources: {requests: {cpu: 100m}}}"),
	}
	f.sync(f.gang())
	f.wantSpec(t, `{minMember: 3, minResources: {cpu: 3200m, memory: 512Mi}}`)
}

func TestAGangDoesNotWaitForPodsThatWereMadeBeforeIt(t *testing.T) {
	f := newFixture(t, Plugins{}, "", "", "replicas: 3")
	f.addPods("node", "headgroup", "w")
	f.cluster.Labels = map[string]string{labelEnabled: "true"}
	f.addPods("", "w", "w")
	f.sync(f.gang())
	f.wantSpec(t, `{minMember: 2, minResources: {cpu: "2"}}`)

	f.pods[1].Status.Phase = corev1.PodFailed
	f.sync(f.gang())
	f.wantSpec(t, `{minMember: 3, minResources: {cpu: "3"}}`)
}
