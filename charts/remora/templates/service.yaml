apiVersion: v1
kind: Service
metadata:
  {{- include "remora.metadata" (list . (include "remora.fullname" .)) | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "remora.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.service.port }}
      targetPort: http
