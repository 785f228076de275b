# A Serve application that is upgraded on a second cluster, and rolled back if that goes wrong.
#
#   kubectl apply -f service-new-cluster.yaml
#   kubectl wait rayservice/greeter --for=condition=Ready --timeout=10m
#   kubectl port-forward service/greeter-serve-svc 8000 &
#   curl --retry 5 --retry-connrefused localhost:8000
#
# Edit the greeting, and the running cluster takes it. Edit an image, and a new cluster takes over.
# Make the greeting empty, and the edit is undone.
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeter-code
data:
  greeter.py: |
    from ray import serve


    @serve.deployment
    class Greeter:
        def __init__(self, greeting):
            if not greeting:
                raise ValueError("the greeting is empty")
            self.greeting = greeting

        def __call__(self):
            return self.greeting


    def build(args):
        return Greeter.bind(args["greeting"])
---
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: greeter
spec:
  upgradeStrategy:
    type: NewCluster
    # serveConfigUpdate: NewCluster # try each greeting on a new cluster, so that a bad one costs no request
  serveConfigV2: |
    applications:
      - name: greeter
        import_path: greeter:build
        args: {greeting: Hello}
  rayClusterConfig:
    rayVersion: 2.54.0
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # leave the replicas to the workers
      template:
        spec:
          containers:
            - name: ray-head
              image: rayproject/ray:2.54.0
              env:
                - {name: PYTHONPATH, value: /code}
              resources:
                requests: {cpu: 500m, memory: 2Gi}
                limits: {memory: 3Gi}
              volumeMounts:
                - {name: code, mountPath: /code}
          volumes:
            - name: code
              configMap: {name: greeter-code}
    workerGroupSpecs:
      - groupName: workers
        replicas: 1
        rayStartParams:
          num-cpus: "1"
        template:
          spec:
            containers:
              - name: ray-worker
                image: rayproject/ray:2.54.0
                env:
                  - {name: PYTHONPATH, value: /code}
                resources:
                  requests: {cpu: 500m, memory: 1Gi}
                  limits: {memory: 2Gi}
                volumeMounts:
                  - {name: code, mountPath: /code}
            volumes:
              - name: code
                configMap: {name: greeter-code}
