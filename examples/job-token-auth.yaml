# A job on a Ray cluster of its own, which answers only those who hold its token. Remora makes
# the token and hands it to the head, the workers and the submitter.
#
#   kubectl apply -f job-token-auth.yaml
#   kubectl wait rayjob/token-auth --for=condition=Complete --timeout=10m
#   kubectl logs job/token-auth
apiVersion: v1
kind: ConfigMap
metadata:
  name: token-auth-script
data:
  job.py: |
    import os
    import socket

    import ray


    @ray.remote
    def square(n):
        return n * n, socket.gethostname()


    ray.init()
    print(os.environ["GREETING"])
    results = ray.get([square.remote(n) for n in range(1, 11)])
    print("The sum of the first ten squares is", sum(value for value, _ in results))
    print("Computed on", ", ".join(sorted({host for _, host in results})))
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: token-auth
spec:
  submissionMode: K8sJobMode
  entrypoint: python /home/ray/job/job.py
  runtimeEnvYAML: |
    env_vars:
      GREETING: Hello from Ray
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.54.0
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # leave the tasks to the worker
      template:
        spec:
          containers:
            - name: ray-head
              image: rayproject/ray:2.54.0
              resources:
                requests: {cpu: 500m, memory: 2Gi}
                limits: {memory: 3Gi}
              volumeMounts:
                - {name: script, mountPath: /home/ray/job}
          volumes:
            - name: script
              configMap: {name: token-auth-script}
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
                resources:
                  requests: {cpu: 500m, memory: 1Gi}
                  limits: {memory: 1Gi}
