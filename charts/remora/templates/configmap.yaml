{{- with include "remora.config" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "remora.fullname" $ }}-config
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "remora.labels" $ | nindent 4 }}
data:
  config.yaml: |
    {{- . | nindent 4 }}
{{- end }}
