{{- $values := .Values -}}
{{- $head := include "ray-cluster.group" (dict "root" $ "group" $values.head "container" "ray-head") | fromYaml -}}
{{- $head = merge $head (include "ray-cluster.chosen" (dict "serviceType" $values.service.type "headService" $values.head.headService) | fromYaml) -}}

{{- $groups := list $values.worker -}}
{{- range $name, $group := $values.additionalWorkerGroups -}}
{{- with $group }}{{ $groups = append $groups (set (deepCopy .) "groupName" $name) }}{{ end -}}
{{- end -}}
{{- $workers := list -}}
{{- range $group := $groups -}}
{{- if and $group (not $group.disabled) -}}
{{- $worker := include "ray-cluster.group" (dict "root" $ "group" $group "container" "ray-worker") | fromYaml -}}
{{- $workers = append $workers (set $worker "groupName" $group.groupName) -}}
{{- end -}}
{{- end -}}

{{- /* Only the tags of Ray's own images are known to start with Ray's version. */ -}}
{{- $image := include "ray-cluster.image" (dict "root" $ "group" $values.head) | fromYaml -}}
{{- $version := $values.head.rayVersion -}}
{{- if and (not $version) (regexMatch "(^|/)ray(-ml|-llm)?$" $image.repository) -}}
{{- $version = regexFind "^[2-9]\\.[0-9]+\\.[0-9]+" (toString $image.tag) -}}
{{- end -}}

{{- $spec := merge (pick $values.head "enableInTreeAutoscaling" "autoscalerOptions") (dict "rayVersion" $version) -}}
{{- $spec = merge (include "ray-cluster.chosen" $spec | fromYaml) (dict "headGroupSpec" $head "workerGroupSpecs" $workers) -}}
{{- if $values.gcsFaultTolerance.enabled -}}
{{- $_ := set $spec "gcsFaultToleranceOptions" (include "ray-cluster.chosen" (omit $values.gcsFaultTolerance "enabled") | fromYaml) -}}
{{- end -}}
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: {{ include "ray-cluster.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $chart := dict "helm.sh/chart" (printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_") }}
    {{- merge (include "ray-cluster.labels" . | fromYaml) $chart ($values.labels | default dict) | toYaml | nindent 4 }}
  {{- with $values.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- mergeOverwrite $spec ($values.spec | default dict) | toYaml | nindent 2 }}
