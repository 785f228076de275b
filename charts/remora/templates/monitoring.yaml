{{- define "remora.monitoringMetadata" -}}
name: {{ include "remora.fullname" .root }}{{ .suffix }}
namespace: {{ .values.namespace | default .root.Release.Namespace | quote }}
labels:
  {{- merge (include "remora.labels" .root | fromYaml) (.values.additionalLabels | default dict) | toYaml | nindent 2 }}
{{- end -}}

{{- with .Values.metrics.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "remora.monitoringMetadata" (dict "root" $ "values" . "suffix" "") | nindent 2 }}
spec:
  namespaceSelector:
    matchNames: [{{ $.Release.Namespace | quote }}]
  selector:
    {{- $names := list (include "remora.name" $) }}
    {{- $ports := list "http" }}
    {{- if include "remora.hasServer" $ }}
    {{- $names = append $names (get (include "remora.serverSelector" $ | fromYaml) "app.kubernetes.io/name") }}
    {{- $ports = append $ports "metrics" }}
    {{- end }}
    matchLabels:
      app.kubernetes.io/instance: {{ $.Release.Name | quote }}
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: {{ toJson $names }}}
  endpoints:
    {{- range $ports }}
    - port: {{ . }}
      path: /metrics
      interval: {{ $.Values.metrics.serviceMonitor.interval }}
      honorLabels: {{ $.Values.metrics.serviceMonitor.honorLabels }}
    {{- end }}
{{- end }}
{{- end }}

{{- with .Values.metrics.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "remora.monitoringMetadata" (dict "root" $ "values" . "suffix" "") | nindent 2 }}
spec:
  {{- $groups := ($.Files.Get "files/alerts.yaml" | fromYaml).groups }}
  {{- if include "remora.hasServer" $ }}
  {{- $groups = concat $groups ($.Files.Get "files/server-alerts.yaml" | fromYaml).groups }}
  {{- end }}
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- end }}

{{- with .Values.metrics.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "remora.monitoringMetadata" (dict "root" $ "values" . "suffix" "-dashboard") | nindent 2 }}
data:
  remora.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
