# Callers show a Kubernetes token, and need the verb ray:write on the cluster. So do its own pods.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubernetes-auth
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubernetes-auth-user
rules:
  - {apiGroups: [ray.io], resources: [rayclusters], resourceNames: [kubernetes-auth], verbs: ["ray:write"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubernetes-auth-user
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubernetes-auth-user}
subjects:
  - {kind: ServiceAccount, name: kubernetes-auth}
---
# Ray must also be allowed to review tokens:
#   kubectl create clusterrolebinding ray-auth --clusterrole=system:auth-delegator --serviceaccount=default:kubernetes-auth
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: kubernetes-auth
spec:
  rayVersion: "2.55.0"
  authOptions: {mode: token, enableK8sTokenAuth: true}
  headGroupSpec:
    template:
      spec:
        serviceAccountName: kubernetes-auth
        containers:
          - name: ray
            image: rayproject/ray:2.55.0
            resources:
              requests: {cpu: "1", memory: 2Gi}
              limits: {memory: 4Gi}
