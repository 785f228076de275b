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
    matchLabels:
      {{- include "remora.selector" $ | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .interval }}
      honorLabels: {{ .honorLabels }}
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
  {{- $.Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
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
