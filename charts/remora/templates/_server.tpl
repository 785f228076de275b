{{- define "remora.serverName" -}}
{{- include "remora.fullname" . | trunc 56 | trimSuffix "-" }}-server
{{- end -}}

{{/* The operator's Deployment and Service select by name and instance, so the server needs another name. */}}
{{- define "remora.serverSelector" -}}
app.kubernetes.io/name: {{ printf "%s-server" (include "remora.name" . | trunc 56 | trimSuffix "-") | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "remora.serverLabels" -}}
{{- merge (include "remora.serverSelector" . | fromYaml) (include "remora.labels" . | fromYaml) | toYaml -}}
{{- end -}}

{{- define "remora.serverMetadata" -}}
name: {{ include "remora.serverName" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "remora.serverLabels" . | nindent 2 }}
{{- end -}}

{{- define "remora.serverImage" -}}
{{- include "remora.imageBesideOperator" (list . "server" (.Values.server).image) -}}
{{- end -}}

{{/* Not empty if the values ask for the server. With --reuse-values, those of a release without one have no `server`. */}}
{{- define "remora.wantsServer" -}}
{{- with .Values.server }}{{ include "remora.clusterWideOption" (list $ .enabled) }}{{ end -}}
{{- end -}}

{{/* Not empty if the server is installed. */}}
{{- define "remora.hasServer" -}}
{{- if and (include "remora.wantsServer" .) (include "remora.serverImage" .) }}true{{ end -}}
{{- end -}}

{{/* NAMESPACE/SERVICE, or empty without a server. */}}
{{- define "remora.serverAddress" -}}
{{- if include "remora.hasServer" . }}{{ .Release.Namespace }}/{{ include "remora.serverName" . }}{{ end -}}
{{- end -}}

{{/* The name of the webhook that tells the server who creates objects, or empty without one. */}}
{{- define "remora.witnessName" -}}
{{- if and (include "remora.hasServer" .) (ne (toString (.Values.server.usage).witness) "false") -}}
{{ include "remora.serverName" . }}-witness.{{ .Release.Namespace }}
{{- end -}}
{{- end -}}

{{/* A Kubernetes quantity as a whole number. */}}
{{- define "remora.bytes" -}}
{{- $units := dict "" 1 "m" 1e-3 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "E" 1e18
  "Ki" 0x1p10 "Mi" 0x1p20 "Gi" 0x1p30 "Ti" 0x1p40 "Pi" 0x1p50 "Ei" 0x1p60 -}}
{{- $unit := regexFind "[A-Za-z]*$" (toString .) -}}
{{- mulf (trimSuffix $unit (toString .)) (get $units $unit) | int64 -}}
{{- end -}}

{{/* Not empty if a PersistentVolume would bind to our claim, which names no class. */}}
{{- define "remora.hasFreeVolume" -}}
{{- $claim := include "remora.serverAddress" . -}}
{{- $size := include "remora.bytes" .Values.server.volume.size | int64 -}}
{{- range (lookup "v1" "PersistentVolume" "" "").items -}}
{{- $holder := .spec.claimRef -}}
{{- if and (eq (toString (.status).phase) "Available") (not .spec.storageClassName)
  (or (not $holder) (eq $claim (printf "%s/%s" $holder.namespace $holder.name)))
  (has "ReadWriteOnce" .spec.accessModes) (ne (toString .spec.volumeMode) "Block")
  (ge (include "remora.bytes" .spec.capacity.storage | int64) $size) }}true{{ end -}}
{{- end -}}
{{- end -}}

{{/* Not empty if our claim would wait for ever. Under `helm template` a lookup gives nothing, not even an empty list. */}}
{{- define "remora.lacksStorage" -}}
{{- if not (lookup "v1" "PersistentVolumeClaim" .Release.Namespace (include "remora.serverName" .)) -}}
{{- with lookup "storage.k8s.io/v1" "StorageClass" "" "" -}}
{{- $hasDefault := false -}}
{{- range $class := .items -}}
{{- range list "storageclass.kubernetes.io/is-default-class" "storageclass.beta.kubernetes.io/is-default-class" -}}
{{- if eq (dig "metadata" "annotations" . "" $class) "true" }}{{ $hasDefault = true }}{{ end -}}
{{- end -}}
{{- end -}}
{{- if not (or $hasDefault (include "remora.hasFreeVolume" $)) }}true{{ end -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* Where history is kept: url, existingClaim, claim or emptyDir. */}}
{{- define "remora.storeKind" -}}
{{- $server := .Values.server -}}
{{- if not (and $server.retention ($server.volume).size) -}}
{{- fail "server.retention and server.volume.size are needed. If --reuse-values left out their defaults, use --reset-then-reuse-values" -}}
{{- else if ($server.store).url }}url
{{- else if $server.volume.existingClaim }}existingClaim
{{- else if or $server.volume.storageClass (not (include "remora.lacksStorage" .)) }}claim
{{- else }}emptyDir
{{- end -}}
{{- end -}}

{{/* Takes a list of the root and the kind of store. */}}
{{- define "remora.maxSize" -}}
{{- $root := first . -}}
{{- $kind := last . -}}
{{- $server := $root.Values.server -}}
{{- $size := $server.volume.size -}}
{{- if $server.maxSize -}}
{{- if and (has $kind (list "claim" "emptyDir")) (gt (include "remora.bytes" $server.maxSize | int64) (include "remora.bytes" $size | int64)) -}}
{{- fail (printf "server.maxSize is %s, which does not fit server.volume.size, %s" $server.maxSize $size) -}}
{{- end -}}
{{- $server.maxSize -}}
{{- else if eq $kind "url" -}}
100Gi
{{- else -}}
{{- if eq $kind "existingClaim" -}}
{{- $claim := lookup "v1" "PersistentVolumeClaim" $root.Release.Namespace $server.volume.existingClaim -}}
{{- $size = dig "spec" "resources" "requests" "storage" $size $claim -}}
{{- end -}}
{{- include "remora.bytes" $size | mulf 0.8 | int64 -}}
{{- end -}}
{{- end -}}

{{/* Takes a list of a value's name and its text. The message leaves the text out, as it holds a secret. */}}
{{- define "remora.refuseCredentials" -}}
{{- $text := regexReplaceAll "[?&]prefix=[^&]*" (last . | toString | lower) "" -}}
{{- $login := "://[^/].*(@|%40)" -}}
{{- $parameter := "([?&;]|%3f|%26)(sig|sas|key|[a-z_-]*(secret|passw|token|credential|signature|(access|account|api)[_-]?key)[a-z_-]*)(=|%3d)" -}}
{{- if or (regexMatch $login $text) (regexMatch $parameter $text) -}}
{{- fail (printf "%s holds credentials, which anyone who sees the pod could read. Put them in a Secret and name it in server.envFrom, or use workload identity" (first .)) -}}
{{- end -}}
{{- end -}}

{{/* Those that the operator watches, also if extraArgs names them. Comma-separated; empty means all. */}}
{{- define "remora.recordedNamespaces" -}}
{{- $args := include "remora.args" . | fromYamlArray | join " " -}}
{{- $flags := regexFindAll "-watch-namespace[= ][^ ]*" $args -1 -}}
{{- with $flags }}{{ regexReplaceAll "^-watch-namespace[= ]" (last .) "" }}{{ end -}}
{{- end -}}

{{/* Takes a list of the root and the kind of store. */}}
{{- define "remora.serverArgs" -}}
{{- $root := first . -}}
{{- $server := $root.Values.server -}}
{{- include "remora.refuseCredentials" (list "server.store.url" ($server.store).url) -}}
{{- include "remora.refuseCredentials" (list "server.import.url" ($server.import).url) -}}
{{- range $server.extraArgs }}{{ include "remora.refuseCredentials" (list "server.extraArgs" .) }}{{ end -}}
{{- $usage := $server.usage | default dict -}}
{{- $flags := dict
  "currency" $usage.currency
  "import" ($server.import).url
  "import-into-newer-namespaces" ($server.import).intoNewerNamespaces
  "max-size" (include "remora.maxSize" .)
  "namespace" $root.Release.Namespace
  "retention" (printf "%dh" (mul $server.retention 24))
  "store" (($server.store).url | default "file:///history")
  "usage-retention" (int64 $usage.retention)
  "use-kubernetes-proxy" (include "remora.usesProxy" $root)
  "watch-namespace" (include "remora.recordedNamespaces" $root)
  "witness-webhook" (include "remora.witnessName" $root)
-}}
{{- $flags = merge $flags (include "remora.accessFlags" $root | fromYaml) -}}
{{- $prices := list -}}
{{- range $name, $price := $usage.prices -}}
{{- if not (kindIs "invalid" $price) }}{{ $prices = append $prices (printf "--price=%s=%v" $name $price) }}{{ end -}}
{{- end -}}
{{- include "remora.argsOf" (list $flags (concat $prices ($server.extraArgs | default list))) -}}
{{- end -}}

{{/* Go collects garbage harder as it nears GOMEMLIMIT, which leaves a tenth of the limit for the rest. */}}
{{- define "remora.serverEnv" -}}
{{- $env := .Values.server.env | default list -}}
{{- $limit := ((.Values.server.resources).limits).memory -}}
{{- range $env }}{{ if eq .name "GOMEMLIMIT" }}{{ $limit = "" }}{{ end }}{{ end -}}
{{- with $limit -}}
{{- $env = append $env (dict "name" "GOMEMLIMIT" "value" (include "remora.bytes" . | mulf 0.9 | int64 | toString)) -}}
{{- end -}}
{{- with (.Values.server.oidc).secretName -}}
{{- $env = append $env (dict "name" "OIDC_CLIENT_SECRET" "valueFrom" (dict "secretKeyRef" (dict "name" . "key" "client-secret"))) -}}
{{- end -}}
{{- toYaml $env -}}
{{- end -}}

{{/* The API server calls the read port from outside any mesh. The API's port stays inside, as --plain-http needs. */}}
{{- define "remora.serverPodAnnotations" -}}
{{- $annotations := deepCopy (.Values.server.annotations | default dict) -}}
{{- range list "traffic.sidecar.istio.io/excludeInboundPorts" "config.linkerd.io/skip-inbound-ports" -}}
{{- $_ := set $annotations . (append (get $annotations . | splitList ",") "8443" | compact | uniq | join ",") -}}
{{- end -}}
{{- toYaml $annotations -}}
{{- end -}}

{{/* OpenShift gives each namespace its own fsGroup, and refuses any other. */}}
{{- define "remora.serverPodSettings" -}}
{{- $security := dict "fsGroupChangePolicy" "OnRootMismatch" -}}
{{- if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}{{ $_ := set $security "fsGroup" 65532 }}{{ end -}}
{{- $security = mergeOverwrite $security (.Values.server.podSecurityContext | default dict) -}}
{{- $settings := dict "imagePullSecrets" .Values.imagePullSecrets "securityContext" $security -}}
{{- range list "affinity" "nodeSelector" "priorityClassName" "tolerations" -}}
{{- $own := index $.Values.server . -}}
{{- $_ := set $settings . (kindIs "invalid" $own | ternary (index $.Values .) $own) -}}
{{- end -}}
{{- include "remora.chosen" $settings -}}
{{- end -}}
