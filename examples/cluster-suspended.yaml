# No pod runs until suspend is removed or set to false.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: suspended
spec:
  rayVersion: "2.54.0"
  suspend: true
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
      replicas: 1
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.54.0
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {memory: 4Gi}
