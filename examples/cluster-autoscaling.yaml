# Ray's autoscaler adds workers when tasks wait, and removes idle ones.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: autoscaling
spec:
  rayVersion: "2.54.0"
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 60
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
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {num-cpus: "2"} # An older Ray's autoscaler does not read the CPU request.
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.54.0
              resources:
                requests: {cpu: "2", memory: 2Gi}
                limits: {memory: 4Gi}
