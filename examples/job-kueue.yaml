# A job that waits in a Kueue LocalQueue named team. Kueue starts it by clearing suspend.
#
#   kubectl apply -f job-kueue.yaml
#   kubectl get rayjobs,workloads
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: queued
  labels:
    kueue.x-k8s.io/queue-name: team
spec:
  suspend: true
  shutdownAfterJobFinishes: true
  entrypoint: python -c 'import ray; ray.init(); print(ray.cluster_resources())'
  rayClusterSpec:
    rayVersion: 2.54.0
    headGroupSpec:
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: ray-head
              image: rayproject/ray:2.54.0
              resources:
                requests: {cpu: 500m, memory: 2Gi}
                limits: {memory: 3Gi}
