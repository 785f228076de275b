# Deleting a CRD deletes every object of its kind, and so their pods. This comes after the CRDs, so
# that `kubectl delete -f` meets it before it deletes it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: remora-keep-crds
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [customresourcedefinitions]
        resourceNames:
          [rayclusters.ray.io, raycronjobs.ray.io, rayjobs.ray.io, rayservices.ray.io, rayclusterpools.remora.ray.io]
  validations:
    - expression: "false"
      reason: Forbidden
      message: >-
        this CRD is kept, as every Ray object of its kind would go with it. Once Remora is removed, deleting it
        again does that
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: remora-keep-crds
spec:
  policyName: remora-keep-crds
  validationActions: [Deny]
