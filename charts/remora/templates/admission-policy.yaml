{{- /* The operator holds a few rights that edit lacks. Whoever has it use one must hold that right too.
Only what a request adds is checked, so others can still admit, scale, edit and delete the object.
Like the roles, the policy holds in every namespace; only Volcano's rule keeps to this release's. */ -}}

{{- /* Lists an object's entry for a key of its labels or annotations, as `key":"value"`. A pool passes on
its template's metadata. A RayCronJob passes on its jobMetadata, which the operator may also restore from the
JSON in two annotations. There an escaped letter could hide the key, and so counts as an entry. */ -}}
{{- define "remora.entries" -}}
{{- $entry := printf "[?%q].optMap(v, ['%s\":\"' + v + '\"']).orValue([])" .key .key -}}
{{- $pattern := printf `r'%s"\s*:\s*"[^"]*"|[^\\](\\\\)*\\(/|u00(2[d-fD-F]|[67]))'` .key -}}
(request.kind.kind == 'RayClusterPool' ? dyn({{ .object }}).?spec.?template.?metadata.?{{ .map }}{{ $entry }} :
  {{ .object }}.metadata.?{{ .map }}{{ $entry }}) + (request.kind.kind != 'RayCronJob' ? [] :
  dyn({{ .object }}).?spec.?jobMetadata.?{{ .map }}{{ $entry }}
  {{- range list "remora.ray.io/settings" "kubectl.kubernetes.io/last-applied-configuration" }} +
  {{ $.object }}.metadata.?annotations[?{{ quote . }}].orValue('').findAll({{ $pattern }})
  {{- end }})
{{- end -}}

{{- define "remora.gatewayClasses" -}}
dyn({{ .object }}).?spec.?upgradeStrategy.?type.orValue('') != 'NewClusterWithIncrementalUpgrade' ? [] :
  [dyn({{ .object }}).spec.upgradeStrategy.?clusterUpgradeOptions.?gatewayClassName.orValue('')]
{{- end -}}

{{- if and (include "remora.aggregatesRoles" .) (ne (toString .Values.admissionPolicy) "false") }}
{{- $name := printf "%s.%s" (include "remora.fullname" .) .Release.Namespace }}
{{- $volcano := contains "scheduling.volcano.sh" (include "remora.rules" (dict "root" . "file" "files/role.yaml")) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "remora.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [ray.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [rayclusters, raycronjobs, rayjobs, rayservices]
      - apiGroups: [remora.ray.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [rayclusterpools]
  variables:
    {{- range $object, $suffix := dict "object" "" "oldObject" "Before" }}
    - name: gatewayClasses{{ $suffix }}
      expression: |-
        {{- include "remora.gatewayClasses" (dict "object" $object) | nindent 8 }}
    - name: resizing{{ $suffix }}
      expression: |-
        {{- include "remora.entries" (dict "object" $object "map" "annotations" "key" "ray.io/ippr") | nindent 8 }}
    {{- if $volcano }}
    - name: priorities{{ $suffix }}
      expression: |-
        {{- $label := "ray.io/priority-class-name" }}
        {{- include "remora.entries" (dict "object" $object "map" "labels" "key" $label) | nindent 8 }}
    {{- end }}
    {{- end }}
  validations:
    - expression: |-
        variables.gatewayClasses.all(class, oldObject != null && class in variables.gatewayClassesBefore) ||
        ['gateway', 'httproute'].all(kind, authorizer.group('gateway.networking.k8s.io').resource(kind + 's').
          namespace(request.namespace).name(object.metadata.name + '-' + kind).check('create').allowed())
      reason: Forbidden
      message: >-
        spec.upgradeStrategy: incremental upgrades make a Gateway and an HTTPRoute, so turning them on or changing
        gatewayClassName needs the right to create gateways and httproutes in this namespace
    - expression: |-
        size(variables.resizing) == 0 || oldObject != null && size(variables.resizingBefore) > 0 ||
        authorizer.group('').resource('pods').subresource('resize').
          namespace(request.namespace).check('patch').allowed()
      reason: Forbidden
      message: >-
        the annotation ray.io/ippr lets the head resize any pod of this namespace, so adding it needs the right to
        patch pods/resize there
    {{- if $volcano }}
    - expression: |-
        {{- with include "remora.watchedNamespaces" . }}
        !(request.namespace in {{ splitList "," . | toJson }}) ||
        {{- end }}
        variables.priorities.all(entry, oldObject != null && entry in variables.prioritiesBefore) ||
        authorizer.group('scheduling.volcano.sh').resource('podgroups').
          namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      message: >-
        the label ray.io/priority-class-name sets a PodGroup's priority, which no quota limits, so setting it needs
        the right to create podgroups.scheduling.volcano.sh in this namespace
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "remora.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
