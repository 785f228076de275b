{{- /* The rules in a file. The API server's proxy reaches any pod, so it is granted only if used.
So are a batch scheduler's objects. */ -}}
{{- define "remora.rules" -}}
{{- $args := include "remora.args" .root | fromYamlArray | join " " }}
{{- $proxy := not (empty (include "remora.usesProxy" .root)) }}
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

{{- /* A role and its binding; cluster-wide when there is no namespace. */ -}}
{{- define "remora.boundRole" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := pick . "name" "namespace" "labels" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
{{- with .subjects }}
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{- /* Gives the operator the rules in a file. */ -}}
{{- define "remora.grant" -}}
{{- $account := dict "kind" "ServiceAccount" "name" (include "remora.serviceAccountName" .root) "namespace" .root.Release.Namespace }}
{{- $role := dict "labels" (include "remora.labels" .root | fromYaml) "rules" (include "remora.rules" . | fromYamlArray) "subjects" (list $account) }}
{{- include "remora.boundRole" (merge $role (pick . "name" "namespace")) }}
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
