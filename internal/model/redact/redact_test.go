package redact

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const job = `
metadata:
  name: nightly-train
  annotations: {kubectl.kubernetes.io/last-applied-configuration: SECRET-01, ray.io/ft-enabled: "true"}
spec:
  entrypoint: python train.py --run nightly-train --wandb=SECRET-02
  runtimeEnvYAML: "env_vars:\n  PIN: SECRET-03\n  API_KEY: 4711"
  metadata: {note: SECRET-04}
  rayClusterSpec:
    gcsFaultToleranceOptions: {redisAddress: "rediss://user:SECRET/05@redis:6379", redisPassword: {value: SECRET-06}}
    headGroupSpec:
      rayStartParams: {num-cpus: "0", redis-password: "1234", storage: "s3://SECRET-07"}
      template:
        metadata: {labels: {team: vision}}
        spec:
          containers:
            - image: rayproject/ray:2.54.0
              args: ["--flag SECRET-08"]
              lifecycle: {preStop: {exec: {command: [curl, SECRET-09]}}}
              readinessProbe: {httpGet: {httpHeaders: [{name: X, value: SECRET-10}]}}
              env:
                - {name: HARMLESS_NAME, value: SECRET-11}
                - {name: RAY_AUTH_TOKEN, value: "98765"}
                - {name: RAY_JOB_HEADERS, value: SECRET-12}
                - {name: RAY_enable_autoscaler_v2, value: "1"}
                - {name: HF_TOKEN, valueFrom: {secretKeyRef: {name: hugging-face, key: token}}}
status:
  cause: "AppFailed: nightly-train cannot use SECRET-02 or 4711 at https://host/x.zip?signature=SECRET-13"
  message: "Job entrypoint command failed with exit code 1:\nSECRET-14"
  attempts: [{logTail: SECRET-15}]
  containerStatuses: [{state: {terminated: {reason: Error, message: SECRET-16}}}]
`

func TestSecretsGoAndWhatExplainsAFaultStays(t *testing.T) {
	var object map[string]any
	if err := yaml.Unmarshal([]byte(job), &object); err != nil {
		t.Fatal(err)
	}
	scrub := Objects([]map[string]any{object})
	masked, err := yaml.Marshal(object)
	if err != nil {
		t.Fatal(err)
	}
	text := string(masked) + scrub("a log line with SECRET-11 and SECRET-06")
	for _, secret := range []string{"SECRET", "4711", "1234", "98765"} {
		if strings.Contains(text, secret) {
			t.Errorf("%s is left in:\n%s", secret, text)
		}
	}
	for _, kept := range []string{
		"AppFailed: nightly-train cannot use", "exit code 1", "rayproject/ray:2.54.0", `num-cpus: "0"`, "HARMLESS_NAME",
		`value: "1"`,
		"hugging-face", "team: vision", `ray.io/ft-enabled: "true"`, "@redis:6379", "a log line with *** and ***",
	} {
		if !strings.Contains(text, kept) {
			t.Errorf("%s is missing from:\n%s", kept, text)
		}
	}
}
