{{- /* The server fills both with its CA. So the chart holds no key, and renders the same every time. */ -}}
{{- if include "remora.hasServer" . }}
{{- range $kind, $suffix := dict "Secret" "tls" "ConfigMap" "ca" }}
---
apiVersion: v1
kind: {{ $kind }}
metadata:
  name: {{ include "remora.serverName" $ }}-{{ $suffix }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "remora.serverLabels" $ | nindent 4 }}
{{- end }}
{{- end }}
