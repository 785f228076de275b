# The cluster's state lives on a volume. It needs a Ray whose GCS has the rocksdb backend.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: volume-store
spec:
  rayVersion: "2.54.0"
  gcsFaultToleranceOptions:
    backend: rocksdb
    storage: {size: 2Gi, deletionPolicy: Retain}
  headGroupSpec:
    template:
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.54.0
            resources:
              requests: {cpu: "1", memory: 2Gi}
              limits: {memory: 4Gi}
