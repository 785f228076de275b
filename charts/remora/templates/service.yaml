apiVersion: v1
kind: Service
metadata:
  name: {{ include "remora.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "remora.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "remora.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.service.port }}
      targetPort: http
