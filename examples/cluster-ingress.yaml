# The dashboard behind an Ingress (a Route on OpenShift). It can run any code, so it asks for a token.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ingress
spec:
  rayVersion: "2.54.0"
  authOptions: {mode: token}
  headGroupSpec:
    enableIngress: true
    ingressOptions: {host: ray.example.com}
    template:
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.54.0
            resources:
              requests: {cpu: "1", memory: 2Gi}
              limits: {memory: 4Gi}
