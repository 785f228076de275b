# A Serve application whose upgrades move traffic a quarter at a time, with half as many replicas
# again at most. It needs the Gateway API's CRDs and a gateway: put its class in gatewayClassName.
#
#   kubectl apply -f service-incremental.yaml
#   kubectl wait rayservice/greeter --for=condition=Ready --timeout=10m
#   kubectl get gateway greeter-gateway
#
# Edit an image, and follow the upgrade with: kubectl get rayservice greeter -o wide --watch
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
    type: NewClusterWithIncrementalUpgrade
    clusterUpgradeOptions:
      gatewayClassName: traefik
      maxSurgePercent: 50
      stepSizePercent: 25
      intervalSeconds: 5
    progressDeadlineSeconds: 600
  serveConfigV2: |
    applications:
      - name: greeter
        import_path: greeter:build
        args: {greeting: Hello}
        deployments:
          - {name: Greeter, num_replicas: 2}
  rayClusterConfig:
    rayVersion: 2.54.0
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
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
        maxReplicas: 2
        rayStartParams:
          num-cpus: "2"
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
