# The pods can reach each other and DNS, and nothing else can reach them.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: network-policy
spec:
  rayVersion: "2.54.0"
  networkPolicy:
    mode: DenyAll
    head: &dns
      egressRules:
        - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    worker: *dns
  headGroupSpec:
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
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.54.0
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {memory: 4Gi}
