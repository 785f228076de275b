# An edit of the workers' template replaces them one by one. A worker that is replaced, scaled down
# or evicted first finishes its tasks. See docs/platform/updates.md.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: rolling-update
spec:
  rayVersion: "2.54.0"
  upgradeStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  headGroupSpec:
    disruptionBudget: {maxUnavailable: 0} # a node drain waits for you to move the head
    rayStartParams: {num-cpus: "0"}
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
      replicas: 1
      drainTimeoutSeconds: 600
      disruptionBudget: {maxUnavailable: 1}
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.54.0
              resources:
                requests: {cpu: "2", memory: 2Gi}
                limits: {memory: 4Gi}
