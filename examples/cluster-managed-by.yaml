# This operator leaves the cluster alone: MultiKueue runs it on another Kubernetes cluster.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: managed-by
spec:
  rayVersion: "2.54.0"
  managedBy: kueue.x-k8s.io/multikueue
  headGroupSpec:
    template:
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.54.0
            resources:
              requests: {cpu: "1", memory: 2Gi}
              limits: {memory: 4Gi}
