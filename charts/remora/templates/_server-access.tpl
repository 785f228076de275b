{{/* How users reach the server and log in. With --reuse-values, any of these values may be missing. */}}

{{/* The Service that has the API's port alone. */}}
{{- define "remora.outsideName" -}}
{{- include "remora.fullname" . | trunc 52 | trimSuffix "-" }}-server-api
{{- end -}}

{{/* The name by which the server always shows the certificate of its own CA. */}}
{{- define "remora.serviceHost" -}}
{{ include "remora.serverName" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{- define "remora.apiScheme" -}}
{{- eq (toString (.Values.server.tls).enabled) "false" | ternary "http" "https" -}}
{{- end -}}

{{/* Where browsers reach the server, or empty. */}}
{{- define "remora.serverURL" -}}
{{- $server := .Values.server -}}
{{- if $server.url }}{{ trimSuffix "/" $server.url }}
{{- else if ($server.ingress).enabled }}https://{{ $server.ingress.host }}
{{- else if ($server.httpRoute).enabled }}https://{{ first ($server.httpRoute.hostnames | default (list "")) }}
{{- end -}}
{{- end -}}

{{- define "remora.serverHost" -}}
{{- regexReplaceAll ":[0-9]+$" (urlParse (include "remora.serverURL" .)).host "" | trimAll "[]" | lower -}}
{{- end -}}

{{/* Takes a list of the root and a list of hosts. Adds the dashboards' wildcard, and gives JSON. */}}
{{- define "remora.withDashboards" -}}
{{- $hosts := last . -}}
{{- with (first .).Values.server.dashboardDomain }}{{ $hosts = append $hosts (print "*." .) }}{{ end -}}
{{- toJson $hosts -}}
{{- end -}}

{{/* The Secret with the user's own certificate, or empty. */}}
{{- define "remora.certificateSecret" -}}
{{- $tls := .Values.server.tls | default dict -}}
{{- if $tls.secretName }}{{ $tls.secretName }}{{ else if $tls.issuerRef }}{{ include "remora.serverName" . }}-certificate{{ end -}}
{{- end -}}

{{/* Fails for values that cannot work together, or that would send tokens in the clear. */}}
{{- define "remora.checkAccess" -}}
{{- $server := .Values.server -}}
{{- $tls := $server.tls | default dict -}}
{{- $ingress := $server.ingress | default dict -}}
{{- $route := $server.httpRoute | default dict -}}
{{- $oidc := $server.oidc | default dict -}}
{{- $url := include "remora.serverURL" . -}}
{{- $plain := eq (include "remora.apiScheme" .) "http" -}}
{{- $ownSecret := printf "%s-tls" (include "remora.serverName" .) -}}
{{- $prefix := ($oidc.impersonate).prefix -}}
{{- if and $plain (include "remora.certificateSecret" .) -}}
{{- fail "server.tls.secretName and server.tls.issuerRef have no use with server.tls.enabled=false. For an Ingress, set server.ingress.tlsSecretName" -}}
{{- else if and $plain (has ($server.service).type (list "NodePort" "LoadBalancer")) -}}
{{- fail (printf "server.service.type=%s with server.tls.enabled=false would send tokens over the network in the clear" $server.service.type) -}}
{{- else if has $ownSecret (list $tls.secretName $ingress.tlsSecretName) -}}
{{- fail (printf "server.tls.secretName and server.ingress.tlsSecretName cannot be %s, where the server keeps its own CA" $ownSecret) -}}
{{- else if and $ingress.enabled (not $ingress.host) -}}
{{- fail "server.ingress.host is needed with server.ingress.enabled" -}}
{{- else if and $route.enabled (not (and $route.parentRefs $route.hostnames)) -}}
{{- fail "server.httpRoute.parentRefs and server.httpRoute.hostnames are needed with server.httpRoute.enabled" -}}
{{- else if and $tls.issuerRef (not $url) -}}
{{- fail "server.tls.issuerRef needs server.url, an Ingress or an HTTPRoute, for the certificate's name" -}}
{{- else if and (not $oidc.issuer) (or $oidc.clientID $oidc.secretName $oidc.caConfigMap $prefix) -}}
{{- fail "server.oidc.issuer is needed for the other values of server.oidc" -}}
{{- else if and $oidc.issuer (not $oidc.clientID) -}}
{{- fail "server.oidc.clientID is needed with server.oidc.issuer" -}}
{{- else if and $oidc.issuer (not $url) -}}
{{- fail "server.oidc.issuer needs server.url, an Ingress or an HTTPRoute, as the provider sends users back there" -}}
{{- else if and $prefix (or (hasPrefix "system:" $prefix) (hasPrefix $prefix "system:")) -}}
{{- fail "server.oidc.impersonate.prefix must be one such as oidc:, with which no name begins with system:" -}}
{{- end -}}
{{- with $server.dashboardDomain -}}
{{- if not $url -}}
{{- fail "server.dashboardDomain needs server.url, an Ingress or an HTTPRoute, as a dashboard sends users there to log in" -}}
{{- else if hasSuffix (print "." .) (include "remora.serverHost" $ | print ".") -}}
{{- fail (printf "server.dashboardDomain must not cover the server's own name, %s" (include "remora.serverHost" $)) -}}
{{- end -}}
{{- end -}}
{{- if $route.enabled -}}
{{- range $route.parentRefs -}}
{{- if not (or .sectionName .port) -}}
{{- fail "server.httpRoute.parentRefs needs the sectionName or port of an HTTPS listener. Without one, the Gateway would also take tokens over plain HTTP" -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* The flags for all this, as a dict. */}}
{{- define "remora.accessFlags" -}}
{{- include "remora.checkAccess" . -}}
{{- $server := .Values.server -}}
{{- $oidc := $server.oidc | default dict -}}
{{- $flags := dict
  "dashboard-domain" $server.dashboardDomain
  "oidc-ca-file" (empty $oidc.caConfigMap | ternary "" "/etc/remora/oidc/ca.crt")
  "oidc-client-id" $oidc.clientID
  "oidc-issuer" $oidc.issuer
  "plain-http" (eq (include "remora.apiScheme" .) "http")
  "service" (include "remora.serverName" .)
  "session-lifetime" $server.sessionLifetime
  "tls-cert-dir" (empty (include "remora.certificateSecret" .) | ternary "" "/etc/remora/tls")
  "url" (include "remora.serverURL" .)
-}}
{{- if $oidc.issuer }}{{ $_ := set $flags "oidc-scopes" (join "," $oidc.scopes) }}{{ end -}}
{{- with ($oidc.impersonate).prefix -}}
{{- $_ := set $flags "oidc-impersonate-prefix" . -}}
{{- $_ = set $flags "oidc-username-claim" $oidc.impersonate.usernameClaim -}}
{{- $_ = set $flags "oidc-groups-claim" $oidc.impersonate.groupsClaim -}}
{{- end -}}
{{- toYaml $flags -}}
{{- end -}}
