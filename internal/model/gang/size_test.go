package gang

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/limits"
)

func TestAPodIsCountedAsASchedulerCountsIt(t *testing.T) {
	const one, sidecar = `{resources: {requests: {cpu: 1}}}`, `{restartPolicy: Always, resources: {requests: {cpu: 2}}}`
	for pod, want := range map[string]string{
		`containers: [{}, {resources: {requests: {cpu: 0}}}]`:                                             "1 pods",
		`containers: [{resources: {requests: {cpu: 1}, limits: {cpu: 4, nvidia.com/gpu: 8}}}]`:            "1 pods (cpu 1, nvidia.com/gpu 8)",
		`{containers: [` + one + `], initContainers: [{resources: {limits: {cpu: 500m, memory: 1Gi}}}]}`:  "1 pods (cpu 1, memory 1Gi)",
		`{containers: [` + one + `], initContainers: [{resources: {limits: {cpu: 2}}}, ` + sidecar + `]}`: "1 pods (cpu 3)",
		`{containers: [` + one + `], initContainers: [` + sidecar + `, {resources: {limits: {cpu: 2}}}]}`: "1 pods (cpu 4)",
		`{containers: [` + one + `], overhead: {cpu: 250m}}`:                                              "1 pods (cpu 1250m)",
		`{containers: [` + one + `], resources: {limits: {cpu: 8, memory: 2Gi}}}`:                         "1 pods (cpu 1, memory 2Gi)",
		`{containers: [` + one + `], resources: {requests: {cpu: 6}}}`:                                    "1 pods (cpu 6)",
	} {
		if got := (size{1, limits.PodRequests(decode[corev1.PodSpec](t, pod))}).String(); got != want {
			t.Errorf("%s: got %s, want %s", pod, got, want)
		}
	}
}

func TestAGroupCountsThePodsAsTheyWillBeCreated(t *testing.T) {
	for name, c := range map[string]struct{ labels, spec, group, want string }{
		"hosts":            {group: "replicas: 2, numOfHosts: 4", want: `{minMember: 9, minResources: {cpu: "9"}}`},
		"beyond its bound": {group: "replicas: 9, maxReplicas: 2", want: `{minMember: 3, minResources: {cpu: "3"}}`},
		"below its bound":  {group: "replicas: 0, minReplicas: 2", want: `{minMember: 3, minResources: {cpu: "3"}}`},
		"suspended group":  {group: "replicas: 2, minReplicas: 2, suspend: true", want: `{minMember: 1, minResources: {cpu: "1"}}`},
		"opted out":        {labels: optOut, group: "replicas: 2", want: `{minMember: 1}`},
		"autoscaler": {
			spec: "enableInTreeAutoscaling: true", group: "replicas: 5, minReplicas: 1", want: `{minMember: 2, minResources: {cpu: 2500m, memory: 512Mi}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, Volcano{}, c.labels, c.spec, c.group)
			b.wantWrites(t, "Create PodGroup ray-c-pg")
			b.wantSpec(t, c.want)
			b.wantWrites(t, "")
		})
	}
}

func TestTheOperatorsOwnContainersAreCounted(t *testing.T) {
	b := newBench(t, Volcano{}, "", "", "replicas: 2")
	b.options.NoWaitForHead = false
	b.options.WorkerSidecars = []corev1.Container{*decode[corev1.Container](t, "{name: side, resources: {requests: {cpu: 100m}}}")}
	b.sync(b.gang())
	b.wantSpec(t, `{minMember: 3, minResources: {cpu: 3200m, memory: 512Mi}}`)
}

func TestAGangDoesNotWaitForPodsThatWereMadeBeforeIt(t *testing.T) {
	b := newBench(t, Plugins{}, "", "", "replicas: 3")
	b.addPods("node", "headgroup", "w")
	b.cluster.Labels = map[string]string{labelEnabled: "true"}
	b.addPods("", "w", "w")
	b.sync(b.gang())
	b.wantSpec(t, `{minMember: 2, minResources: {cpu: "2"}}`)

	b.pods[1].Status.Phase = corev1.PodFailed
	b.sync(b.gang())
	b.wantSpec(t, `{minMember: 3, minResources: {cpu: "3"}}`)
}
