{{- /* Helm never upgrades crds/. This Job does, with rights that exist only while it runs. */ -}}
{{- define "remora.crdHook" -}}
name: {{ .name }}
{{- with .namespace }}
namespace: {{ quote . }}
{{- end }}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-weight: {{ .weight | default "-1" | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}

{{- if .Values.crds.upgrade }}
{{- $name := printf "%s-crds" (include "remora.fullname" . | trunc 58 | trimSuffix "-") }}
{{- $role := printf "%s.%s" $name .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "remora.crdHook" (dict "name" $name "namespace" .Release.Namespace) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "remora.crdHook" (dict "name" $role) | nindent 2 }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      [rayclusterpools.remora.ray.io, rayclusters.ray.io, raycronjobs.ray.io, rayjobs.ray.io,
      rayservices.ray.io, tickets.remora.ray.io]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "remora.crdHook" (dict "name" $role) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "remora.crdHook" (dict "name" $name "namespace" .Release.Namespace "weight" "1") | nindent 2 }}
spec:
  backoffLimit: 2
  template:
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "remora.podSettings" . | nindent 6 }}
      containers:
        - name: apply
          image: {{ include "remora.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [{{ .Values.operatorCommand | quote }}, crds, --apply]
          {{- include "remora.chosen" (pick .Values "resources" "securityContext") | nindent 10 }}
{{- end }}
