# A new cluster gets a token by default. This one has it even where the operator's default is off.
# Callers need the token: kubectl get secret token-auth -o jsonpath='{.data.auth_token}' | base64 -d
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: token-auth
spec:
  rayVersion: "2.54.0"
  authOptions: {mode: token}
  headGroupSpec:
    template:
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.54.0
            resources:
              requests: {cpu: "1", memory: 2Gi}
              limits: {memory: 4Gi}
