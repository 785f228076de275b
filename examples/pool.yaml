# A pool that keeps one cluster ready, and a job that takes it. With three clusters in use, further jobs wait.
#
#   kubectl apply -f pool.yaml
#   kubectl wait rayjob/first --for=condition=Complete --timeout=10m
#   kubectl get rayclusterpools
apiVersion: remora.ray.io/v1alpha1
kind: RayClusterPool
metadata:
  name: small
spec:
  warm: 1
  maxClusters: 3
  idleTimeoutSeconds: 3600
  template:
    spec:
      rayVersion: 2.54.0
      headGroupSpec:
        template:
          spec:
            containers:
              - name: ray-head
                image: rayproject/ray:2.54.0
                resources:
                  requests: {cpu: 500m, memory: 2Gi}
                  limits: {memory: 3Gi}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: first
spec:
  clusterSelector:
    remora.ray.io/pool: small
  entrypoint: python -c 'import ray; ray.init(); print(ray.cluster_resources())'
