# A job that starts once one of its two workers is ready, is retried twice on a new cluster, and
# keeps its head for ten minutes after a failure, for a look at the dashboard.
#
#   kubectl apply -f job-retry.yaml
#   kubectl get rayjob retry --watch
#   kubectl get rayjob retry -o jsonpath='{.status.attempts}'
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: retry
spec:
  entrypoint: cd /tmp && python -c 'import ray; ray.init(); print(ray.cluster_resources())'
  minReadyWorkers: 1
  backoffLimit: 2
  preRunningDeadlineSeconds: 600
  activeDeadlineSeconds: 3600
  deletionStrategy:
    deletionRules:
      - policy: DeleteCluster
        condition: {jobStatus: SUCCEEDED}
      - policy: DeleteWorkers
        condition: {jobDeploymentStatus: Failed}
      - policy: DeleteCluster
        condition: {jobDeploymentStatus: Failed, ttlSeconds: 600}
  rayClusterSpec:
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
    workerGroupSpecs:
      - groupName: workers
        replicas: 2
        template:
          spec:
            containers:
              - name: ray-worker
                image: rayproject/ray:2.54.0
                resources:
                  requests: {cpu: 500m, memory: 1Gi}
                  limits: {memory: 1Gi}
