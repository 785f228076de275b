package validate

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// clusterCase holds YAML fields for parts of a cluster with a head and one group.
type clusterCase struct {
	annotations, spec, head, headRay, group, groupPod string
	// want is part of the only finding, or empty for none.
	want string
}

func (c clusterCase) build(t *testing.T) *rayv1.RayCluster {
	t.Helper()
	const ray = "name: ray, resources: {requests: {cpu: 1}}, "
	text := "{metadata: {name: c, annotations: {" + c.annotations + "}}, spec: {" +
		"headGroupSpec: {template: {spec: {containers: [{" + ray + c.headRay + "}]}}, " + c.head + "}, " +
		"workerGroupSpecs: [{groupName: g, template: {spec: {containers: [{" + ray + "}], " + c.groupPod + "}}, " +
		c.group + "}], " + c.spec + "}}"
	cluster := &rayv1.RayCluster{}
	if err := yaml.Unmarshal([]byte(text), cluster); err != nil { // A later key replaces an earlier one.
		t.Fatal(err)
	}
	return cluster
}

func (c clusterCase) require(t *testing.T, findings []string) {
	t.Helper()
	if len(findings) != min(len(c.want), 1) || (c.want != "" && !strings.Contains(findings[0], c.want)) {
		t.Errorf("%+v: got %q", c, findings)
	}
}

const autoscaled = "enableInTreeAutoscaling: true, "

func TestAClustersErrorNamesTheField(t *testing.T) {
	const rolling = "upgradeStrategy: {type: RollingUpdate, rollingUpdate: "
	const collector = "historyServerOptions: {collectorOptions: {image: i, env: [{name: STORAGE_BACKEND, value: "
	for _, c := range []clusterCase{
		{},
		{groupPod: "containers: []", want: "spec.workerGroupSpecs[0].template.spec.containers: Required"},
		{groupPod: "volumes: [" + strings.Repeat("{}, ", 2_000) + "]"},
		{
			groupPod: "volumes: [" + strings.Repeat("{}, ", 2_001) + "]",
			want:     "[0].template.spec.volumes: Too many: 2001",
		},
		{headRay: "env: [" + strings.Repeat("{}, ", 2_001) + "]", want: "containers[0].env: Too many"},
		{
			headRay: "volumeMounts: [" + strings.Repeat("{}, ", 2_001) + "]",
			want:    "containers[0].volumeMounts: Too many",
		},
		{group: "minReplicas: 2, maxReplicas: 1", want: "[0].minReplicas"},
		{group: "numOfHosts: -1", want: "[0].numOfHosts"},
		{group: "replicas: 19999"},
		{group: "replicas: 20000", want: "makes a cluster of 20001 pods"},
		{group: "replicas: 2000000000, maxReplicas: 5"},
		{group: "replicas: 1073741824, numOfHosts: 4", want: "[0].replicas"},
		{group: "replicas: 0, numOfHosts: 2000000000", want: "[0].numOfHosts"},
		{head: "serviceType: Loadbalancer", want: "headGroupSpec.serviceType"},
		{group: "groupName: Big.Group-1"},
		{group: "groupName: a_b", want: "[0].groupName"},
		{group: "groupName: headgroup", want: "[0].groupName"},
		{group: "numOfHosts: 2, groupName: " + strings.Repeat("g", 58), want: "[0].groupName: Too long"},
		{group: "resources: {memory: 4Gi, a: '1e3', b: '0.5'}"},
		{group: "resources: {a: '1e-999999999'}", want: "[0].resources[a]"},
		{group: "resources: {CPU: two}", want: "[0].resources[CPU]"},
		{group: "resources: {GPU: '1', nvidia.com/gpu: '2'}", want: "GPU already sets --num-gpus"},
		{
			head: "resources: {CPU: '1'}, rayStartParams: {num-cpus: '1'}",
			want: "headGroupSpec.rayStartParams[num-cpus]",
		},
		{head: "rayStartParams: {labels: ''}", want: "rayStartParams[labels]"},
		{head: "labels: {a: 'no spaces'}", want: "headGroupSpec.labels"},
		{
			annotations: "ray.io/enable-serve-service: 'true'", headRay: "ports: [{containerPort: 1}]",
			want: "containers[0].ports",
		},

		{spec: autoscaled, group: "suspend: true", want: "[0].suspend"},
		{spec: autoscaled, group: "idleTimeoutSeconds: 5", want: "[0].idleTimeoutSeconds"},
		{spec: autoscaled + "rayVersion: 2.54.0", group: "idleTimeoutSeconds: 5"},
		{spec: autoscaled + "rayVersion: 2.54.0", group: "priority: 1", want: "2.56.0"},
		{
			spec: autoscaled + "autoscalerOptions: {version: v2}", groupPod: "restartPolicy: Always",
			want: "restartPolicy",
		},
		{headRay: "env: [{name: RAY_enable_autoscaler_v2, value: '1'}]", want: "needs enableInTreeAutoscaling"},
		{head: "rayStartParams: {port: '7000'}"},
		{spec: autoscaled, head: "rayStartParams: {port: '7000'}", want: "rayStartParams[port]"},
		{spec: autoscaled + "autoscalerOptions: {command: [mine]}", head: "rayStartParams: {port: '7000'}"},
		{spec: autoscaled, headRay: "resources: {}", want: "needs a CPU figure"},
		{spec: autoscaled, group: "rayStartParams: {num-cpus: '0.5'}", want: "needs a whole number"},
		{spec: autoscaled, group: `rayStartParams: {resources: '"{\"a\": 1}"'}`},
		{spec: autoscaled, group: `rayStartParams: {resources: '{"a": 1}'}`, want: "rayStartParams[resources]"},
		{spec: autoscaled, group: `rayStartParams: {resources: '''{"a": 0.5}'''}`, want: "rayStartParams[resources]"},
		{
			spec: autoscaled + "rayVersion: 2.54.0", want: "is unknown to the autoscaler",
			groupPod: "containers: [{resources: {limits: {cpu: 1, google.com/tpu: 4}}}], " +
				"nodeSelector: {cloud.google.com/gke-tpu-accelerator: tpu9, cloud.google.com/gke-tpu-topology: 2x2}",
		},

		{headRay: "env: [{name: RAY_REDIS_ADDRESS}]", want: "env[RAY_REDIS_ADDRESS]"},
		{annotations: "ray.io/ft-enabled: 'True'", headRay: "env: [{name: RAY_REDIS_ADDRESS}]"},
		{
			annotations: "ray.io/ft-enabled: 'false'", spec: "gcsFaultToleranceOptions: {}",
			want: "annotations[ray.io/ft-enabled]",
		},
		{
			spec: "gcsFaultToleranceOptions: {}", head: "rayStartParams: {redis-password: hunter2}",
			want: "[redis-password]: Forbidden: not together",
		},
		{spec: "gcsFaultToleranceOptions: {storage: {}}", want: "storage: Forbidden"},
		{spec: "gcsFaultToleranceOptions: {backend: rocksdb, redisAddress: r}", want: "redisAddress"},
		{spec: "gcsFaultToleranceOptions: {backend: rocksdb, storage: {claimName: c, size: 1Gi}}", want: "claimName"},
		{
			spec: "gcsFaultToleranceOptions: {backend: rocksdb}", headRay: "volumeMounts: [{mountPath: /data/gcs/}]",
			want: "volumeMounts[0]",
		},

		{spec: "authOptions: {mode: token}", want: "spec.rayVersion"},
		{spec: "authOptions: {}"},
		{spec: "rayVersion: 2.54.0, authOptions: {mode: token, enableK8sTokenAuth: true}", want: "2.55.0"},
		{
			spec: "tlsOptions: {enabled: true}, autoscalerOptions: {env: [{name: RAY_USE_TLS}]}",
			want: "autoscalerOptions.env[RAY_USE_TLS]",
		},
		{spec: "networkPolicy: {mode: DenyAllEgress, head: {ingressRules: [{}]}}", want: "head.ingressRules"},
		{
			spec: "networkPolicy: {worker: {ingressRules: [{from: [{ipBlock: {cidr: " + strings.Repeat("a", 1<<20) +
				"}}]}]}}", want: "networkPolicy.worker: Forbidden",
		},
		{spec: "networkPolicy: {workerGroups: [{groupName: other}]}", want: "workerGroups[0].groupName: Not found"},

		{spec: rolling + "{maxSurge: 150%, maxUnavailable: 0}}"},
		{spec: rolling + "{maxSurge: 0%, maxUnavailable: 0}}", want: "rollingUpdate.maxUnavailable: Forbidden"},
		{spec: rolling + "{maxSurge: '1'}}", want: "rollingUpdate.maxSurge: Invalid"},
		{spec: "upgradeStrategy: {rollingUpdate: {}}", want: "only with type RollingUpdate"},
		{group: "drainTimeoutSeconds: -1", want: "[0].drainTimeoutSeconds"},
		{
			group: "drainTimeoutSeconds: 1", groupPod: "containers: [{lifecycle: {preStop: {sleep: {seconds: 1}}}}]",
			want: "lifecycle.preStop",
		},
		{head: "disruptionBudget: {}", want: "headGroupSpec.disruptionBudget: Required"},
		{group: "disruptionBudget: {minAvailable: 101%}", want: "disruptionBudget.minAvailable"},
		{spec: "idleShutdown: {}", want: "idleShutdown.afterSeconds"},
		{spec: "idleShutdown: {afterSeconds: 1, action: Stop}", want: "idleShutdown.action"},
		{
			spec: "idleShutdown: {afterSeconds: 1}, rayVersion: 2.55.0, authOptions: {mode: token, " +
				"enableK8sTokenAuth: true}", want: "spec.idleShutdown: Forbidden",
		},

		{spec: "historyServerOptions: {}", want: "collectorOptions: Required"},
		{spec: collector + "S3}]}}", want: "env[S3_REGION]"},
		{spec: collector + "azureblob}, {name: AZURE_STORAGE_CONNECTION_STRING, valueFrom: {}}]}}"},
		{spec: collector + "mine}, {name: RAY_ROLE}]}}", want: "env[RAY_ROLE]"},
	} {
		var findings []string
		for _, err := range Cluster(c.build(t), Limits{}) {
			findings = append(findings, err.Error())
		}
		c.require(t, findings)
	}
}

func TestAClustersNameMustMakeAServicesName(t *testing.T) {
	for name, valid := range map[string]bool{
		strings.Repeat("c", 53): true, strings.Repeat("c", 54): false, "1c": false, "a.b": false,
	} {
		cluster := clusterCase{}.build(t)
		cluster.ObjectMeta = metav1.ObjectMeta{Name: name}
		if errs := Cluster(cluster, Limits{}); (len(errs) == 0) != valid {
			t.Errorf("%s: %v", name, errs)
		}
	}
}

func TestAClusterIsWarnedOfWhatWorksByAccident(t *testing.T) {
	const dns = "{egressRules: [{ports: [{port: 53}]}]}"
	for _, c := range []clusterCase{
		{},
		{headRay: "args: [ray start --head]"},
		{headRay: "command: [ray, start]", want: "Ray starts twice"},
		{headRay: "command: [./setup]", want: "Ray starts even if it fails"},
		{head: "rayStartParams: {block: 'false', include-dashboard: 'false'}", want: "rayStartParams[block]"},
		{head: "rayStartParams: {resources: $MINE}", want: "not a JSON object"},
		{group: "resources: {CPU: 500m}", want: "is rounded up"},
		{spec: autoscaled, group: "resources: {cpu: '1'}", want: "takes it for a custom resource"},
		{
			spec: autoscaled, headRay: "resources: {limits: {nvidia.com/mig-1g.5gb: 1}}",
			want: "does not count it as a GPU",
		},
		{
			spec: autoscaled + "autoscalerOptions: {version: v1}", group: "numOfHosts: 2",
			want: "counts pods as replicas",
		},
		{spec: autoscaled + "rayVersion: 2.54.0", want: "Ray will run autoscaler v2"},
		{spec: "authOptions: {}", want: "an older Ray ignores the token"},
		{spec: "rayVersion: 2.9.0, authOptions: {}", want: "an older Ray ignores the token"},
		{spec: "networkPolicy: {head: " + dns + "}", want: "lets g reach DNS"},
		{spec: autoscaled + "networkPolicy: {head: " + dns + ", worker: " + dns + "}", want: "reach the API server"},
	} {
		cluster := c.build(t)
		c.require(t, ClusterWarnings(&cluster.Spec, cluster.Annotations, field.NewPath("spec")))
	}
}
