package integration

import (
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestThePluginRefusesAFlagThatNamesWhatDoesNotExist(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: hf}, stringData: {token: "${HUNTER2}"}}`)
	env.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	env.Apply(`{apiVersion: remora.ray.io/v1alpha1, kind: RayClusterPool, metadata: {name: gpu}, spec: {template: {spec:
  {headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}}}}}}`)
	has := ": the namespace " + env.Name + " has no "
	for flags, want := range map[string]string{
		"--pool typo":                        "--pool" + has + "RayClusterPool typo",
		"--secret typo":                      "--secret" + has + "Secret typo",
		"--secret A=hf/typo":                 "--secret: the Secret hf has no key typo",
		"--pool gpu --secret PIP_A=hf/token": "--secret: the Secret hf has $NAME or ${NAME} under the key token",
		"--volume typo:/data":                "--volume" + has + "PersistentVolumeClaim typo",
		"--image-pull-secret typo":           "--image-pull-secret" + has + "Secret typo",
		"--queue typo":                       "--queue: this Kubernetes cluster lacks the CRD of Kueue's LocalQueue",
	} {
		env.plugin("job submit "+flags+" -- true").expect(1, want)
	}
	env.plugin("get jobs").expect(0, "There are no jobs")
	env.plugin("__complete job submit --pool g").expect(0, "gpu\n")

	// What the user may not read is left to the pods.
	env.plugin("create cluster dev --secret typo --as nobody").expect(1, `cannot create resource "rayclusters"`)
	env.plugin("create cluster dev --secret typo").expect(1, "--secret"+has+"Secret typo")
	env.plugin("create cluster dev --secret A=hf/token --volume data:/data:ro --toleration a=b:NoSchedule").
		expect(0, "The claim data is for one node at a time", "raycluster/dev created")
	env.StartOperator()
	for _, pod := range env.AwaitPods(rayv1.LabelIsRayNode, 2) {
		ray := pod.Spec.Containers[0]
		if ray.VolumeMounts[0].MountPath != "/data" || ray.Env[0].ValueFrom.SecretKeyRef.Name != "hf" ||
			pod.Spec.Tolerations[0].Value != "b" {
			t.Errorf("%s has %v, %v and %v", pod.Name, ray.VolumeMounts, ray.Env, pod.Spec.Tolerations)
		}
	}
}
