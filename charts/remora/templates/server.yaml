{{- if include "remora.hasServer" . }}
{{- $server := .Values.server }}
{{- $name := include "remora.serverName" . }}
{{- $store := include "remora.storeKind" . }}
{{- $mounts := $server.extraVolumeMounts | default list }}
{{- $volumes := $server.extraVolumes | default list }}
{{- if ne $store "url" }}
{{- $source := dict "persistentVolumeClaim" (dict "claimName" ($server.volume.existingClaim | default $name)) }}
{{- if eq $store "emptyDir" }}{{ $source = dict "emptyDir" (dict "sizeLimit" $server.volume.size) }}{{ end }}
{{- $mounts = prepend $mounts (dict "name" "history" "mountPath" "/history") }}
{{- $volumes = prepend $volumes (set $source "name" "history") }}
{{- end }}
{{- /* Optional, so that history is recorded while a certificate is still to be issued. */}}
{{- with include "remora.certificateSecret" . }}
{{- $mounts = append $mounts (dict "name" "certificate" "mountPath" "/etc/remora/tls" "readOnly" true) }}
{{- $volumes = append $volumes (dict "name" "certificate" "secret" (dict "secretName" . "optional" true)) }}
{{- end }}
{{- with ($server.oidc).caConfigMap }}
{{- $mounts = append $mounts (dict "name" "oidc-ca" "mountPath" "/etc/remora/oidc" "readOnly" true) }}
{{- $volumes = append $volumes (dict "name" "oidc-ca" "configMap" (dict "name" .)) }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "remora.serverMetadata" . | nindent 2 }}
  {{- with ($server.serviceAccount).annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "remora.serverMetadata" . | nindent 2 }}
spec:
  selector:
    {{- include "remora.serverSelector" . | nindent 4 }}
  ports:
    - {name: intake, port: 8084, targetPort: intake}
    - {name: read, port: 8443, targetPort: read}
    - {name: metrics, port: 8080, targetPort: metrics}
    - {name: api, port: 8888, targetPort: api, appProtocol: {{ include "remora.apiScheme" . }}}
{{- if eq $store "claim" }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "remora.serverMetadata" . | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  accessModes: [ReadWriteOnce]
  {{- with $server.volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote $server.volume.size }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "remora.serverMetadata" . | nindent 2 }}
spec:
  # The store takes one writer at a time.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "remora.serverSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "remora.serverSelector" . | fromYaml) (dict "remora.ray.io/server" "true") ($server.labels | default dict)
          (dict "app.kubernetes.io/component" "server") | toYaml | nindent 8 }}
      annotations:
        {{- include "remora.serverPodAnnotations" . | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "remora.serverPodSettings" . | nindent 6 }}
      containers:
        - name: server
          image: {{ include "remora.serverImage" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/server]
          args:
            {{- include "remora.serverArgs" (list . $store) | nindent 12 }}
          {{- include "remora.chosen" (dict "env" (include "remora.serverEnv" . | fromYamlArray) "envFrom" $server.envFrom
            "resources" $server.resources "volumeMounts" $mounts) | nindent 10 }}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          ports:
            - {name: intake, containerPort: 8084}
            - {name: read, containerPort: 8443}
            - {name: metrics, containerPort: 8080}
            - {name: api, containerPort: 8888}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 10
            timeoutSeconds: 5
            failureThreshold: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 5
      {{- with $volumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
