# A head Service of your own design. It follows later edits.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: head-service
spec:
  rayVersion: "2.54.0"
  headServiceAnnotations: {example.com/team: research}
  headGroupSpec:
    headService:
      metadata: {name: research-ray}
      spec:
        ports:
          - {name: notebook, port: 8888}
    template:
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.54.0
            resources:
              requests: {cpu: "1", memory: 2Gi}
              limits: {memory: 4Gi}
