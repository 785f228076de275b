# Each replica is two pods that are created, replaced and removed together, as on a TPU slice.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: multi-host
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
    - groupName: slice
      replicas: 1
      numOfHosts: 2
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.54.0
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {memory: 4Gi}
