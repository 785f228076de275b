package redact

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

// In these specs each secret has "zz" in it, and nothing else does.
const (
	clusterSpec = `
rayVersion: 2.54.0
gcsFaultToleranceOptions:
  redisAddress: redis:6379
  redisPassword: {value: zz-redis-1}
  redisUsername: {valueFrom: {secretKeyRef: {name: redis-secret, key: username}}}
headGroupSpec:
  rayStartParams: {redis-password: zz-param-2, num-cpus: "0", dashboard-host: 0.0.0.0}
  template:
    metadata:
      labels: {team: vision}
      annotations: {example.com/api-token: zz-note-3, prometheus.io/scrape: "true"}
    spec:
      automountServiceAccountToken: false
      imagePullSecrets: [{name: registry-secret}]
      tolerations: [{key: nvidia.com/gpu, operator: Equal, value: present}]
      volumes:
      - {name: tls, secret: {secretName: tls-secret}}
      - name: vault
        csi: {volumeAttributes: {secretProviderClass: vault-class, accountKey: zz-csi-4}}
      containers:
      - image: rayproject/ray:2.54.0
        command: [sh, -c, "DB_PASS=zzshort exec start --port 80"]
        args: [--api-key, zz-arg-5, --password, zz, --no-auth, serve.py, --token, $(HF), --max-tokens, "4096"]
        readinessProbe: {httpGet: {httpHeaders: [{name: Authorization, value: Bearer zz-header-6}]}}
        env:
        - {name: LR, value: "0.01"}
        - {name: DECAY, value: "1E-4"}
        - {name: TOKENIZERS_PARALLELISM, value: "false"}
        - {name: WANDB_API_KEY, value: zz-env-7}
        - {name: PASSWORD, value: zz}
        - {name: INNOCENT, value: zz-any-long-value}
        - {name: DATABASE, value: "postgres://app:zz-url-8@db/app"}
        - {name: SECRET_NAME, value: hub-secret}
        - {name: HF, valueFrom: {secretKeyRef: {name: hub-secret, key: hub-token}}}
`
	jobSpec = `
entrypoint: >-
  HF_TOKEN=zz-entry-1 LR=0.01 python train.py --password zzweak --hf-token=zz-entry-2 --max-tokens 4096
  --tokenizer bert-base --runtime-env-json '{"env_vars": {"A": "zz"}}'
metadata: {owner: research, slack_token: zz-meta-3}
runtimeEnvYAML: |
  # zz in a comment
  working_dir: https://bucket.example.com/code.zip?X-Amz-Signature=zz-signed-4
  pip:
  - torch==2.4.0
  - --extra-index-url https://ci:zz-index-5@pypi.example.com/simple
  env_vars: {EPOCHS: "10", BATCH: 32, OPENAI_API_KEY: zz-var-6, OTHER: zz-any-long-value, NESTED: [zz]}
`
	serviceSpec = `
serveConfigV2: |
  applications:
  - import_path: app:model
    runtime_env:
      env_vars: {HF_TOKEN: zz-serve-1, THREADS: "4"}
    args: {model: llama-3-8b, max_tokens: 512, eos_token: <|end|>, api_keys: [zz-list-2], use_auth: true}
    deployments:
    - num_replicas: 2
      user_config:
        credentials: {user: zz-user, password: zz-nested-3}
        password: 73519024
`
)

func TestASpecLosesItsSecretsAndKeepsItsSettings(t *testing.T) {
	for name, test := range map[string]struct {
		spec          string
		kept, secrets []string
	}{
		"cluster": {clusterSpec, []string{
			`"redis:6379"`, `{"key":"username","name":"redis-secret"}`, `"num-cpus":"0"`, `"team":"vision"`,
			`"prometheus.io/scrape":"true"`, `Token":false`, `"registry-secret"`, `"tls-secret"`, `"vault-class"`,
			`{"key":"nvidia.com/gpu","operator":"Equal","value":"present"}`, `"rayproject/ray:2.54.0"`,
			`DB_PASS=*** exec start --port 80`, `"--no-auth","serve.py","--token","$(HF)","--max-tokens","4096"`,
			`"0.01"`, `"1E-4"`, `"false"`, `{"key":"hub-token","name":"hub-secret"}`,
		}, []string{
			"zz-arg-5", "zz-csi-4", "zz-env-7", "zz-header-6", "zz-note-3", "zz-param-2", "zz-redis-1", "zz-url-8",
		}},
		"job": {jobSpec, []string{
			"HF_TOKEN=*** LR=0.01 python train.py --password *** --hf-token=*** --max-tokens 4096",
			"--tokenizer bert-base",
			`"owner":"research"`, "https://bucket.example.com/code.zip", "torch==2.4.0", "@pypi.example.com/simple",
			`EPOCHS: \"10\"`, "BATCH: 32",
		}, []string{"zz-entry-1", "zz-entry-2", "zz-index-5", "zz-meta-3", "zz-signed-4", "zz-var-6"}},
		"service": {serviceSpec, []string{
			"import_path: app:model", `THREADS: \"4\"`, "model: llama-3-8b", "max_tokens: 512", "use_auth: true",
			"num_replicas: 2", "password: '***'",
		}, []string{"73519024", "zz-list-2", "zz-nested-3", "zz-serve-1"}},
		"invalid YAML":    {`runtimeEnvYAML: "env_vars: {A: zz, TOKEN=zz-broken-1 "`, nil, []string{"zz-broken-1"}},
		"a list of names": {`runtimeEnvYAML: "{pip: [a], env_vars: [A=zz]}"`, []string{"- a"}, nil},
		"nothing":         {"", nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			var spec map[string]any
			if err := yaml.Unmarshal([]byte(test.spec), &spec); err != nil {
				t.Fatal(err)
			}
			secrets := slices.Sorted(slices.Values(Spec(spec)))
			text, _ := json.Marshal(spec)
			if strings.Contains(string(text), "zz") {
				t.Errorf("a secret is left in %s", text)
			}
			for _, kept := range test.kept {
				if !strings.Contains(string(text), kept) {
					t.Errorf("%s is missing from %s", kept, text)
				}
			}
			if diff := cmp.Diff(test.secrets, secrets); diff != "" {
				t.Errorf("the secrets differ (-want +got):\n%s", diff)
			}
		})
	}
}
