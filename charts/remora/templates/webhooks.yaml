{{- if .Values.webhooks.enabled }}
{{- $name := include "remora.webhookName" . }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $caBundle := "" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "remora.metadata" (list . $name) | nindent 2 }}
spec:
  selector:
    {{- include "remora.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
---
{{- if .Values.webhooks.certManager }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "remora.metadata" (list . $name) | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "remora.metadata" (list . $name) | nindent 2 }}
spec:
  secretName: {{ $name }}
  dnsNames: [{{ $host }}]
  issuerRef: {kind: Issuer, name: {{ $name }}}
{{- else }}
{{- /* An upgrade keeps the certificate that the running pods serve. */}}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $data }}
{{- $ca := genCA $name 3650 }}
{{- $certificate := genSignedCert $name nil (list $host) 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $certificate.Cert) "tls.key" (b64enc $certificate.Key) }}
{{- end }}
{{- $caBundle = get $data "ca.crt" }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "remora.metadata" (list . $name) | nindent 2 }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}.{{ .Release.Namespace }}
  labels:
    {{- include "remora.labels" . | nindent 4 }}
  {{- if .Values.webhooks.certManager }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  {{- range list "raycluster" "rayjob" "rayservice" "raycronjob" "rayclusterpool" }}
  {{- $api := ternary "remora.ray.io/v1alpha1" "ray.io/v1" (eq . "rayclusterpool") }}
  - name: {{ . }}.remora.ray.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ $.Values.webhooks.failurePolicy }}
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: {{ $.Release.Namespace | quote }}
        name: {{ $name }}
        path: /validate-{{ regexReplaceAll "[./]" $api "-" }}-{{ . }}
      {{- with $caBundle }}
      caBundle: {{ . }}
      {{- end }}
    rules:
      - {apiGroups: [{{ dir $api }}], apiVersions: [{{ base $api }}], operations: [CREATE, UPDATE], resources: [{{ . }}s]}
    {{- with include "remora.watchedNamespaces" $ }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ splitList "," . | toJson }}}
    {{- end }}
  {{- end }}
{{- end }}
