{{- define "remora.name" -}}
{{- .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "remora.fullname" -}}
{{- $name := include "remora.name" . -}}
{{- $derived := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{- .Values.fullnameOverride | default $derived | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "remora.serviceAccountName" -}}
{{- if not (or .Values.serviceAccount.create .Values.serviceAccount.name) -}}
{{- fail "serviceAccount.name is needed when serviceAccount.create is false" -}}
{{- end -}}
{{- .Values.serviceAccount.name | default (include "remora.fullname" .) -}}
{{- end -}}

{{- define "remora.selector" -}}
app.kubernetes.io/name: {{ include "remora.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "remora.labels" -}}
{{ include "remora.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Takes a list of the root and a name. */}}
{{- define "remora.metadata" -}}
name: {{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "remora.labels" (first .) | nindent 2 }}
{{- end -}}

{{- define "remora.webhookName" -}}
{{- include "remora.fullname" . | trunc 55 | trimSuffix "-" }}-webhook
{{- end -}}

{{/* The entries of a dict that are not empty. */}}
{{- define "remora.chosen" -}}
{{- $chosen := dict -}}
{{- range $key, $value := . }}{{ if $value }}{{ $_ := set $chosen $key $value }}{{ end }}{{ end -}}
{{- with $chosen }}{{ toYaml . }}{{ end -}}
{{- end -}}

{{- define "remora.podSettings" -}}
{{- $settings := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" -}}
{{- include "remora.chosen" (set $settings "securityContext" .Values.podSecurityContext) -}}
{{- end -}}

{{/* Helm reads an unquoted number as a float, and would print a long one with an exponent. */}}
{{- define "remora.tag" -}}
{{- kindIs "float64" . | ternary (int64 .) . -}}
{{- end -}}

{{/* Not empty if the values were written for KubeRay's chart, and name its image, a mirror of it or its tag. */}}
{{- define "remora.namesKubeRay" -}}
{{- regexFind "(^|/)kuberay([/-]operator)?$" .Values.image.repository -}}
{{- if and (eq .Values.image.repository (index .Chart.Annotations "remora.ray.io/image")) (hasPrefix "0." .Chart.Version) -}}
{{- regexFind "^v1\\.[0-7]\\." (toString .Values.image.tag) -}}
{{- end -}}
{{- end -}}

{{- define "remora.image" -}}
{{- if include "remora.namesKubeRay" . -}}
{{ index .Chart.Annotations "remora.ray.io/image" }}:{{ .Chart.AppVersion }}
{{- else -}}
{{ .Values.image.repository }}:{{ include "remora.tag" (.Values.image.tag | default .Chart.AppVersion) }}
{{- end -}}
{{- end -}}

{{/* Takes a list of the root, a program's name and its image's values. Empty when no name follows from the
operator's: a guessed name could be anyone's image. */}}
{{- define "remora.imageBesideOperator" -}}
{{- $operator := regexReplaceAll "@.*$" (include "remora.image" (first .)) "" -}}
{{- $operatorRepository := regexReplaceAll ":[^:/]*$" $operator "" -}}
{{- $own := last . | default dict -}}
{{- $repository := $own.repository -}}
{{- if and (not $repository) (hasSuffix "operator" $operatorRepository) -}}
{{- $repository = print (trimSuffix "operator" $operatorRepository) (index . 1) -}}
{{- end -}}
{{- if $repository -}}
{{ $repository }}:{{ include "remora.tag" ($own.tag | default (splitList ":" $operator | last)) }}
{{- end -}}
{{- end -}}

{{- define "remora.submitterImage" -}}
{{- if .Values.submitterImage.enabled -}}
{{- include "remora.imageBesideOperator" (list . "submitter" .Values.submitterImage) -}}
{{- end -}}
{{- end -}}

{{/* Comma-separated; empty means all. */}}
{{- define "remora.watchedNamespaces" -}}
{{- if .Values.watchNamespace -}}
{{- .Values.watchNamespace | uniq | join "," -}}
{{- else if .Values.singleNamespaceInstall -}}
{{- .Release.Namespace -}}
{{- end -}}
{{- end -}}

{{/* Takes a list of the root and a value that turns on cluster-wide objects. Not empty if it is on. An install
that makes nothing cluster-wide must ask for them. */}}
{{- define "remora.clusterWideOption" -}}
{{- $usual := and (first .).Values.rbacEnable (not (first .).Values.singleNamespaceInstall) -}}
{{- if kindIs "bool" (last .) | ternary (last .) $usual }}true{{ end -}}
{{- end -}}

{{/* Not empty if the built-in roles gain our kinds. */}}
{{- define "remora.aggregatesRoles" -}}
{{- include "remora.clusterWideOption" (list . .Values.aggregateRoles) -}}
{{- end -}}

{{/* The settings that have no flag; empty when there are none. */}}
{{- define "remora.config" -}}
{{- with include "remora.chosen" (omit .Values.configuration "enabled") -}}
apiVersion: config.ray.io/v1alpha1
kind: Configuration
{{ . }}
{{- end -}}
{{- end -}}

{{- define "remora.logFile" -}}
{{- with .Values.logging -}}
{{- if and .baseDir .fileName }}{{ printf "%s/%s" .baseDir .fileName | clean }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* Only what differs from the binary's defaults is passed, so that those can improve. */}}
{{- define "remora.args" -}}
{{- $gates := list -}}
{{- range .Values.featureGates }}{{ $gates = append $gates (printf "%s=%t" .name .enabled) }}{{ end -}}
{{- $flags := dict
  "batch-scheduler" (.Values.batchScheduler).name
  "burst" (int64 (.Values.kubeClient).burst)
  "config" (empty (include "remora.config" .) | ternary "" "/etc/remora/config.yaml")
  "default-auth" (eq (toString .Values.defaultAuth) "disabled" | ternary "disabled" "")
  "enable-batch-scheduler" (.Values.batchScheduler).enabled
  "enable-leader-election" (empty .Values.leaderElectionEnabled | ternary "false" "")
  "enable-metrics" .Values.metrics.enabled
  "feature-gates" (join "," $gates)
  "history-server" (include "remora.serverAddress" .)
  "log-file-encoder" (empty (include "remora.logFile" .) | ternary "" .Values.logging.fileEncoder)
  "log-file-path" (include "remora.logFile" .)
  "log-stdout-encoder" .Values.logging.stdoutEncoder
  "qps" (.Values.kubeClient).qps
  "reconcile-concurrency" (int64 .Values.reconcileConcurrency)
  "submitter-image" (include "remora.submitterImage" .)
  "use-kubernetes-proxy" .Values.useKubernetesProxy
  "watch-namespace" (include "remora.watchedNamespaces" .)
-}}
{{- include "remora.argsOf" (list $flags .Values.extraArgs) -}}
{{- end -}}

{{/* Takes a list of a dict of flags, of which the empty ones are left out, and more arguments. */}}
{{- define "remora.argsOf" -}}
{{- $args := list -}}
{{- range $flag, $value := first . -}}
{{- if $value }}{{ $args = append $args (printf "--%s=%v" $flag $value) }}{{ end -}}
{{- end -}}
{{- concat $args (last . | default list) | toYaml -}}
{{- end -}}

{{/* Not empty if Ray is reached through the API server, by the value or by extraArgs. */}}
{{- define "remora.usesProxy" -}}
{{- $args := include "remora.args" . | fromYamlArray | join " " -}}
{{- if regexMatch "-use-kubernetes-proxy(=(1|t|T|true|True|TRUE))?( |$)" $args }}true{{ end -}}
{{- end -}}
