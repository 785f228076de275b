# A job with everything turned on: a token, TLS between Ray's processes, a network policy, and pods
# that pass the "restricted" level of Pod Security.
#
#   kubectl apply -f job-secure.yaml
#   kubectl wait rayjob/secure --for=condition=Complete --timeout=10m
#   kubectl logs job/secure
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: secure
spec:
  entrypoint: |
    python -c '
    import os, ray
    report = ray.remote(lambda: "TLS is {RAY_USE_TLS} and auth is {RAY_AUTH_MODE} on the worker".format(**os.environ))
    print(ray.get(report.remote()))'
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.54.0
    authOptions: {mode: token}
    tlsOptions: {enabled: true}
    networkPolicy:
      mode: DenyAll
      head:
        ingressRules:
          # The operator asks the dashboard about the job. Name your own operator's namespace.
          - from:
              - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: remora-system}}
                podSelector: {matchLabels: {remora.ray.io/operator: "true"}}
            ports: [{port: 8265}]
        egressRules: &dns
          - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
      worker:
        egressRules: *dns
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # leave the task to the worker
      template: &pod
        spec:
          automountServiceAccountToken: false
          containers:
            - name: ray
              image: rayproject/ray:2.54.0
              resources:
                requests: {cpu: 500m, memory: 2Gi}
                limits: {memory: 3Gi}
              securityContext:
                runAsNonRoot: true
                runAsUser: 1000
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
    workerGroupSpecs:
      - groupName: workers
        replicas: 1
        rayStartParams:
          num-cpus: "1"
        template: *pod
