package manifest

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/test/fixture"
)

func TestTheHeadsCommandIsKubeRaysToTheSpace(t *testing.T) {
	ray := headOf(fixture.ClusterWith(t, "", "", "resources: {limits: {cpu: 1, memory: 2Gi}}"),
		Options{}).Spec.Containers[0]
	const start = "ray start --head  --block  --dashboard-agent-listen-port=52365  --dashboard-host=0.0.0.0  " +
		"--memory=2147483648  --metrics-export-port=8080  --num-cpus=1 "
	if got := rayspec.FindEnv(ray.Env, "KUBERAY_GEN_RAY_START_CMD").Value; got != start {
		t.Errorf("got %q", got)
	}
	diff := cmp.Diff([]string{
		"/bin/bash", "-c", "--", "ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; exec " + start,
	}, append(ray.Command, ray.Args...))
	if diff != "" {
		t.Error(diff)
	}
}

func TestStartParametersAreDerived(t *testing.T) {
	for _, c := range []struct{ group, container, want, not string }{
		{container: "resources: {requests: {cpu: 1500m, memory: 1Gi}}", want: " --num-cpus=2 ", not: "--memory"},
		{container: "resources: {limits: {amd.com/gpu: 0, nvidia.com/mig-1g.5gb: 3}}", want: " --num-gpus=3 "},
		{container: "resources: {limits: {google.com/tpu: 4}}", want: ` --resources='{"TPU":4}' `},
		{
			container: "resources: {limits: {google.com/tpu: 4, aws.amazon.com/neuroncore: 2}}",
			want:      ` --resources='{"neuron_cores":2}' `,
		},
		{
			group: `rayStartParams: {resources: '"{\"a\": 1}"'}`, container: "resources: {limits: {google.com/tpu: 4}}",
			want: ` --resources='{"TPU":4,"a":1}' `,
		},
		{
			group:     `rayStartParams: {resources: '''{"TPU": 8}'''}`,
			container: "resources: {limits: {google.com/tpu: 4}}", want: ` --resources='{"TPU": 8}' `,
		},
		{
			group: `rayStartParams: {resources: $MINE}`, container: "resources: {limits: {nvidia.com/gpu: 1}}",
			want: " --num-gpus=1  --resources=$MINE ",
		},
		{
			group: `resources: {CPU: "4", GPU: "1", b: "0.5"}`, container: "resources: {limits: {cpu: 1}}",
			want: ` --num-cpus=4  --num-gpus=1  --resources='{"b":0.5}' `,
		},
		{group: `resources: {"it's $(x)": "1"}`, want: ` --resources='{"it\u0027s \u0024(x)":1}' `},
		{group: "labels: {b: '2', a: '1'}", want: " --labels=a=1,b=2 "},
		{
			group: "rayStartParams: {block: 'false', a: 'True', z: 'FALSE', log-color: 'false'}",
			want: " --a  --address=c-head-svc.ns.svc.cluster.local:6379  --block  " +
				"--dashboard-agent-listen-port=52365  --log-color=false ", not: "--z",
		},
		{group: "rayStartParams: {port: '7000'}", want: "cluster.local:7000 "},
		{container: "command: [echo, hi]", want: " echo  hi  && ulimit"},
		{container: "args: [ray start --mine]", want: "ray start --mine", not: "ulimit"},
	} {
		got := workerOf(fixture.ClusterWith(t, "", c.group, c.container), Options{}).Spec.Containers[0].Args[0]
		if !strings.Contains(got, c.want) || (c.not != "" && strings.Contains(got, c.not)) {
			t.Errorf("%s %s: got %q, want %q and not %q", c.group, c.container, got, c.want, c.not)
		}
	}
}

func TestBuildersLeaveTheirArgumentsAlone(t *testing.T) {
	cluster := fixture.ClusterWith(t, fixture.EveryFeature, "rayStartParams: {a: b}, labels: {c: d}",
		"env: [{name: E}], ports: [{containerPort: 1}]")
	cluster.Spec.HeadGroupSpec.Template.Spec.NodeSelector = map[string]string{"pool": "gpu"}
	before := cluster.DeepCopy()
	options := Options{SubmitterImage: "ours", HeadSidecars: []corev1.Container{{Name: "side"}}}
	_ = []any{
		headOf(cluster, options), workerOf(cluster, options), HeadService(cluster, nil, options),
		NetworkPolicies(cluster, Options{}),
		Ingress(cluster), Route(cluster), CleanupJob(cluster, options, 1), DesiredResources(cluster, options),
	}
	if diff := cmp.Diff(before, cluster); diff != "" {
		t.Error(diff)
	}
}

func TestLabelsThatSelectorsNeedCannotBeOverridden(t *testing.T) {
	cluster := fixture.ClusterWith(t, "", "labels: {from: group, ray.io/group: x}", "")
	cluster.Spec.WorkerGroupSpecs[0].Template.Labels = map[string]string{
		"from": "template", rayv1.LabelCluster: "x", rayv1.LabelApplicationName: "mine",
	}
	want := map[string]string{
		rayv1.LabelCluster: "c", rayv1.LabelGroup: "g", rayv1.LabelNodeType: "worker", rayv1.LabelIsRayNode: "yes",
		rayv1.LabelIdentifier:      "c-worker",
		rayv1.LabelApplicationName: "mine", rayv1.LabelCreatedBy: "kuberay-operator", "from": "group", "default": "x",
	}
	diff := cmp.Diff(want,
		workerOf(cluster, Options{DefaultLabels: map[string]string{"from": "operator", "default": "x"}}).Labels)
	if diff != "" {
		t.Error(diff)
	}
}

func TestEveryAutoscalerOptionReachesItsContainer(t *testing.T) {
	cluster := fixture.ClusterWith(t, `tlsOptions: {enabled: true}, enableInTreeAutoscaling: true, autoscalerOptions: {
		image: i, imagePullPolicy: Always, command: [c], args: [a], resources: {limits: {cpu: 2}},
		securityContext: {runAsUser: 7},
		envFrom: [{prefix: P}], env: [{name: MINE}], volumeMounts: [{name: mine, mountPath: /mine}]}`, "",
		"volumeMounts: [{name: my-logs, mountPath: /tmp/ray}]")
	got, options := headOf(cluster, Options{}).Spec.Containers[1], cluster.Spec.AutoscalerOptions
	want := corev1.Container{
		Name: "autoscaler", Image: "i", ImagePullPolicy: corev1.PullAlways, Command: options.Command,
		Args:      options.Args,
		Resources: *options.Resources, SecurityContext: options.SecurityContext, EnvFrom: options.EnvFrom, Env: got.Env,
		VolumeMounts: got.VolumeMounts,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if names := envNames(&got); names[len(names)-1] != "MINE" || !slices.Contains(names, "RAY_USE_TLS") {
		t.Errorf("want the user's variables after ours, got %v", names)
	}
	if diff := cmp.Diff([]string{"ray-tls", "mine", "my-logs"}, mountedVolumes(&got)); diff != "" {
		t.Error(diff)
	}
}

func TestTheAutoscalerInheritsCredentialsThatOnlyTheHeadWasGiven(t *testing.T) {
	cluster := fixture.ClusterWith(t, "enableInTreeAutoscaling: true", "", `
		env: [{name: RAY_USE_TLS, value: "1"}, {name: RAY_TLS_CA_CERT, value: /tls/ca.crt},
			{name: OTHER, value: /data/x}],
		volumeMounts: [{name: tls, mountPath: /tls/}, {name: data, mountPath: /data}]`)
	autoscaler := &headOf(cluster, Options{}).Spec.Containers[1]
	if names := envNames(autoscaler); !slices.Equal(names[len(names)-2:], []string{"RAY_USE_TLS", "RAY_TLS_CA_CERT"}) ||
		!slices.Equal(mountedVolumes(autoscaler), []string{"tls", "ray-logs"}) {
		t.Errorf("got %v and %v", names, mountedVolumes(autoscaler))
	}
}

func TestOnlyTheIssuerSeesTheCAsKey(t *testing.T) {
	cluster := fixture.ClusterWith(t, fixture.EveryFeature, "", "")
	for _, pod := range []*corev1.Pod{
		headOf(cluster, Options{SubmitterImage: "ours"}), workerOf(cluster, Options{SubmitterImage: "ours"}),
	} {
		for i, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			isIssuer := i == 0 && container.Image == "ours"
			if slices.Contains(mountedVolumes(&container), caVolume) != isIssuer {
				t.Errorf("container %s mounts %v", container.Name, mountedVolumes(&container))
			}
		}
	}
	if image := headOf(cluster, Options{}).Spec.InitContainers[0].Image; image != "ray" {
		t.Errorf("with no image of ours the issuer is %q", image)
	}
}

func TestKubernetesTokenAuthMountsATokenAndNeedsNoSecret(t *testing.T) {
	cluster := fixture.ClusterWith(t, "authOptions: {mode: token, enableK8sTokenAuth: true}", "", "")
	ray := &headOf(cluster, Options{}).Spec.Containers[0]
	if TokenSecret(cluster) != nil || rayspec.FindEnv(ray.Env, "RAY_AUTH_TOKEN") != nil ||
		rayspec.FindEnv(ray.Env, "RAY_ENABLE_K8S_TOKEN_AUTH") == nil ||
		!slices.Equal(mountedVolumes(ray), []string{"ray-token", "shared-mem"}) {
		t.Errorf("got %v and %v", envNames(ray), mountedVolumes(ray))
	}
}

func TestAUsersWaitContainerSetsItsResources(t *testing.T) {
	cluster := fixture.ClusterWith(t, "", "", "envFrom: [{prefix: P}]")
	cluster.Spec.WorkerGroupSpecs[0].Template.Spec.InitContainers = []corev1.Container{
		{Name: waitContainer, Resources: fixedResources("1", "1Gi")},
	}
	inits := workerOf(cluster, Options{}).Spec.InitContainers
	if len(inits) != 1 || inits[0].Resources.Limits.Cpu().Value() != 1 || len(inits[0].EnvFrom) != 1 ||
		strings.Contains(inits[0].Args[0], "ray ") {
		t.Errorf("got %+v", inits)
	}
}

func TestProbesFollowTheVersionThePortsAndTheOwner(t *testing.T) {
	for _, c := range []struct{ spec, group, origin, want string }{
		{spec: "rayVersion: v2.53.0-py311", want: "52365/api/healthz"},
		{
			spec: "rayVersion: nightly", group: "rayStartParams: {dashboard-agent-listen-port: '5000'}",
			want: "5000/api/local_raylet_healthz",
		},
		{origin: rayv1.KindRayService, want: "8000/-/healthz"},
	} {
		cluster := fixture.ClusterWith(t, c.spec, c.group, "")
		cluster.Labels = map[string]string{rayv1.LabelOriginatedKind: c.origin}
		probe := workerOf(cluster, Options{}).Spec.Containers[0].ReadinessProbe
		if got := probe.HTTPGet.Port.String() + probe.HTTPGet.Path; got != c.want || probe.PeriodSeconds != 1 {
			t.Errorf("got %s every %d s, want %s", got, probe.PeriodSeconds, c.want)
		}
	}
}

func TestAnOlderHeadsLivenessAsksGCSWhereTheDashboardCanBeReached(t *testing.T) {
	for params, want := range map[string]string{
		"{}":                           "/api/gcs_healthz",
		"{include-dashboard: 'false'}": "/api/local_raylet_healthz",
		"{dashboard-host: localhost}":  "/api/local_raylet_healthz",
	} {
		got := headOf(fixture.ClusterWith(t, "", "rayStartParams: "+params, ""),
			Options{}).Spec.Containers[0].LivenessProbe.HTTPGet.Path
		if got != want {
			t.Errorf("%s: got %s", params, got)
		}
	}
}
