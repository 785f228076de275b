{{- if include "remora.hasServer" . }}
{{- $server := .Values.server }}
{{- $service := $server.service | default dict }}
{{- $type := $service.type | default "ClusterIP" }}
{{- $ingress := $server.ingress | default dict }}
{{- $route := $server.httpRoute | default dict }}
{{- $outside := include "remora.outsideName" . }}
{{- $scheme := include "remora.apiScheme" . }}

{{- /* The server's first Service also has the intake and the metrics, which take no login. */}}
{{- if or (ne $type "ClusterIP") $service.annotations $ingress.enabled $route.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $outside }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "remora.serverLabels" . | nindent 4 }}
  {{- include "remora.chosen" (dict "annotations" $service.annotations) | nindent 2 }}
spec:
  type: {{ $type }}
  selector:
    {{- include "remora.serverSelector" . | nindent 4 }}
  ports:
    {{- /* Some ingress controllers take the protocol from the name. The ServiceMonitors look for http and api. */}}
    - {name: {{ $scheme }}-api, port: 8888, targetPort: api, appProtocol: {{ $scheme }}}
{{- end }}

{{- if $ingress.enabled }}
{{- $hosts := include "remora.withDashboards" (list . (list $ingress.host)) | fromJsonArray }}
{{- /* Streams stay open, and the server has its own limits on uploads. */}}
{{- $nginx := dict "backend-protocol" (upper $scheme) "force-ssl-redirect" "true" "proxy-body-size" "0"
  "proxy-buffering" "off" "proxy-request-buffering" "off" "proxy-read-timeout" "3600" "proxy-send-timeout" "3600" }}
{{- if eq $scheme "https" }}
{{- $nginx = merge $nginx (dict "proxy-ssl-verify" "on" "proxy-ssl-server-name" "on" "proxy-ssl-name" (include "remora.serviceHost" .)
  "proxy-ssl-secret" (printf "%s/%s-tls" .Release.Namespace (include "remora.serverName" .))) }}
{{- end }}
{{- $annotations := dict "kubernetes.io/ingress.allow-http" "false" "traefik.ingress.kubernetes.io/router.tls" "true" }}
{{- range $key, $value := $nginx }}{{ $_ := set $annotations (print "nginx.ingress.kubernetes.io/" $key) $value }}{{ end }}
{{- range $key, $value := $ingress.annotations }}{{ $_ := set $annotations $key $value }}{{ end }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "remora.serverMetadata" . | nindent 2 }}
  {{- include "remora.chosen" (dict "annotations" (include "remora.chosen" $annotations | fromYaml)) | nindent 2 }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: {{ toJson $hosts }}
      {{- with $ingress.tlsSecretName | default (include "remora.certificateSecret" .) }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    {{- range $hosts }}
    - host: {{ quote . }}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: {{ $outside }}, port: {number: 8888}}}}
    {{- end }}
{{- end }}

{{- if $route.enabled }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  {{- include "remora.serverMetadata" . | nindent 2 }}
spec:
  parentRefs:
    {{- toYaml $route.parentRefs | nindent 4 }}
  hostnames: {{ include "remora.withDashboards" (list . $route.hostnames) }}
  rules:
    - backendRefs:
        - {name: {{ $outside }}, port: 8888}
      {{- with dig "requestTimeout" "0s" $route }}
      timeouts: {request: {{ quote . }}}
      {{- end }}
{{- if eq $scheme "https" }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata:
  {{- include "remora.serverMetadata" . | nindent 2 }}
spec:
  targetRefs:
    - {group: "", kind: Service, name: {{ $outside }}}
  validation:
    hostname: {{ include "remora.serviceHost" . }}
    caCertificateRefs:
      - {group: "", kind: ConfigMap, name: {{ include "remora.serverName" . }}-ca}
{{- end }}
{{- end }}

{{- with ($server.tls).issuerRef }}
{{- $host := include "remora.serverHost" $ }}
{{- $hosts := list }}
{{- $addresses := list }}
{{- if regexMatch "^[0-9.]+$|:" $host }}{{ $addresses = list $host }}{{ else }}{{ $hosts = list $host }}{{ end }}
{{- if $ingress.enabled }}{{ $hosts = append $hosts $ingress.host }}{{ end }}
{{- if $route.enabled }}{{ $hosts = concat $hosts ($route.hostnames | default list) }}{{ end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "remora.serverMetadata" $ | nindent 2 }}
spec:
  {{- include "remora.chosen" (dict "secretName" (include "remora.certificateSecret" $) "issuerRef" . "ipAddresses" $addresses
    "dnsNames" (include "remora.withDashboards" (list $ $hosts) | fromJsonArray | uniq)) | nindent 2 }}
{{- end }}
{{- end }}
