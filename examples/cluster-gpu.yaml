# Ray learns of GPUs from the container's limits. The label lets tasks ask for this group.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: gpu
spec:
  rayVersion: "2.54.0"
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
    - groupName: gpu
      replicas: 1
      labels: {accelerator: large}
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.54.0
              resources:
                requests: {cpu: "4", memory: 2Gi}
                limits: {memory: 4Gi, nvidia.com/gpu: "1"}
