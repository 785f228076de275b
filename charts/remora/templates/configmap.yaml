{{- with include "remora.config" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "remora.metadata" (list $ (printf "%s-config" (include "remora.fullname" $))) | nindent 2 }}
data:
  config.yaml: |
    {{- . | nindent 4 }}
{{- end }}
