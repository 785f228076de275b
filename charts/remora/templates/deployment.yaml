{{- if and (gt (int64 .Values.replicas) 1) (not .Values.leaderElectionEnabled) -}}
{{- fail "replicas above 1 need leaderElectionEnabled: two operators at once would double pods and jobs" -}}
{{- end -}}
{{- $config := include "remora.config" . -}}
{{- $logFile := include "remora.logFile" . -}}
{{- $podLabels := merge (include "remora.selector" . | fromYaml) (dict "remora.ray.io/operator" "true") (.Values.labels | default dict)
  (dict "app.kubernetes.io/component" (.Values.componentOverride | default "operator")) -}}
{{- $podAnnotations := deepCopy (.Values.annotations | default dict) -}}
{{- if $config }}{{ $_ := set $podAnnotations "checksum/config" (sha256sum $config) }}{{ end -}}
{{- $env := .Values.env | default list -}}
{{- $webhooks := .Values.webhooks.enabled -}}
{{- if $webhooks }}{{ $env = append $env (dict "name" "ENABLE_WEBHOOKS" "value" "true") }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "remora.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "remora.labels" . | fromYaml) (.Values.labels | default dict) | toYaml | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.leaderElectionEnabled }}
    # The old pod works until the new one has filled its caches.
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- else }}
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "remora.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- toYaml $podLabels | nindent 8 }}
      {{- with $podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "remora.serviceAccountName" . }}
      {{- include "remora.podSettings" . | nindent 6 }}
      containers:
        - name: operator
          image: {{ include "remora.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [{{ .Values.operatorCommand | quote }}]
          args:
            {{- include "remora.args" . | nindent 12 }}
          {{- include "remora.chosen" (set (pick .Values "resources" "securityContext") "env" $env) | nindent 10 }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: health, containerPort: 8082}
            {{- if $webhooks }}
            - {name: webhook, containerPort: 9443}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            {{- with .Values.livenessProbe }}{{ toYaml . | nindent 12 }}{{ end }}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            {{- with .Values.readinessProbe }}{{ toYaml . | nindent 12 }}{{ end }}
      {{- if or $config $logFile $webhooks }}
          volumeMounts:
            {{- if $config }}
            - {name: config, mountPath: /etc/remora, readOnly: true}
            {{- end }}
            {{- if $logFile }}
            - {name: logs, mountPath: {{ .Values.logging.baseDir | quote }}}
            {{- end }}
            {{- if $webhooks }}
            - {name: webhook, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}
            {{- end }}
      volumes:
        {{- if $webhooks }}
        - name: webhook
          secret:
            secretName: {{ include "remora.webhookName" . }}
        {{- end }}
        {{- if $config }}
        - name: config
          configMap:
            name: {{ include "remora.fullname" . }}-config
        {{- end }}
        {{- if $logFile }}
        - name: logs
          emptyDir: { {{- with .Values.logging.sizeLimit }}sizeLimit: {{ quote . }}{{ end -}} }
        {{- end }}
      {{- end }}
