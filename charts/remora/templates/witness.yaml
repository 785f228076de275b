{{- /* The API server tells the server who creates each object. The server fills in caBundle. */ -}}
{{- with $name := include "remora.witnessName" . }}
{{- $namespace := $.Release.Namespace }}
{{- $server := include "remora.serverName" $ }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "remora.serverLabels" $ | nindent 4 }}
webhooks:
  - name: witness.remora.ray.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 2
    clientConfig:
      service: {namespace: {{ quote $namespace }}, name: {{ $server }}, port: 8443, path: /witness}
    rules:
      - {apiGroups: [ray.io], apiVersions: [v1], operations: [CREATE], resources: [rayclusters, raycronjobs, rayjobs, rayservices]}
      - {apiGroups: [remora.ray.io], apiVersions: [v1alpha1], operations: [CREATE], resources: [rayclusterpools]}
    matchConditions:
      - name: not-the-operator
        expression: request.userInfo.username != 'system:serviceaccount:{{ $namespace }}:{{ include "remora.serviceAccountName" $ }}'
    {{- with include "remora.recordedNamespaces" $ }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ splitList "," . | toJson }}}
    {{- end }}
---
{{- /* Whoever may change a webhook may read or refuse any write in the cluster. The rules name no field but
caBundle, so they also hold for those that Kubernetes adds later. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "remora.serverLabels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [validatingwebhookconfigurations]
  matchConditions:
    - name: the-server
      expression: request.userInfo.username == 'system:serviceaccount:{{ $namespace }}:{{ $server }}'
  variables:
    - {name: after, expression: "dyn(object).?webhooks.orValue([])"}
    - {name: before, expression: "dyn(oldObject).?webhooks.orValue([])"}
  validations:
    - expression: >-
        size(variables.after) == size(variables.before) && variables.after.all(a, variables.before.exists(b,
          {{ include "remora.sameBut" (list "a" "b" "['clientConfig']") }} &&
          {{ include "remora.sameBut" (list "a.clientConfig" "b.clientConfig" "['caBundle']") }}))
      message: the server may change nothing but caBundle
    - expression: >-
        {{ include "remora.sameBut" (list "dyn(object).metadata" "dyn(oldObject).metadata" "['generation', 'managedFields']") }}
      message: the server may change nothing but caBundle
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "remora.serverLabels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}

{{- /* CEL that compares two objects. Takes a list of them and the fields that may differ. */ -}}
{{- define "remora.sameBut" -}}
{{- $a := index . 0 }}{{ $b := index . 1 }}{{ $free := index . 2 -}}
{{ $a }}.all(k, k in {{ $free }} || k in {{ $b }} && {{ $a }}[k] == {{ $b }}[k]) && {{ $b }}.all(k, k in {{ $free }} || k in {{ $a }})
{{- end -}}
