# A collector beside each Ray container uploads logs and events for a history server.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: history
spec:
  rayVersion: "2.54.0"
  historyServerOptions:
    collectorOptions:
      image: example.com/collector:1 # Your build of the collector.
      env:
        - {name: STORAGE_BACKEND, value: s3}
        - {name: S3_REGION, value: eu-west-1}
  headGroupSpec:
    template:
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.54.0
            resources:
              requests: {cpu: "1", memory: 2Gi}
              limits: {memory: 4Gi}
