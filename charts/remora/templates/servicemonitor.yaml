{{- with .Values.metrics.serviceMonitor -}}
{{- if .enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "remora.fullname" $ }}
  namespace: {{ .namespace | default $.Release.Namespace | quote }}
  labels:
    {{- merge (include "remora.labels" $ | fromYaml) (.additionalLabels | default dict) | toYaml | nindent 4 }}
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
