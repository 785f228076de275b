# A job that holds no node until both of its pods fit, and gives its quota back when it ends.
# The operator needs a batch scheduler: see docs/platform/gang-scheduling.md, and
# gang-cluster.yaml for the labels that choose a queue.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: gang-job
  labels:
    ray.io/gang-scheduling-enabled: "true"
    yunikorn.apache.org/app-id: gang-job
spec:
  entrypoint: python -c "import ray; ray.init(); print(len(ray.nodes()), 'nodes')"
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.54.0"
    headGroupSpec:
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
        minReplicas: 1
        rayStartParams: {num-cpus: "1"}
        template:
          spec:
            containers:
              - name: ray
                image: rayproject/ray:2.54.0
                resources:
                  requests: {cpu: "1", memory: 1Gi}
                  limits: {memory: 2Gi}
