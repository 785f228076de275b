# A cluster whose three pods start together or not at all. The operator needs a batch scheduler:
# see docs/platform/gang-scheduling.md. Keep the labels of yours; the others do no harm.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: gang
  labels:
    # YuniKorn, scheduler-plugins and Kubernetes' own. Volcano and KAI need no opt-in.
    ray.io/gang-scheduling-enabled: "true"
    volcano.sh/queue-name: default
    yunikorn.apache.org/app-id: gang
    yunikorn.apache.org/queue: root.default
    kai.scheduler/queue: default-queue
spec:
  rayVersion: "2.54.0"
  headGroupSpec:
    template:
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.54.0
            resources:
              requests: {cpu: "1", memory: 2Gi}
              limits: {memory: 4Gi}
  workerGroupSpecs:
    - groupName: small
      replicas: 2
      minReplicas: 2 # YuniKorn and KAI size the gang by this.
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.54.0
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {memory: 4Gi}
