{{- /* The rules in a file. The API server's proxy reaches any pod, so it is granted only if used.
So are a batch scheduler's objects. */ -}}
{{- define "remora.rules" -}}
{{- $args := include "remora.args" .root | fromYamlArray | join " " }}
{{- $proxy := regexMatch "-use-kubernetes-proxy(=(1|t|T|true|True|TRUE))?( |$)" $args }}
{{- $schedulers := dict
  "scheduling.volcano.sh" "-batch-scheduler[= ]volcano|-enable-batch-scheduler(=true)?( |$)"
  "scheduling.x-k8s.io" "-batch-scheduler[= ]scheduler-plugins"
  "scheduling.k8s.io" "KubernetesWAS=true" }}
{{- $rules := list }}
{{- range (.root.Files.Get .file | fromYaml).rules }}
{{- $resources := $proxy | ternary .resources (without .resources "pods/proxy" "services/proxy") }}
{{- $groups := .apiGroups }}
{{- range $group, $chosen := $schedulers }}{{ if not (regexMatch $chosen $args) }}{{ $groups = without $groups $group }}{{ end }}{{ end }}
{{- if and $groups $resources }}{{ $rules = append $rules (dict "apiGroups" $groups "resources" $resources | mergeOverwrite .) }}{{ end }}
{{- end }}
{{- toYaml $rules }}
{{- end -}}

{{- /* A role and its binding to the operator; cluster-wide when there is no namespace. */ -}}
{{- define "remora.grant" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" .name "labels" (include "remora.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- include "remora.rules" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "remora.serviceAccountName" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end -}}

{{- if .Values.rbacEnable }}
{{- $name := include "remora.fullname" . }}

{{- /* files/role.yaml is generated from the markers next to the code that needs each right. */}}
{{- if not .Values.singleNamespaceInstall }}
{{- include "remora.grant" (dict "root" $ "name" $name "file" "files/role.yaml") }}
{{- else if .Values.crNamespacedRbacEnable }}
{{- range include "remora.watchedNamespaces" . | splitList "," }}
{{- include "remora.grant" (dict "root" $ "name" $name "namespace" . "file" "files/role.yaml") }}
{{- end }}
{{- end }}

{{- if .Values.leaderElectionEnabled }}
{{- include "remora.grant" (dict "root" $ "name" (printf "%s-leader-election" $name) "namespace" .Release.Namespace "file" "files/leader-election.yaml") }}
{{- end }}
{{- end }}
