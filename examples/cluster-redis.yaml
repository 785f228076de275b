# The cluster's state lives in Redis, so detached actors survive the loss of the head.
# It expects Redis behind the Service redis, and its password in the Secret redis.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: redis
spec:
  rayVersion: "2.54.0"
  gcsFaultToleranceOptions:
    redisAddress: redis:6379
    redisPassword:
      valueFrom:
        secretKeyRef: {name: redis, key: password}
    cleanupResources: # For the Job that removes the keys when the cluster is deleted.
      requests: {cpu: 250m, memory: 256Mi}
      limits: {memory: 512Mi}
  headGroupSpec:
    rayStartParams: {num-cpus: "0"} # No tasks on the head.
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
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.54.0
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {memory: 4Gi}
