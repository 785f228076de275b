# A job at four each morning, Paris time, unless yesterday's is still at work an hour later.
#
#   kubectl apply -f cronjob-nightly.yaml
#   kubectl get raycronjobs,rayjobs
apiVersion: ray.io/v1
kind: RayCronJob
metadata:
  name: nightly
spec:
  schedule: "0 4 * * *"
  timeZone: Europe/Paris
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 5
  jobMetadata:
    labels:
      team: research
  jobTemplate:
    entrypoint: python -c 'import ray; ray.init(); print(ray.cluster_resources())'
    shutdownAfterJobFinishes: true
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
