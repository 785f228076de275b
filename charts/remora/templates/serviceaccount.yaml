{{- if .Values.serviceAccount.create -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "remora.metadata" (list . (include "remora.serviceAccountName" .)) | nindent 2 }}
{{- end }}
