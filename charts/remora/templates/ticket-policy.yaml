{{- /* The server believes a ticket because of this policy, so no value turns it off. It also tests the policy,
and expects the default reason, Invalid. */ -}}
{{- if include "remora.hasServer" . }}
{{- $name := printf "%s-tickets.%s" (include "remora.serverName" .) .Release.Namespace }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "remora.serverLabels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
    resourceRules:
      - apiGroups: [remora.ray.io]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [tickets]
  validations:
    {{- /* Either side may leave out a field that is empty. */}}
    {{- range $field, $empty := dict "username" "''" "uid" "''" "groups" "[]" "extra" "{}" }}
    - expression: dyn(object).user.?{{ $field }}.orValue({{ $empty }}) == dyn(request.userInfo).?{{ $field }}.orValue({{ $empty }})
      message: user.{{ $field }} must be that of whoever creates the ticket
    {{- end }}
    - expression: object.metadata.name.matches('^[0-9a-f]{64}$')
      message: metadata.name must be 64 hex digits
    {{- /* Anyone may create a ticket, so it must not hold data, outstay its deletion, or pass for another's object. */}}
    {{- range list "labels" "annotations" "finalizers" "ownerReferences" }}
    - expression: size(dyn(object).metadata.?{{ . }}.orValue([])) == 0
      message: metadata.{{ . }} must be empty
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "remora.serverLabels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
