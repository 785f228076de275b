# After an hour with no job, driver, client, task, actor or Serve application, the pods are removed.
# To resume: kubectl patch raycluster idle-shutdown --type merge -p '{"spec": {"suspend": false}}'
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: idle-shutdown
spec:
  rayVersion: "2.54.0"
  idleShutdown: {afterSeconds: 3600, action: Suspend}
  headGroupSpec:
    template:
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.54.0
            resources:
              requests: {cpu: "1", memory: 2Gi}
              limits: {memory: 4Gi}
