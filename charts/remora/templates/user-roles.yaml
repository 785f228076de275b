{{- /* KubeRay's chart ships these unbound roles, and bindings that users made to them outlive it. */ -}}
{{- if and .Values.rbacEnable .Values.userRoles (not .Values.singleNamespaceInstall) }}
{{- $verbs := dict "viewer" (list "get" "list" "watch") "editor" (list "get" "list" "watch" "create" "update" "patch" "delete") }}
{{- range $kind := list "rayjob" "rayservice" "raycronjob" }}
{{- range $role, $allowed := $verbs }}
{{- $name := printf "%s-%s-role" $kind $role }}
{{- /* The names are cluster-wide, so one that someone else holds is left to them. */}}
{{- $held := lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" $name }}
{{- $holder := dig "metadata" "annotations" dict $held }}
{{- if or (not $held) (and (eq (get $holder "meta.helm.sh/release-name") $.Release.Name) (eq (get $holder "meta.helm.sh/release-namespace") $.Release.Namespace)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "remora.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [ray.io], resources: [{{ $kind }}s], verbs: {{ toJson $allowed }}}
  - {apiGroups: [ray.io], resources: [{{ $kind }}s/status], verbs: [get]}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
