---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: tickets.remora.ray.io
spec:
  group: remora.ray.io
  names:
    kind: Ticket
    listKind: TicketList
    plural: tickets
    singular: ticket
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Ticket proves to remora-server who holds a secret. It is created in the server's namespace, and named
          by the secret's SHA-256 in hex. An admission policy refuses one that names anyone but its creator.
          The server deletes it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          user:
            description: Its creator, as a SelfSubjectReview gives them.
            properties:
              extra:
                additionalProperties:
                  description: ExtraValue masks the value so protobuf can generate
                  items:
                    type: string
                  type: array
                description: extra is any additional information provided by the authenticator.
                type: object
              groups:
                description: groups is the names of groups this user is a part of.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              uid:
                description: |-
                  uid is a unique value that identifies this user across time. If this user is
                  deleted and another user by the same name is added, they will have
                  different UIDs.
                type: string
              username:
                description: username is the name that uniquely identifies this user
                  among all active users.
                type: string
            type: object
            x-kubernetes-validations:
            - message: a ticket cannot be changed
              rule: self == oldSelf
        required:
        - user
        type: object
    served: true
    storage: true
