# An edit that changes how pods are made replaces all of them at once.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: recreate
spec:
  rayVersion: "2.54.0"
  upgradeStrategy: {type: Recreate}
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
