{{- /* Usage's metrics take a login. They have a ServiceMonitor of their own, as one can name a Secret and a ConfigMap
only in its own namespace. The account is not Prometheus' own, whose rights the server must not get. */ -}}
{{- $monitor := .Values.metrics.serviceMonitor | default dict }}
{{- if and $monitor.enabled (include "remora.hasServer" .) }}
{{- $server := include "remora.serverName" . }}
{{- $name := printf "%s-usage" $server }}
{{- $labels := include "remora.serverLabels" . | fromYaml }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" $labels }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $metadata | nindent 2 }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- toYaml $metadata | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: {{ $name }}
type: kubernetes.io/service-account-token
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- merge (deepCopy $metadata) (dict "labels" ($monitor.additionalLabels | default dict)) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "remora.serverSelector" . | nindent 6 }}
  endpoints:
    - port: api
      path: /metrics
      interval: {{ $monitor.interval }}
      honorLabels: {{ $monitor.honorLabels }}
      authorization:
        credentials: {name: {{ $name }}, key: token}
      {{- if eq (include "remora.apiScheme" .) "https" }}
      scheme: https
      tlsConfig:
        serverName: {{ include "remora.serviceHost" . }}
        ca:
          configMap: {name: {{ $server }}-ca, key: ca.crt}
      {{- end }}
{{- if .Values.rbacEnable }}
{{- $scraper := dict "labels" $labels "subjects" (list (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace)) }}
{{- $scrape := dict "nonResourceURLs" (list "/metrics") "verbs" (list "get") }}
{{- include "remora.boundRole" (merge (dict "name" (printf "%s.%s" $name .Release.Namespace) "rules" (list $scrape)) $scraper) }}
{{- /* The login takes this right, and server.readers may leave the account out. */}}
{{- $login := dict "apiGroups" (list "remora.ray.io") "resources" (list "tickets") "verbs" (list "create") }}
{{- include "remora.boundRole" (merge (dict "name" $name "namespace" .Release.Namespace "rules" (list $login)) $scraper) }}
{{- end }}
{{- end }}
