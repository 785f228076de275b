# A job on a cluster that outlives it. The operator submits it, so it needs no pod of its own.
#
#   kubectl apply -f job-shared-cluster.yaml
#   kubectl wait rayjob/quick --for=condition=Complete --timeout=10m
#   kubectl get rayjob quick -o jsonpath='{.status.attempts[-1].logTail}'
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: shared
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
  name: quick
spec:
  submissionMode: HTTPMode
  clusterSelector:
    ray.io/cluster: shared
  entrypoint: echo "training for $EPOCHS epochs"
  runtimeEnvYAML: |
    env_vars:
      EPOCHS: 3
  activeDeadlineSeconds: 900
