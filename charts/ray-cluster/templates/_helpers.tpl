{{- define "ray-cluster.fullname" -}}
{{- $name := .Values.nameOverride | default .Chart.Name -}}
{{- $derived := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{- .Values.fullnameOverride | default $derived | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* Without the chart's version, which would make each upgrade of the chart an edit of the pods. */}}
{{- define "ray-cluster.labels" -}}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* The entries of a dict that are not empty. */}}
{{- define "ray-cluster.chosen" -}}
{{- $chosen := dict -}}
{{- range $key, $value := . }}{{ if $value }}{{ $_ := set $chosen $key $value }}{{ end }}{{ end -}}
{{- toYaml $chosen -}}
{{- end -}}

{{/* Helm reads an unquoted number as a float, and would print a long one with an exponent. */}}
{{- define "ray-cluster.text" -}}
{{- if and (kindIs "float64" .) (eq (floor .) .) }}{{ int64 . }}{{ else if not (kindIs "invalid" .) }}{{ . }}{{ end -}}
{{- end -}}

{{/* These take a dict of root, group and, for the template, the Ray container's name. */}}
{{- define "ray-cluster.image" -}}
{{- merge (deepCopy (.group.image | default dict)) .root.Values.image | toYaml -}}
{{- end -}}

{{- define "ray-cluster.template" -}}
{{- $values := .root.Values -}}
{{- $image := include "ray-cluster.image" . | fromYaml -}}
{{- $container := pick .group "args" "command" "envFrom" "lifecycle" "ports" "resources" "securityContext" "volumeMounts" -}}
{{- $container = merge $container (dict
  "name" .container
  "image" (printf "%s:%s" $image.repository (include "ray-cluster.text" $image.tag))
  "imagePullPolicy" $image.pullPolicy
  "env" (concat (dig "containerEnv" list ($values.common | default dict) | default list) (.group.containerEnv | default list))) -}}
{{- $pod := pick .group "affinity" "dnsConfig" "initContainers" "nodeSelector" "priority" "priorityClassName" "resourceClaims"
  "restartPolicy" "runtimeClassName" "serviceAccountName" "tolerations" "topologySpreadConstraints" "volumes" -}}
{{- $pod = merge $pod (dict
  "containers" (prepend (.group.sidecarContainers | default list) (include "ray-cluster.chosen" $container | fromYaml))
  "imagePullSecrets" $values.imagePullSecrets
  "securityContext" .group.podSecurityContext) -}}
{{- $labels := merge (deepCopy (.group.labels | default dict)) (include "ray-cluster.labels" .root | fromYaml) -}}
metadata:
  {{- include "ray-cluster.chosen" (dict "labels" $labels "annotations" .group.annotations) | nindent 2 }}
spec:
  {{- include "ray-cluster.chosen" $pod | nindent 2 }}
{{- end -}}

{{- define "ray-cluster.group" -}}
{{- $params := dict -}}
{{- range list .group.initArgs .group.rayStartParams -}}
{{- range $key, $value := . }}{{ $_ := set $params $key (include "ray-cluster.text" $value) }}{{ end -}}
{{- end -}}
{{- $group := dict "rayStartParams" $params "template" (include "ray-cluster.template" . | fromYaml) -}}
{{- /* Zero is a count like any other. */ -}}
{{- range $key, $count := pick .group "replicas" "minReplicas" "maxReplicas" "numOfHosts" -}}
{{- if not (kindIs "invalid" $count) }}{{ $_ := set $group $key (int64 $count) }}{{ end -}}
{{- end -}}
{{- mergeOverwrite $group (.group.spec | default dict) | toYaml -}}
{{- end -}}
