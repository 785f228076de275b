# A head and one worker. Change replicas to scale.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: basic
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
      replicas: 1
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.54.0
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {memory: 4Gi}
