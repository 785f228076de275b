{{- if and (include "remora.hasServer" .) .Values.rbacEnable }}
{{- $name := include "remora.serverName" . }}
{{- $namespace := .Release.Namespace }}
{{- $labels := include "remora.serverLabels" . | fromYaml }}
{{- $server := dict "labels" $labels "subjects" (list (dict "kind" "ServiceAccount" "name" $name "namespace" $namespace)) }}
{{- $readers := dict "labels" $labels "subjects" .Values.server.readers }}
{{- $watched := include "remora.recordedNamespaces" . | splitList "," | compact }}

{{- /* The server records where it watches, and asks the API server what each reader may see. */}}
{{- $recording := include "remora.rules" (dict "root" . "file" "files/server-role.yaml") | fromYamlArray }}
{{- $clusterWide := list (dict "apiGroups" (list "authorization.k8s.io") "resources" (list "subjectaccessreviews") "verbs" (list "create")) }}
{{- /* The policy in witness.yaml lets it change nothing there but caBundle. */}}
{{- with include "remora.witnessName" . }}
{{- $clusterWide = append $clusterWide (dict "apiGroups" (list "admissionregistration.k8s.io") "resources" (list "validatingwebhookconfigurations") "resourceNames" (list .) "verbs" (list "get" "patch")) }}
{{- end }}
{{- if ((.Values.server.oidc).impersonate).prefix }}
{{- $clusterWide = append $clusterWide (dict "apiGroups" (list "") "resources" (list "users" "groups") "verbs" (list "impersonate")) }}
{{- end }}
{{- if not .Values.singleNamespaceInstall }}
{{- $clusterWide = concat $recording $clusterWide }}
{{- else if .Values.crNamespacedRbacEnable }}
{{- range $watched }}
{{- include "remora.boundRole" (merge (dict "name" $name "namespace" . "rules" $recording) $server) }}
{{- end }}
{{- end }}
{{- include "remora.boundRole" (merge (dict "name" (printf "%s.%s" $name $namespace) "rules" $clusterWide) $server) }}

{{- /* It creates a ticket only as a dry run, to see that the admission policy refuses a forged one. */}}
{{- $redeem := dict "apiGroups" (list "remora.ray.io") "resources" (list "tickets") "verbs" (list "get" "list" "create" "delete") }}
{{- include "remora.boundRole" (merge (dict "name" (printf "%s-tickets" $name) "namespace" $namespace "rules" (list $redeem)) $server) }}

{{- /* It keeps its CA in the one, and publishes it in the other. */}}
{{- $secret := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list (printf "%s-tls" $name)) "verbs" (list "get" "update") }}
{{- $published := dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" (list (printf "%s-ca" $name)) }}
{{- $keep := list $secret (merge (dict "verbs" (list "get" "update")) $published) }}
{{- include "remora.boundRole" (merge (dict "name" (printf "%s-ca" $name) "namespace" $namespace "rules" $keep) $server) }}

{{- /* A reader may say who they are, call the read port, and get the CA. Their other rights decide what they see. */}}
{{- $prove := dict "apiGroups" (list "remora.ray.io") "resources" (list "tickets") "verbs" (list "create") }}
{{- $call := dict "apiGroups" (list "") "resources" (list "services/proxy") "resourceNames" (list (printf "https:%s:8443" $name)) "verbs" (list "create") }}
{{- $trust := merge (dict "verbs" (list "get")) $published }}
{{- include "remora.boundRole" (merge (dict "name" (printf "%s-reader" $name) "namespace" $namespace "rules" (list $prove $call $trust)) $readers) }}

{{- /* This rule allows nothing. The plugin finds the server by looking for it among the user's rights. */}}
{{- $address := include "remora.serverAddress" . }}
{{- $addresses := list }}
{{- range $watched }}{{ $addresses = append $addresses (printf "%s/%s" $address .) }}{{ else }}{{ $addresses = list $address }}{{ end }}
{{- $find := dict "apiGroups" (list "remora.ray.io") "resources" (list "servers") "resourceNames" $addresses "verbs" (list "use") }}
{{- include "remora.boundRole" (merge (dict "name" (printf "%s-reader.%s" $name $namespace) "rules" (list $find)) $readers) }}
{{- end }}
