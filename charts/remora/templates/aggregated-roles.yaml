{{- /* Kubernetes adds these rules to its own view, edit and admin roles. Only the operator writes a status. */ -}}
{{- if include "remora.aggregatesRoles" . }}
{{- $kinds := list "rayclusters" "raycronjobs" "rayjobs" "rayservices" }}
{{- $statuses := list }}
{{- range $kinds }}{{ $statuses = append $statuses (printf "%s/status" .) }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "remora.fullname" . }}-view.{{ .Release.Namespace }}
  labels:
    {{- include "remora.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [ray.io]
    resources: {{ concat $kinds $statuses | toJson }}
    verbs: [get, list, watch]
  - apiGroups: [remora.ray.io]
    resources: [rayclusterpools, rayclusterpools/status]
    verbs: [get, list, watch]
  # These roles read the same events in the core group. Clients of KubeRay's API server ask in this one.
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "remora.fullname" . }}-edit.{{ .Release.Namespace }}
  labels:
    {{- include "remora.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [ray.io]
    resources: {{ toJson $kinds }}
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [remora.ray.io]
    resources: [rayclusterpools]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
