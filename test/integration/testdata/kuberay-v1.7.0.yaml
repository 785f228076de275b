# Our own manifests as KubeRay v1.7.0 had them running on Ray 2.54.0, just before a takeover: two
# clusters with Recreate, a job in each mode, a schedule, and a service in mid upgrade. Owners come
# first. Secrets, commands, probes, and what ties an object to a node or an address range are left out.
apiVersion: ray.io/v1
kind: RayCronJob
metadata:
  name: tick
  uid: 2f424928-f339-478d-b059-c8d063ac067c
spec:
  jobTemplate:
    backoffLimit: 0
    clusterSelector:
      ray.io/cluster: recreate
    entrypoint: "true"
    submissionMode: HTTPMode
    ttlSecondsAfterFinished: 0
  schedule: '* * * * *'
status:
  lastScheduleTime: "2026-12-25T11:35:00Z"
---
apiVersion: ray.io/v1
kind: RayService
metadata:
  finalizers:
  - ray.io/rayservice-finalizer
  name: greeter
  uid: 05cbef72-c1da-4ee2-bdc1-22b414d8a59c
spec:
  rayClusterConfig:
    headGroupSpec:
      rayStartParams:
        num-cpus: "1"
      template:
        metadata: {}
        spec:
          containers:
          - env:
            - name: PYTHONPATH
              value: /code
            image: rayproject/ray:2.54.0
            name: ray
            resources:
              limits:
                memory: 3Gi
              requests:
                cpu: 500m
                memory: 1Gi
            volumeMounts:
            - mountPath: /code
              name: code
          nodeSelector:
            takeover: next
          terminationGracePeriodSeconds: 3
          volumes:
          - configMap:
              name: code
            name: code
    rayVersion: 2.54.0
  rayClusterDeletionDelaySeconds: 10
  serveConfigV2: |
    applications:
    - name: greeter
      import_path: greeter:app
status:
  activeServiceStatus:
    rayClusterName: greeter-b9t44
    rayClusterStatus:
      conditions:
      - lastTransitionTime: "2026-12-25T11:33:36Z"
        message: ""
        reason: HeadPodRunningAndReady
        status: "True"
        type: HeadPodReady
      - lastTransitionTime: "2026-12-25T11:33:36Z"
        message: All Ray Pods are ready for the first time
        reason: AllPodRunningAndReadyFirstTime
        status: "True"
        type: RayClusterProvisioned
      - lastTransitionTime: "2026-12-25T11:31:52Z"
        message: ""
        reason: RayClusterSuspended
        status: "False"
        type: RayClusterSuspended
      - lastTransitionTime: "2026-12-25T11:31:52Z"
        message: ""
        reason: RayClusterSuspending
        status: "False"
        type: RayClusterSuspending
      desiredCPU: 500m
      desiredGPU: "0"
      desiredMemory: 1Gi
      desiredTPU: "0"
      endpoints:
        client: "10001"
        dashboard: "8265"
        gcs-server: "6379"
        metrics: "8080"
        serve: "8000"
      head:
        podIP: 10.244.0.125
        podName: greeter-b9t44-head-ldcbd
        serviceIP: 10.244.0.125
        serviceName: greeter-b9t44-head-svc
      lastUpdateTime: "2026-12-25T11:33:36Z"
      observedGeneration: 1
      state: ready
      stateTransitionTimes:
        ready: "2026-12-25T11:33:36Z"
  conditions:
  - lastTransitionTime: "2026-12-25T11:33:48Z"
    message: Number of serve endpoints is greater than 0
    observedGeneration: 3
    reason: NonZeroServeEndpoints
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:35:10Z"
    message: Both active and pending Ray clusters exist
    observedGeneration: 3
    reason: BothActivePendingClustersExist
    status: "True"
    type: UpgradeInProgress
  lastUpdateTime: "2026-12-25T11:35:10Z"
  numServeEndpoints: 1
  observedGeneration: 3
  pendingServiceStatus:
    rayClusterName: greeter-wwqg9
    rayClusterStatus:
      desiredCPU: "0"
      desiredGPU: "0"
      desiredMemory: "0"
      desiredTPU: "0"
      head: {}
  serviceStatus: Running
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  finalizers:
  - ray.io/rayjob-finalizer
  name: default
  uid: dc1a0340-096d-4a63-a958-0ea970a3a15e
spec:
  backoffLimit: 0
  entrypoint: bash /code/job.sh default
  rayClusterSpec:
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "1"
      template:
        metadata: {}
        spec:
          containers:
          - env:
            - name: PYTHONPATH
              value: /code
            image: rayproject/ray:2.54.0
            name: ray
            resources:
              limits:
                memory: 3Gi
              requests:
                cpu: 500m
                memory: 1Gi
            volumeMounts:
            - mountPath: /code
              name: code
          terminationGracePeriodSeconds: 3
          volumes:
          - configMap:
              name: code
            name: code
    rayVersion: 2.54.0
  shutdownAfterJobFinishes: true
  submissionMode: K8sJobMode
  ttlSecondsAfterFinished: 0
status:
  dashboardURL: default-52fkc-head-svc.takeover.svc.cluster.local:8265
  failed: 0
  jobDeploymentStatus: Running
  jobId: default-m98cc
  jobStatus: RUNNING
  message: Job is currently running.
  rayClusterName: default-52fkc
  rayClusterStatus:
    conditions:
    - lastTransitionTime: "2026-12-25T11:34:55Z"
      message: ""
      reason: HeadPodRunningAndReady
      status: "True"
      type: HeadPodReady
    - lastTransitionTime: "2026-12-25T11:32:38Z"
      message: All Ray Pods are ready for the first time
      reason: AllPodRunningAndReadyFirstTime
      status: "True"
      type: RayClusterProvisioned
    - lastTransitionTime: "2026-12-25T11:31:51Z"
      message: ""
      reason: RayClusterSuspended
      status: "False"
      type: RayClusterSuspended
    - lastTransitionTime: "2026-12-25T11:31:51Z"
      message: ""
      reason: RayClusterSuspending
      status: "False"
      type: RayClusterSuspending
    desiredCPU: 500m
    desiredGPU: "0"
    desiredMemory: 1Gi
    desiredTPU: "0"
    endpoints:
      client: "10001"
      dashboard: "8265"
      gcs-server: "6379"
      metrics: "8080"
      serve: "8000"
    head:
      podIP: 10.244.0.123
      podName: default-52fkc-head-vsr89
      serviceIP: 10.244.0.123
      serviceName: default-52fkc-head-svc
    lastUpdateTime: "2026-12-25T11:34:55Z"
    observedGeneration: 1
    state: ready
    stateTransitionTimes:
      ready: "2026-12-25T11:32:38Z"
  rayJobInfo:
    startTime: "2026-12-25T11:35:01Z"
  startTime: "2026-12-25T11:31:50Z"
  succeeded: 0
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  finalizers:
  - ray.io/rayjob-finalizer
  name: http
  uid: 7368e8b2-f860-4101-8b81-074f3c9f90a1
spec:
  backoffLimit: 0
  clusterSelector:
    ray.io/cluster: recreate
  entrypoint: bash /code/job.sh http
  submissionMode: HTTPMode
  ttlSecondsAfterFinished: 0
status:
  dashboardURL: recreate-head-svc.takeover.svc.cluster.local:8265
  failed: 0
  jobDeploymentStatus: Running
  jobId: http-4tpzt
  jobStatus: RUNNING
  message: Job is currently running.
  rayClusterName: recreate
  rayClusterStatus:
    availableWorkerReplicas: 1
    conditions:
    - lastTransitionTime: "2026-12-25T11:34:51Z"
      message: ""
      reason: HeadPodRunningAndReady
      status: "True"
      type: HeadPodReady
    - lastTransitionTime: "2026-12-25T11:35:07Z"
      message: All Ray Pods are ready for the first time
      reason: AllPodRunningAndReadyFirstTime
      status: "True"
      type: RayClusterProvisioned
    - lastTransitionTime: "2026-12-25T11:31:50Z"
      message: ""
      reason: RayClusterSuspended
      status: "False"
      type: RayClusterSuspended
    - lastTransitionTime: "2026-12-25T11:31:50Z"
      message: ""
      reason: RayClusterSuspending
      status: "False"
      type: RayClusterSuspending
    desiredCPU: "1"
    desiredGPU: "0"
    desiredMemory: 2Gi
    desiredTPU: "0"
    desiredWorkerReplicas: 1
    endpoints:
      client: "10001"
      dashboard: "8265"
      gcs-server: "6379"
      metrics: "8080"
      serve: "8000"
    head:
      podIP: 10.244.0.121
      podName: recreate-head-mp8l7
      serviceIP: 10.244.0.121
      serviceName: recreate-head-svc
    lastUpdateTime: "2026-12-25T11:35:07Z"
    maxWorkerReplicas: 2147483647
    observedGeneration: 1
    readyWorkerReplicas: 1
    state: ready
    stateTransitionTimes:
      ready: "2026-12-25T11:35:07Z"
  rayJobInfo:
    startTime: "2026-12-25T11:35:09Z"
  startTime: "2026-12-25T11:31:50Z"
  succeeded: 0
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  finalizers:
  - ray.io/rayjob-finalizer
  name: interactive
  uid: d9608c64-6cce-4bf7-98e7-b1d263a4b8fe
spec:
  backoffLimit: 0
  clusterSelector:
    ray.io/cluster: recreate
  jobId: by-hand
  submissionMode: InteractiveMode
  ttlSecondsAfterFinished: 0
status:
  dashboardURL: recreate-head-svc.takeover.svc.cluster.local:8265
  failed: 0
  jobDeploymentStatus: Running
  jobId: by-hand
  jobStatus: RUNNING
  message: Job is currently running.
  rayClusterName: recreate
  rayClusterStatus:
    availableWorkerReplicas: 1
    conditions:
    - lastTransitionTime: "2026-12-25T11:34:51Z"
      message: ""
      reason: HeadPodRunningAndReady
      status: "True"
      type: HeadPodReady
    - lastTransitionTime: "2026-12-25T11:35:07Z"
      message: All Ray Pods are ready for the first time
      reason: AllPodRunningAndReadyFirstTime
      status: "True"
      type: RayClusterProvisioned
    - lastTransitionTime: "2026-12-25T11:31:50Z"
      message: ""
      reason: RayClusterSuspended
      status: "False"
      type: RayClusterSuspended
    - lastTransitionTime: "2026-12-25T11:31:50Z"
      message: ""
      reason: RayClusterSuspending
      status: "False"
      type: RayClusterSuspending
    desiredCPU: "1"
    desiredGPU: "0"
    desiredMemory: 2Gi
    desiredTPU: "0"
    desiredWorkerReplicas: 1
    endpoints:
      client: "10001"
      dashboard: "8265"
      gcs-server: "6379"
      metrics: "8080"
      serve: "8000"
    head:
      podIP: 10.244.0.121
      podName: recreate-head-mp8l7
      serviceIP: 10.244.0.121
      serviceName: recreate-head-svc
    lastUpdateTime: "2026-12-25T11:35:07Z"
    maxWorkerReplicas: 2147483647
    observedGeneration: 1
    readyWorkerReplicas: 1
    state: ready
    stateTransitionTimes:
      ready: "2026-12-25T11:35:07Z"
  rayJobInfo:
    startTime: "2026-12-25T11:34:51Z"
  startTime: "2026-12-25T11:31:50Z"
  succeeded: 0
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  finalizers:
  - ray.io/rayjob-finalizer
  name: sidecar
  uid: 7aaf0d5a-921d-4350-816e-46df300391b9
spec:
  backoffLimit: 0
  entrypoint: bash /code/job.sh sidecar
  rayClusterSpec:
    headGroupSpec:
      rayStartParams:
        num-cpus: "1"
      template:
        metadata: {}
        spec:
          containers:
          - env:
            - name: PYTHONPATH
              value: /code
            image: rayproject/ray:2.54.0
            name: ray
            resources:
              limits:
                memory: 3Gi
              requests:
                cpu: 500m
                memory: 1Gi
            volumeMounts:
            - mountPath: /code
              name: code
          terminationGracePeriodSeconds: 3
          volumes:
          - configMap:
              name: code
            name: code
    rayVersion: 2.54.0
  shutdownAfterJobFinishes: true
  submissionMode: SidecarMode
  ttlSecondsAfterFinished: 0
status:
  failed: 0
  jobDeploymentStatus: Initializing
  jobId: sidecar-q7s8r
  rayClusterName: sidecar-6h5hp
  rayClusterStatus:
    conditions:
    - lastTransitionTime: "2026-12-25T11:31:51Z"
      message: 'containers with unready status: [ray]'
      reason: ContainersNotReady
      status: "False"
      type: HeadPodReady
    - lastTransitionTime: "2026-12-25T11:31:51Z"
      message: RayCluster Pods are being provisioned for first time
      reason: RayClusterPodsProvisioning
      status: "False"
      type: RayClusterProvisioned
    - lastTransitionTime: "2026-12-25T11:31:51Z"
      message: ""
      reason: RayClusterSuspended
      status: "False"
      type: RayClusterSuspended
    - lastTransitionTime: "2026-12-25T11:31:51Z"
      message: ""
      reason: RayClusterSuspending
      status: "False"
      type: RayClusterSuspending
    desiredCPU: "1"
    desiredGPU: "0"
    desiredMemory: 1224Mi
    desiredTPU: "0"
    endpoints:
      client: "10001"
      dashboard: "8265"
      gcs-server: "6379"
      metrics: "8080"
      serve: "8000"
    head:
      podIP: 10.244.0.129
      podName: sidecar-6h5hp-head-q7szw
      serviceIP: 10.244.0.129
      serviceName: sidecar-6h5hp-head-svc
    lastUpdateTime: "2026-12-25T11:34:50Z"
    observedGeneration: 1
  rayJobInfo: {}
  startTime: "2026-12-25T11:31:50Z"
  succeeded: 0
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  annotations:
    ray.io/cronjob-scheduled-timestamp: "2026-12-25T11:35:00Z"
  finalizers:
  - ray.io/rayjob-finalizer
  labels:
    ray.io/cronjob-name: tick
  name: tick-29969975
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCronJob
    name: tick
    uid: 2f424928-f339-478d-b059-c8d063ac067c
  uid: 3a42b5bd-6926-45aa-a604-061f12e80715
spec:
  backoffLimit: 0
  clusterSelector:
    ray.io/cluster: recreate
  entrypoint: "true"
  submissionMode: HTTPMode
  ttlSecondsAfterFinished: 0
status:
  dashboardURL: recreate-head-svc.takeover.svc.cluster.local:8265
  endTime: "2026-12-25T11:35:18Z"
  failed: 0
  jobDeploymentStatus: Complete
  jobId: tick-29969975-9s2cc
  jobStatus: SUCCEEDED
  message: Job finished successfully.
  rayClusterName: recreate
  rayClusterStatus:
    availableWorkerReplicas: 1
    conditions:
    - lastTransitionTime: "2026-12-25T11:34:51Z"
      message: ""
      reason: HeadPodRunningAndReady
      status: "True"
      type: HeadPodReady
    - lastTransitionTime: "2026-12-25T11:35:07Z"
      message: All Ray Pods are ready for the first time
      reason: AllPodRunningAndReadyFirstTime
      status: "True"
      type: RayClusterProvisioned
    - lastTransitionTime: "2026-12-25T11:31:50Z"
      message: ""
      reason: RayClusterSuspended
      status: "False"
      type: RayClusterSuspended
    - lastTransitionTime: "2026-12-25T11:31:50Z"
      message: ""
      reason: RayClusterSuspending
      status: "False"
      type: RayClusterSuspending
    desiredCPU: "1"
    desiredGPU: "0"
    desiredMemory: 2Gi
    desiredTPU: "0"
    desiredWorkerReplicas: 1
    endpoints:
      client: "10001"
      dashboard: "8265"
      gcs-server: "6379"
      metrics: "8080"
      serve: "8000"
    head:
      podIP: 10.244.0.121
      podName: recreate-head-mp8l7
      serviceIP: 10.244.0.121
      serviceName: recreate-head-svc
    lastUpdateTime: "2026-12-25T11:35:07Z"
    maxWorkerReplicas: 2147483647
    observedGeneration: 1
    readyWorkerReplicas: 1
    state: ready
    stateTransitionTimes:
      ready: "2026-12-25T11:35:07Z"
  rayJobInfo:
    endTime: "2026-12-25T11:35:16Z"
    startTime: "2026-12-25T11:35:09Z"
  startTime: "2026-12-25T11:35:00Z"
  succeeded: 1
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  labels:
    ray.io/job-submission-mode: K8sJobMode
    ray.io/originated-from-cr-name: default
    ray.io/originated-from-crd: RayJob
  name: default-52fkc
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayJob
    name: default
    uid: dc1a0340-096d-4a63-a958-0ea970a3a15e
  uid: dff2bfb4-2672-4000-90b5-833f1b1ec007
spec:
  authOptions:
    mode: token
  headGroupSpec:
    rayStartParams:
      num-cpus: "1"
    template:
      metadata: {}
      spec:
        containers:
        - env:
          - name: PYTHONPATH
            value: /code
          image: rayproject/ray:2.54.0
          name: ray
          resources:
            limits:
              memory: 3Gi
            requests:
              cpu: 500m
              memory: 1Gi
          volumeMounts:
          - mountPath: /code
            name: code
        terminationGracePeriodSeconds: 3
        volumes:
        - configMap:
            name: code
          name: code
  rayVersion: 2.54.0
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:34:55Z"
    message: ""
    reason: HeadPodRunningAndReady
    status: "True"
    type: HeadPodReady
  - lastTransitionTime: "2026-12-25T11:32:38Z"
    message: All Ray Pods are ready for the first time
    reason: AllPodRunningAndReadyFirstTime
    status: "True"
    type: RayClusterProvisioned
  - lastTransitionTime: "2026-12-25T11:31:51Z"
    message: ""
    reason: RayClusterSuspended
    status: "False"
    type: RayClusterSuspended
  - lastTransitionTime: "2026-12-25T11:31:51Z"
    message: ""
    reason: RayClusterSuspending
    status: "False"
    type: RayClusterSuspending
  desiredCPU: 500m
  desiredGPU: "0"
  desiredMemory: 1Gi
  desiredTPU: "0"
  endpoints:
    client: "10001"
    dashboard: "8265"
    gcs-server: "6379"
    metrics: "8080"
    serve: "8000"
  head:
    podIP: 10.244.0.123
    podName: default-52fkc-head-vsr89
    serviceIP: 10.244.0.123
    serviceName: default-52fkc-head-svc
  lastUpdateTime: "2026-12-25T11:34:55Z"
  observedGeneration: 1
  state: ready
  stateTransitionTimes:
    ready: "2026-12-25T11:32:38Z"
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  annotations:
    ray.io/hash-without-replicas-and-workers-to-delete: 6D0GQIQ9FI3JA7J2EIL59MDT0NEIO80F
    ray.io/kuberay-version: v1.7.0
    ray.io/num-worker-groups: "0"
  labels:
    ray.io/originated-from-cr-name: greeter
    ray.io/originated-from-crd: RayService
  name: greeter-b9t44
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayService
    name: greeter
    uid: 05cbef72-c1da-4ee2-bdc1-22b414d8a59c
  uid: 90086da9-3129-4725-8cf2-0b541d82ef65
spec:
  headGroupSpec:
    rayStartParams:
      num-cpus: "1"
    template:
      metadata: {}
      spec:
        containers:
        - env:
          - name: PYTHONPATH
            value: /code
          image: rayproject/ray:2.54.0
          name: ray
          resources:
            limits:
              memory: 3Gi
            requests:
              cpu: 500m
              memory: 1Gi
          volumeMounts:
          - mountPath: /code
            name: code
        terminationGracePeriodSeconds: 3
        volumes:
        - configMap:
            name: code
          name: code
  rayVersion: 2.54.0
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:33:36Z"
    message: ""
    reason: HeadPodRunningAndReady
    status: "True"
    type: HeadPodReady
  - lastTransitionTime: "2026-12-25T11:33:36Z"
    message: All Ray Pods are ready for the first time
    reason: AllPodRunningAndReadyFirstTime
    status: "True"
    type: RayClusterProvisioned
  - lastTransitionTime: "2026-12-25T11:31:52Z"
    message: ""
    reason: RayClusterSuspended
    status: "False"
    type: RayClusterSuspended
  - lastTransitionTime: "2026-12-25T11:31:52Z"
    message: ""
    reason: RayClusterSuspending
    status: "False"
    type: RayClusterSuspending
  desiredCPU: 500m
  desiredGPU: "0"
  desiredMemory: 1Gi
  desiredTPU: "0"
  endpoints:
    client: "10001"
    dashboard: "8265"
    gcs-server: "6379"
    metrics: "8080"
    serve: "8000"
  head:
    podIP: 10.244.0.125
    podName: greeter-b9t44-head-ldcbd
    serviceIP: 10.244.0.125
    serviceName: greeter-b9t44-head-svc
  lastUpdateTime: "2026-12-25T11:33:36Z"
  observedGeneration: 1
  state: ready
  stateTransitionTimes:
    ready: "2026-12-25T11:33:36Z"
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  annotations:
    ray.io/hash-without-replicas-and-workers-to-delete: QFDMH8RGGGB93C94FHI88NNHHSRR3D42
    ray.io/kuberay-version: v1.7.0
    ray.io/num-worker-groups: "0"
  labels:
    ray.io/originated-from-cr-name: greeter
    ray.io/originated-from-crd: RayService
  name: greeter-wwqg9
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayService
    name: greeter
    uid: 05cbef72-c1da-4ee2-bdc1-22b414d8a59c
  uid: 0e3e0dc9-33fe-4d88-8b01-7a04221dfd12
spec:
  headGroupSpec:
    rayStartParams:
      num-cpus: "1"
    template:
      metadata: {}
      spec:
        containers:
        - env:
          - name: PYTHONPATH
            value: /code
          image: rayproject/ray:2.54.0
          name: ray
          resources:
            limits:
              memory: 3Gi
            requests:
              cpu: 500m
              memory: 1Gi
          volumeMounts:
          - mountPath: /code
            name: code
        nodeSelector:
          takeover: next
        terminationGracePeriodSeconds: 3
        volumes:
        - configMap:
            name: code
          name: code
  rayVersion: 2.54.0
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:35:12Z"
    message: ""
    reason: Unknown
    status: "False"
    type: HeadPodReady
  - lastTransitionTime: "2026-12-25T11:35:12Z"
    message: RayCluster Pods are being provisioned for first time
    reason: RayClusterPodsProvisioning
    status: "False"
    type: RayClusterProvisioned
  - lastTransitionTime: "2026-12-25T11:35:12Z"
    message: ""
    reason: RayClusterSuspended
    status: "False"
    type: RayClusterSuspended
  - lastTransitionTime: "2026-12-25T11:35:12Z"
    message: ""
    reason: RayClusterSuspending
    status: "False"
    type: RayClusterSuspending
  desiredCPU: 500m
  desiredGPU: "0"
  desiredMemory: 1Gi
  desiredTPU: "0"
  endpoints:
    client: "10001"
    dashboard: "8265"
    gcs-server: "6379"
    metrics: "8080"
    serve: "8000"
  head:
    podName: greeter-wwqg9-head-m4599
    serviceName: greeter-wwqg9-head-svc
  lastUpdateTime: "2026-12-25T11:35:12Z"
  observedGeneration: 1
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: pending
  uid: 0bef56f4-b5db-40cf-b8f7-a18f02a399be
spec:
  enableInTreeAutoscaling: true
  headGroupSpec:
    enableIngress: true
    template:
      spec:
        containers:
        - image: rayproject/ray:2.54.0
          name: ray
          resources:
            limits:
              cpu: "1"
              memory: 1Gi
        nodeSelector:
          pool: none
  rayVersion: 2.54.0
  upgradeStrategy:
    type: Recreate
  workerGroupSpecs:
  - groupName: slice
    maxReplicas: 2
    minReplicas: 0
    numOfHosts: 2
    priority: 0
    replicas: 1
    template:
      spec:
        containers:
        - image: rayproject/ray:2.54.0
          name: ray
          resources:
            limits:
              cpu: "1"
              memory: 1Gi
        nodeSelector:
          pool: none
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:31:51Z"
    message: ""
    reason: Unknown
    status: "False"
    type: HeadPodReady
  - lastTransitionTime: "2026-12-25T11:31:51Z"
    message: RayCluster Pods are being provisioned for first time
    reason: RayClusterPodsProvisioning
    status: "False"
    type: RayClusterProvisioned
  - lastTransitionTime: "2026-12-25T11:31:51Z"
    message: ""
    reason: RayClusterSuspended
    status: "False"
    type: RayClusterSuspended
  - lastTransitionTime: "2026-12-25T11:31:51Z"
    message: ""
    reason: RayClusterSuspending
    status: "False"
    type: RayClusterSuspending
  desiredCPU: "3"
  desiredGPU: "0"
  desiredMemory: 3Gi
  desiredTPU: "0"
  desiredWorkerReplicas: 2
  endpoints:
    client: "10001"
    dashboard: "8265"
    gcs-server: "6379"
    metrics: "8080"
    serve: "8000"
  head:
    podName: pending-head-rn8rf
    serviceName: pending-head-svc
  lastUpdateTime: "2026-12-25T11:31:51Z"
  maxWorkerReplicas: 4
  observedGeneration: 1
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: recreate
  uid: 139833e4-533d-4355-a375-63401e192ea0
spec:
  authOptions:
    mode: token
  headGroupSpec:
    template:
      spec:
        containers:
        - env:
          - name: PYTHONPATH
            value: /code
          image: rayproject/ray:2.54.0
          name: ray
          resources:
            limits:
              memory: 3Gi
            requests:
              cpu: 500m
              memory: 1Gi
          volumeMounts:
          - mountPath: /code
            name: code
        terminationGracePeriodSeconds: 3
        volumes:
        - configMap:
            name: code
          name: code
  rayVersion: 2.54.0
  upgradeStrategy:
    type: Recreate
  workerGroupSpecs:
  - groupName: small
    maxReplicas: 2147483647
    minReplicas: 0
    numOfHosts: 1
    priority: 0
    replicas: 1
    template:
      spec:
        containers:
        - env:
          - name: PYTHONPATH
            value: /code
          image: rayproject/ray:2.54.0
          name: ray
          resources:
            limits:
              memory: 3Gi
            requests:
              cpu: 500m
              memory: 1Gi
          volumeMounts:
          - mountPath: /code
            name: code
        terminationGracePeriodSeconds: 3
        volumes:
        - configMap:
            name: code
          name: code
status:
  availableWorkerReplicas: 1
  conditions:
  - lastTransitionTime: "2026-12-25T11:34:51Z"
    message: ""
    reason: HeadPodRunningAndReady
    status: "True"
    type: HeadPodReady
  - lastTransitionTime: "2026-12-25T11:35:07Z"
    message: All Ray Pods are ready for the first time
    reason: AllPodRunningAndReadyFirstTime
    status: "True"
    type: RayClusterProvisioned
  - lastTransitionTime: "2026-12-25T11:31:50Z"
    message: ""
    reason: RayClusterSuspended
    status: "False"
    type: RayClusterSuspended
  - lastTransitionTime: "2026-12-25T11:31:50Z"
    message: ""
    reason: RayClusterSuspending
    status: "False"
    type: RayClusterSuspending
  desiredCPU: "1"
  desiredGPU: "0"
  desiredMemory: 2Gi
  desiredTPU: "0"
  desiredWorkerReplicas: 1
  endpoints:
    client: "10001"
    dashboard: "8265"
    gcs-server: "6379"
    metrics: "8080"
    serve: "8000"
  head:
    podIP: 10.244.0.121
    podName: recreate-head-mp8l7
    serviceIP: 10.244.0.121
    serviceName: recreate-head-svc
  lastUpdateTime: "2026-12-25T11:35:07Z"
  maxWorkerReplicas: 2147483647
  observedGeneration: 1
  readyWorkerReplicas: 1
  state: ready
  stateTransitionTimes:
    ready: "2026-12-25T11:35:07Z"
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  annotations:
    ray.io/disable-provisioned-head-restart: "true"
  labels:
    ray.io/job-submission-mode: SidecarMode
    ray.io/originated-from-cr-name: sidecar
    ray.io/originated-from-crd: RayJob
  name: sidecar-6h5hp
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayJob
    name: sidecar
    uid: 7aaf0d5a-921d-4350-816e-46df300391b9
  uid: cc31b71a-29a9-479a-98a4-7393e53b6bd1
spec:
  headGroupSpec:
    rayStartParams:
      num-cpus: "1"
    template:
      metadata: {}
      spec:
        containers:
        - env:
          - name: PYTHONPATH
            value: /code
          image: rayproject/ray:2.54.0
          name: ray
          resources:
            limits:
              memory: 3Gi
            requests:
              cpu: 500m
              memory: 1Gi
          volumeMounts:
          - mountPath: /code
            name: code
        - args:
          - until python -c "import urllib.request; r=urllib.request.urlopen('http://localhost:8265/api/gcs_healthz',
            timeout=10); exit(0 if b'success' in r.read() else 1)" >/dev/null 2>&1
            ; do echo "Waiting for Ray Dashboard GCS to become healthy at http://127.0.0.1:8265
            ..." ; sleep 2 ; done ; ray job submit --address http://127.0.0.1:8265
            --submission-id sidecar-q7s8r -- bash /code/job.sh sidecar ;
          command:
          - /bin/bash
          - -ce
          - --
          env:
          - name: PYTHONUNBUFFERED
            value: "1"
          - name: RAY_DASHBOARD_ADDRESS
          - name: RAY_JOB_SUBMISSION_ID
            value: sidecar-q7s8r
          image: rayproject/ray:2.54.0
          name: ray-job-submitter
          resources:
            limits:
              cpu: "1"
              memory: 1Gi
            requests:
              cpu: 500m
              memory: 200Mi
        restartPolicy: Never
        terminationGracePeriodSeconds: 3
        volumes:
        - configMap:
            name: code
          name: code
  rayVersion: 2.54.0
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:31:51Z"
    message: 'containers with unready status: [ray]'
    reason: ContainersNotReady
    status: "False"
    type: HeadPodReady
  - lastTransitionTime: "2026-12-25T11:31:51Z"
    message: RayCluster Pods are being provisioned for first time
    reason: RayClusterPodsProvisioning
    status: "False"
    type: RayClusterProvisioned
  - lastTransitionTime: "2026-12-25T11:31:51Z"
    message: ""
    reason: RayClusterSuspended
    status: "False"
    type: RayClusterSuspended
  - lastTransitionTime: "2026-12-25T11:31:51Z"
    message: ""
    reason: RayClusterSuspending
    status: "False"
    type: RayClusterSuspending
  desiredCPU: "1"
  desiredGPU: "0"
  desiredMemory: 1224Mi
  desiredTPU: "0"
  endpoints:
    client: "10001"
    dashboard: "8265"
    gcs-server: "6379"
    metrics: "8080"
    serve: "8000"
  head:
    podIP: 10.244.0.129
    podName: sidecar-6h5hp-head-q7szw
    serviceIP: 10.244.0.129
    serviceName: sidecar-6h5hp-head-svc
  lastUpdateTime: "2026-12-25T11:34:50Z"
  observedGeneration: 1
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: pending
  name: pending
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: pending
    uid: 0bef56f4-b5db-40cf-b8f7-a18f02a399be
  uid: 54209fcb-3498-404e-8524-3b890069d2c7
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: pending
  name: pending
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: pending
    uid: 0bef56f4-b5db-40cf-b8f7-a18f02a399be
  uid: 7c6cc0a7-7fad-4911-a738-4763c6e50acc
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - ""
  resources:
  - pods/resize
  verbs:
  - patch
- apiGroups:
  - ray.io
  resources:
  - rayclusters
  verbs:
  - get
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: pending
  name: pending
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: pending
    uid: 0bef56f4-b5db-40cf-b8f7-a18f02a399be
  uid: bce03120-b6ad-4e12-80a1-52dac2c63702
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: pending
subjects:
- kind: ServiceAccount
  name: pending
  namespace: takeover
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: default-52fkc
    ray.io/identifier: default-52fkc-head
    ray.io/node-type: head
  name: default-52fkc-head-svc
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: default-52fkc
    uid: dff2bfb4-2672-4000-90b5-833f1b1ec007
  uid: 95da8721-94c8-48b3-be79-6cb611d9e49c
spec:
  clusterIP: None
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - appProtocol: tcp
    name: client
    port: 10001
    protocol: TCP
    targetPort: 10001
  - appProtocol: tcp
    name: dashboard
    port: 8265
    protocol: TCP
    targetPort: 8265
  - appProtocol: tcp
    name: gcs-server
    port: 6379
    protocol: TCP
    targetPort: 6379
  - appProtocol: tcp
    name: metrics
    port: 8080
    protocol: TCP
    targetPort: 8080
  - appProtocol: tcp
    name: serve
    port: 8000
    protocol: TCP
    targetPort: 8000
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: default-52fkc
    ray.io/identifier: default-52fkc-head
    ray.io/node-type: head
  sessionAffinity: None
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    ray.io/identifier: default-head
    ray.io/node-type: head
    ray.io/originated-from-cr-name: default
    ray.io/originated-from-crd: RayJob
  name: default-head-svc
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayJob
    name: default
    uid: dc1a0340-096d-4a63-a958-0ea970a3a15e
  uid: d126677d-c9ca-4836-a059-7a59ad6bc286
spec:
  clusterIP: None
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - appProtocol: tcp
    name: client
    port: 10001
    protocol: TCP
    targetPort: 10001
  - appProtocol: tcp
    name: dashboard
    port: 8265
    protocol: TCP
    targetPort: 8265
  - appProtocol: tcp
    name: gcs-server
    port: 6379
    protocol: TCP
    targetPort: 6379
  - appProtocol: tcp
    name: metrics
    port: 8080
    protocol: TCP
    targetPort: 8080
  - appProtocol: tcp
    name: serve
    port: 8000
    protocol: TCP
    targetPort: 8000
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: default-52fkc
    ray.io/identifier: default-52fkc-head
    ray.io/node-type: head
  sessionAffinity: None
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: greeter-b9t44
    ray.io/identifier: greeter-b9t44-head
    ray.io/node-type: head
  name: greeter-b9t44-head-svc
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: greeter-b9t44
    uid: 90086da9-3129-4725-8cf2-0b541d82ef65
  uid: d6d79595-bce0-4baa-9096-389bd896c797
spec:
  clusterIP: None
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - appProtocol: tcp
    name: client
    port: 10001
    protocol: TCP
    targetPort: 10001
  - appProtocol: tcp
    name: dashboard
    port: 8265
    protocol: TCP
    targetPort: 8265
  - appProtocol: tcp
    name: gcs-server
    port: 6379
    protocol: TCP
    targetPort: 6379
  - appProtocol: tcp
    name: metrics
    port: 8080
    protocol: TCP
    targetPort: 8080
  - appProtocol: tcp
    name: serve
    port: 8000
    protocol: TCP
    targetPort: 8000
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: greeter-b9t44
    ray.io/identifier: greeter-b9t44-head
    ray.io/node-type: head
  sessionAffinity: None
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    ray.io/identifier: greeter-head
    ray.io/node-type: head
    ray.io/originated-from-cr-name: greeter
    ray.io/originated-from-crd: RayService
  name: greeter-head-svc
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayService
    name: greeter
    uid: 05cbef72-c1da-4ee2-bdc1-22b414d8a59c
  uid: 4e87fce0-6445-4a70-a83f-f80ee6830ad8
spec:
  clusterIP: None
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - appProtocol: tcp
    name: client
    port: 10001
    protocol: TCP
    targetPort: 10001
  - appProtocol: tcp
    name: dashboard
    port: 8265
    protocol: TCP
    targetPort: 8265
  - appProtocol: tcp
    name: gcs-server
    port: 6379
    protocol: TCP
    targetPort: 6379
  - appProtocol: tcp
    name: metrics
    port: 8080
    protocol: TCP
    targetPort: 8080
  - appProtocol: tcp
    name: serve
    port: 8000
    protocol: TCP
    targetPort: 8000
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: greeter-b9t44
    ray.io/identifier: greeter-b9t44-head
    ray.io/node-type: head
  sessionAffinity: None
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    ray.io/originated-from-cr-name: greeter
    ray.io/originated-from-crd: RayService
    ray.io/serve: greeter-serve
  name: greeter-serve-svc
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayService
    name: greeter
    uid: 05cbef72-c1da-4ee2-bdc1-22b414d8a59c
  uid: 2f37e121-6926-46b6-b6b0-239ac0536a51
spec:
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: serve
    port: 8000
    protocol: TCP
    targetPort: 8000
  selector:
    ray.io/cluster: greeter-b9t44
    ray.io/serve: "true"
  sessionAffinity: None
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: greeter-wwqg9
    ray.io/identifier: greeter-wwqg9-head
    ray.io/node-type: head
  name: greeter-wwqg9-head-svc
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: greeter-wwqg9
    uid: 0e3e0dc9-33fe-4d88-8b01-7a04221dfd12
  uid: d2e676b5-9290-4f8e-96b6-a9fb022e04de
spec:
  clusterIP: None
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - appProtocol: tcp
    name: client
    port: 10001
    protocol: TCP
    targetPort: 10001
  - appProtocol: tcp
    name: dashboard
    port: 8265
    protocol: TCP
    targetPort: 8265
  - appProtocol: tcp
    name: gcs-server
    port: 6379
    protocol: TCP
    targetPort: 6379
  - appProtocol: tcp
    name: metrics
    port: 8080
    protocol: TCP
    targetPort: 8080
  - appProtocol: tcp
    name: serve
    port: 8000
    protocol: TCP
    targetPort: 8000
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: greeter-wwqg9
    ray.io/identifier: greeter-wwqg9-head
    ray.io/node-type: head
  sessionAffinity: None
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: pending
    ray.io/identifier: pending-head
    ray.io/node-type: head
  name: pending-head-svc
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: pending
    uid: 0bef56f4-b5db-40cf-b8f7-a18f02a399be
  uid: 3fde4e6e-e5da-4f16-9ba0-9275d96ce9ef
spec:
  clusterIP: None
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - appProtocol: tcp
    name: client
    port: 10001
    protocol: TCP
    targetPort: 10001
  - appProtocol: tcp
    name: dashboard
    port: 8265
    protocol: TCP
    targetPort: 8265
  - appProtocol: tcp
    name: gcs-server
    port: 6379
    protocol: TCP
    targetPort: 6379
  - appProtocol: tcp
    name: metrics
    port: 8080
    protocol: TCP
    targetPort: 8080
  - appProtocol: tcp
    name: serve
    port: 8000
    protocol: TCP
    targetPort: 8000
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: pending
    ray.io/identifier: pending-head
    ray.io/node-type: head
  sessionAffinity: None
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    ray.io/headless-worker-svc: pending
  name: pending-headless
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: pending
    uid: 0bef56f4-b5db-40cf-b8f7-a18f02a399be
  uid: 74e74af0-120c-48b7-bf0c-16328c7cf426
spec:
  clusterIP: None
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  publishNotReadyAddresses: true
  selector:
    ray.io/cluster: pending
    ray.io/node-type: worker
  sessionAffinity: None
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: recreate
    ray.io/identifier: recreate-head
    ray.io/node-type: head
  name: recreate-head-svc
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: recreate
    uid: 139833e4-533d-4355-a375-63401e192ea0
  uid: bde2a98c-19a3-4b88-b22e-9dae0c0df37c
spec:
  clusterIP: None
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - appProtocol: tcp
    name: client
    port: 10001
    protocol: TCP
    targetPort: 10001
  - appProtocol: tcp
    name: dashboard
    port: 8265
    protocol: TCP
    targetPort: 8265
  - appProtocol: tcp
    name: gcs-server
    port: 6379
    protocol: TCP
    targetPort: 6379
  - appProtocol: tcp
    name: metrics
    port: 8080
    protocol: TCP
    targetPort: 8080
  - appProtocol: tcp
    name: serve
    port: 8000
    protocol: TCP
    targetPort: 8000
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: recreate
    ray.io/identifier: recreate-head
    ray.io/node-type: head
  sessionAffinity: None
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: sidecar-6h5hp
    ray.io/identifier: sidecar-6h5hp-head
    ray.io/node-type: head
  name: sidecar-6h5hp-head-svc
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: sidecar-6h5hp
    uid: cc31b71a-29a9-479a-98a4-7393e53b6bd1
  uid: 1f4a4243-233e-408f-a7ef-326893cdfb91
spec:
  clusterIP: None
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - appProtocol: tcp
    name: client
    port: 10001
    protocol: TCP
    targetPort: 10001
  - appProtocol: tcp
    name: dashboard
    port: 8265
    protocol: TCP
    targetPort: 8265
  - appProtocol: tcp
    name: gcs-server
    port: 6379
    protocol: TCP
    targetPort: 6379
  - appProtocol: tcp
    name: metrics
    port: 8080
    protocol: TCP
    targetPort: 8080
  - appProtocol: tcp
    name: serve
    port: 8000
    protocol: TCP
    targetPort: 8000
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: sidecar-6h5hp
    ray.io/identifier: sidecar-6h5hp-head
    ray.io/node-type: head
  sessionAffinity: None
  type: ClusterIP
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: pending
    ray.io/identifier: pending-head
  name: pending-head-ingress
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: pending
    uid: 0bef56f4-b5db-40cf-b8f7-a18f02a399be
  uid: c2846298-13f1-4074-92ec-db50893e4c70
spec:
  rules:
  - http:
      paths:
      - backend:
          service:
            name: pending-head-svc
            port:
              number: 8265
        path: /
        pathType: Prefix
---
apiVersion: batch/v1
kind: Job
metadata:
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    ray.io/originated-from-cr-name: default
    ray.io/originated-from-crd: RayJob
  name: default
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayJob
    name: default
    uid: dc1a0340-096d-4a63-a958-0ea970a3a15e
  uid: f9b05744-1654-4424-84d4-0098eb18ee6e
spec:
  backoffLimit: 2
  completionMode: NonIndexed
  completions: 1
  manualSelector: true
  parallelism: 1
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: f9b05744-1654-4424-84d4-0098eb18ee6e
  suspend: false
  template:
    metadata:
      labels:
        app.kubernetes.io/created-by: kuberay-operator
        batch.kubernetes.io/controller-uid: f9b05744-1654-4424-84d4-0098eb18ee6e
        batch.kubernetes.io/job-name: default
        controller-uid: f9b05744-1654-4424-84d4-0098eb18ee6e
        job-name: default
        ray.io/originated-from-cr-name: default
        ray.io/originated-from-crd: RayJob
    spec:
      containers:
      - args:
        - until python -c "import urllib.request; r=urllib.request.urlopen('http://default-52fkc-head-svc.takeover.svc.cluster.local:8265/api/gcs_healthz',
          timeout=10); exit(0 if b'success' in r.read() else 1)" >/dev/null 2>&1 ;
          do echo "Waiting for Ray Dashboard GCS to become healthy at http://default-52fkc-head-svc.takeover.svc.cluster.local:8265
          ..." ; sleep 2 ; done ; if ! ray job status --address http://default-52fkc-head-svc.takeover.svc.cluster.local:8265
          default-m98cc >/dev/null 2>&1 ; then ray job submit --address http://default-52fkc-head-svc.takeover.svc.cluster.local:8265
          --no-wait --submission-id default-m98cc -- bash /code/job.sh default ; fi
          ; ray job logs --address http://default-52fkc-head-svc.takeover.svc.cluster.local:8265
          --follow default-m98cc
        command:
        - /bin/bash
        - -ce
        - --
        env:
        - name: PYTHONUNBUFFERED
          value: "1"
        - name: RAY_DASHBOARD_ADDRESS
          value: default-52fkc-head-svc.takeover.svc.cluster.local:8265
        - name: RAY_JOB_SUBMISSION_ID
          value: default-m98cc
        - name: RAY_AUTH_MODE
          value: token
        - name: RAY_AUTH_TOKEN
          valueFrom:
            secretKeyRef:
              key: auth_token
              name: default-52fkc
        image: rayproject/ray:2.54.0
        imagePullPolicy: IfNotPresent
        name: ray-job-submitter
        resources:
          limits:
            cpu: "1"
            memory: 1Gi
          requests:
            cpu: 500m
            memory: 200Mi
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    ray.io/ft-enabled: "false"
    ray.io/kuberay-version: v1.7.0
    ray.io/upgrade-strategy-recreate-hash: DM23C2UDM2E1953NP0NPL070Q8JR7JUF
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: default-52fkc
    ray.io/group: headgroup
    ray.io/identifier: default-52fkc-head
    ray.io/is-ray-node: "yes"
    ray.io/node-type: head
  name: default-52fkc-head-vsr89
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: default-52fkc
    uid: dff2bfb4-2672-4000-90b5-833f1b1ec007
  uid: 251a6fb9-3dae-4355-b22e-25ec54bdb9b2
spec:
  containers:
  - env:
    - name: PYTHONPATH
      value: /code
    - name: RAY_AUTH_MODE
      value: token
    - name: RAY_AUTH_TOKEN
      valueFrom:
        secretKeyRef:
          key: auth_token
          name: default-52fkc
    - name: RAY_CLUSTER_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['ray.io/cluster']
    - name: RAY_CLUSTER_NAMESPACE
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.namespace
    - name: RAY_CLOUD_INSTANCE_ID
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: RAY_NODE_TYPE_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['ray.io/group']
    - name: KUBERAY_GEN_RAY_START_CMD
      value: 'ray start --head  --block  --dashboard-agent-listen-port=52365  --dashboard-host=0.0.0.0  --memory=3221225472  --metrics-export-port=8080  --num-cpus=1 '
    - name: RAY_PORT
      value: "6379"
    - name: RAY_ADDRESS
      value: 127.0.0.1:6379
    - name: RAY_USAGE_STATS_KUBERAY_IN_USE
      value: "1"
    - name: RAY_USAGE_STATS_EXTRA_TAGS
      value: kuberay_version=v1.7.0;kuberay_crd=RayJob
    - name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE
      value: "1"
    image: rayproject/ray:2.54.0
    name: ray
    ports:
    - containerPort: 8080
      name: metrics
      protocol: TCP
    resources:
      limits:
        memory: 3Gi
      requests:
        cpu: 500m
        memory: 1Gi
    volumeMounts:
    - mountPath: /code
      name: code
    - mountPath: /dev/shm
      name: shared-mem
  restartPolicy: Always
  serviceAccountName: default
  terminationGracePeriodSeconds: 3
  volumes:
  - configMap:
      defaultMode: 420
      name: code
    name: code
  - emptyDir:
      medium: Memory
      sizeLimit: 3Gi
    name: shared-mem
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:34:55Z"
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:31:51Z"
    status: "True"
    type: PodScheduled
  containerStatuses:
  - image: docker.io/rayproject/ray:2.54.0
    lastState:
      terminated:
        containerID: containerd://2c4066c42e200448a5b35379cca567263996fbf355fbd6c32f2c642da3eb183f
        exitCode: 1
        finishedAt: "2026-12-25T11:33:51Z"
        reason: Error
        startedAt: "2026-12-25T11:32:41Z"
    name: ray
    ready: true
    restartCount: 2
    started: true
    state:
      running:
        startedAt: "2026-12-25T11:34:08Z"
  phase: Running
  podIP: 10.244.0.123
  podIPs:
  - ip: 10.244.0.123
  startTime: "2026-12-25T11:31:51Z"
---
apiVersion: v1
kind: Pod
metadata:
  finalizers:
  - batch.kubernetes.io/job-tracking
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    batch.kubernetes.io/controller-uid: f9b05744-1654-4424-84d4-0098eb18ee6e
    batch.kubernetes.io/job-name: default
    controller-uid: f9b05744-1654-4424-84d4-0098eb18ee6e
    job-name: default
    ray.io/originated-from-cr-name: default
    ray.io/originated-from-crd: RayJob
  name: default-t97vd
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: default
    uid: f9b05744-1654-4424-84d4-0098eb18ee6e
  uid: 8d96fdfb-31dd-4680-86a3-5fae87d77d11
spec:
  containers:
  - env:
    - name: PYTHONUNBUFFERED
      value: "1"
    - name: RAY_DASHBOARD_ADDRESS
      value: default-52fkc-head-svc.takeover.svc.cluster.local:8265
    - name: RAY_JOB_SUBMISSION_ID
      value: default-m98cc
    - name: RAY_AUTH_MODE
      value: token
    - name: RAY_AUTH_TOKEN
      valueFrom:
        secretKeyRef:
          key: auth_token
          name: default-52fkc
    image: rayproject/ray:2.54.0
    name: ray-job-submitter
    resources:
      limits:
        cpu: "1"
        memory: 1Gi
      requests:
        cpu: 500m
        memory: 200Mi
    volumeMounts: []
  restartPolicy: Never
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  volumes: []
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:32:40Z"
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:32:38Z"
    status: "True"
    type: PodScheduled
  containerStatuses:
  - image: docker.io/rayproject/ray:2.54.0
    lastState: {}
    name: ray-job-submitter
    ready: true
    restartCount: 0
    started: true
    state:
      running:
        startedAt: "2026-12-25T11:32:40Z"
  phase: Running
  podIP: 10.244.0.126
  podIPs:
  - ip: 10.244.0.126
  startTime: "2026-12-25T11:32:38Z"
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    ray.io/ft-enabled: "false"
    ray.io/kuberay-version: v1.7.0
    ray.io/upgrade-strategy-recreate-hash: 6D0GQIQ9FI3JA7J2EIL59MDT0NEIO80F
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: greeter-b9t44
    ray.io/group: headgroup
    ray.io/identifier: greeter-b9t44-head
    ray.io/is-ray-node: "yes"
    ray.io/node-type: head
    ray.io/serve: "true"
  name: greeter-b9t44-head-ldcbd
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: greeter-b9t44
    uid: 90086da9-3129-4725-8cf2-0b541d82ef65
  uid: 9bf177ff-3d8e-4d2c-8824-c118f581f478
spec:
  containers:
  - env:
    - name: PYTHONPATH
      value: /code
    - name: RAY_CLUSTER_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['ray.io/cluster']
    - name: RAY_CLUSTER_NAMESPACE
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.namespace
    - name: RAY_CLOUD_INSTANCE_ID
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: RAY_NODE_TYPE_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['ray.io/group']
    - name: KUBERAY_GEN_RAY_START_CMD
      value: 'ray start --head  --block  --dashboard-agent-listen-port=52365  --dashboard-host=0.0.0.0  --memory=3221225472  --metrics-export-port=8080  --num-cpus=1 '
    - name: RAY_PORT
      value: "6379"
    - name: RAY_timeout_ms_task_wait_for_death_info
      value: "0"
    - name: RAY_gcs_server_request_timeout_seconds
      value: "5"
    - name: RAY_SERVE_KV_TIMEOUT_S
      value: "5"
    - name: RAY_ADDRESS
      value: 127.0.0.1:6379
    - name: RAY_USAGE_STATS_KUBERAY_IN_USE
      value: "1"
    - name: RAY_USAGE_STATS_EXTRA_TAGS
      value: kuberay_version=v1.7.0;kuberay_crd=RayService
    - name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE
      value: "1"
    image: rayproject/ray:2.54.0
    name: ray
    ports:
    - containerPort: 8080
      name: metrics
      protocol: TCP
    resources:
      limits:
        memory: 3Gi
      requests:
        cpu: 500m
        memory: 1Gi
    volumeMounts:
    - mountPath: /code
      name: code
    - mountPath: /dev/shm
      name: shared-mem
  restartPolicy: Always
  serviceAccountName: default
  terminationGracePeriodSeconds: 3
  volumes:
  - configMap:
      defaultMode: 420
      name: code
    name: code
  - emptyDir:
      medium: Memory
      sizeLimit: 3Gi
    name: shared-mem
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:33:36Z"
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:31:52Z"
    status: "True"
    type: PodScheduled
  containerStatuses:
  - image: docker.io/rayproject/ray:2.54.0
    lastState:
      terminated:
        containerID: containerd://867ce991c8bf43efaab4283b90a7f7a194493f79041f0bb624da2f0591e64d5a
        exitCode: 1
        finishedAt: "2026-12-25T11:32:49Z"
        reason: Error
        startedAt: "2026-12-25T11:32:00Z"
    name: ray
    ready: true
    restartCount: 1
    started: true
    state:
      running:
        startedAt: "2026-12-25T11:32:50Z"
  phase: Running
  podIP: 10.244.0.125
  podIPs:
  - ip: 10.244.0.125
  startTime: "2026-12-25T11:31:52Z"
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    ray.io/ft-enabled: "false"
    ray.io/kuberay-version: v1.7.0
    ray.io/upgrade-strategy-recreate-hash: QFDMH8RGGGB93C94FHI88NNHHSRR3D42
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: greeter-wwqg9
    ray.io/group: headgroup
    ray.io/identifier: greeter-wwqg9-head
    ray.io/is-ray-node: "yes"
    ray.io/node-type: head
    ray.io/serve: "false"
  name: greeter-wwqg9-head-m4599
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: greeter-wwqg9
    uid: 0e3e0dc9-33fe-4d88-8b01-7a04221dfd12
  uid: 0446c4ee-c60b-4bd2-ac14-b1573e5ab7d4
spec:
  containers:
  - env:
    - name: PYTHONPATH
      value: /code
    - name: RAY_CLUSTER_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['ray.io/cluster']
    - name: RAY_CLUSTER_NAMESPACE
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.namespace
    - name: RAY_CLOUD_INSTANCE_ID
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: RAY_NODE_TYPE_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['ray.io/group']
    - name: KUBERAY_GEN_RAY_START_CMD
      value: 'ray start --head  --block  --dashboard-agent-listen-port=52365  --dashboard-host=0.0.0.0  --memory=3221225472  --metrics-export-port=8080  --num-cpus=1 '
    - name: RAY_PORT
      value: "6379"
    - name: RAY_timeout_ms_task_wait_for_death_info
      value: "0"
    - name: RAY_gcs_server_request_timeout_seconds
      value: "5"
    - name: RAY_SERVE_KV_TIMEOUT_S
      value: "5"
    - name: RAY_ADDRESS
      value: 127.0.0.1:6379
    - name: RAY_USAGE_STATS_KUBERAY_IN_USE
      value: "1"
    - name: RAY_USAGE_STATS_EXTRA_TAGS
      value: kuberay_version=v1.7.0;kuberay_crd=RayService
    - name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE
      value: "1"
    image: rayproject/ray:2.54.0
    name: ray
    ports:
    - containerPort: 8080
      name: metrics
      protocol: TCP
    resources:
      limits:
        memory: 3Gi
      requests:
        cpu: 500m
        memory: 1Gi
    volumeMounts:
    - mountPath: /code
      name: code
    - mountPath: /dev/shm
      name: shared-mem
  nodeSelector:
    takeover: next
  restartPolicy: Always
  serviceAccountName: default
  terminationGracePeriodSeconds: 3
  volumes:
  - configMap:
      defaultMode: 420
      name: code
    name: code
  - emptyDir:
      medium: Memory
      sizeLimit: 3Gi
    name: shared-mem
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:35:12Z"
    message: '0/1 nodes are available: 1 node(s) didn''t match Pod''s node affinity/selector.
      no new claims to deallocate, preemption: 0/1 nodes are available: 1 Preemption
      is not helpful for scheduling.'
    reason: Unschedulable
    status: "False"
    type: PodScheduled
  phase: Pending
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    ray.io/ft-enabled: "false"
    ray.io/kuberay-version: v1.7.0
    ray.io/upgrade-strategy-recreate-hash: CQUPM4PSFPNCOHHI1LA12Q3R4BD75991
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: pending
    ray.io/group: headgroup
    ray.io/identifier: pending-head
    ray.io/is-ray-node: "yes"
    ray.io/node-type: head
  name: pending-head-rn8rf
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: pending
    uid: 0bef56f4-b5db-40cf-b8f7-a18f02a399be
  uid: 737e79c6-fa3b-4058-a688-387d3382dbcb
spec:
  containers:
  - env:
    - name: RAY_CLUSTER_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['ray.io/cluster']
    - name: RAY_CLUSTER_NAMESPACE
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.namespace
    - name: RAY_CLOUD_INSTANCE_ID
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: RAY_NODE_TYPE_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['ray.io/group']
    - name: KUBERAY_GEN_RAY_START_CMD
      value: 'ray start --head  --block  --dashboard-agent-listen-port=52365  --dashboard-host=0.0.0.0  --memory=1073741824  --metrics-export-port=8080  --no-monitor  --num-cpus=1 '
    - name: RAY_PORT
      value: "6379"
    - name: RAY_ADDRESS
      value: 127.0.0.1:6379
    - name: RAY_USAGE_STATS_KUBERAY_IN_USE
      value: "1"
    - name: RAY_USAGE_STATS_EXTRA_TAGS
      value: kuberay_version=v1.7.0;kuberay_crd=RayCluster
    - name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE
      value: "1"
    image: rayproject/ray:2.54.0
    name: ray
    ports:
    - containerPort: 8080
      name: metrics
      protocol: TCP
    resources:
      limits:
        cpu: "1"
        memory: 1Gi
      requests:
        cpu: "1"
        memory: 1Gi
    volumeMounts:
    - mountPath: /dev/shm
      name: shared-mem
    - mountPath: /tmp/ray
      name: ray-logs
  - env:
    - name: RAY_CLUSTER_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['ray.io/cluster']
    - name: RAY_CLUSTER_NAMESPACE
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.namespace
    - name: RAY_HEAD_POD_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: KUBERAY_CRD_VER
      value: v1
    - name: KUBERAY_GEN_AUTOSCALER_START_CMD
      value: ray kuberay-autoscaler --cluster-name $(RAY_CLUSTER_NAME) --cluster-namespace
        $(RAY_CLUSTER_NAMESPACE)
    image: rayproject/ray:2.54.0
    name: autoscaler
    resources:
      limits:
        cpu: 500m
        memory: 512Mi
      requests:
        cpu: 500m
        memory: 512Mi
    volumeMounts:
    - mountPath: /tmp/ray
      name: ray-logs
  nodeSelector:
    pool: none
  restartPolicy: Always
  serviceAccountName: pending
  terminationGracePeriodSeconds: 30
  volumes:
  - emptyDir:
      medium: Memory
      sizeLimit: 1Gi
    name: shared-mem
  - emptyDir: {}
    name: ray-logs
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:31:51Z"
    message: '0/1 nodes are available: 1 node(s) didn''t match Pod''s node affinity/selector.
      no new claims to deallocate, preemption: 0/1 nodes are available: 1 Preemption
      is not helpful for scheduling.'
    reason: Unschedulable
    status: "False"
    type: PodScheduled
  phase: Pending
---
apiVersion: v1
kind: Pod
metadata:
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: pending
    ray.io/group: slice
    ray.io/identifier: pending-worker
    ray.io/is-ray-node: "yes"
    ray.io/node-type: worker
    ray.io/replica-host-index: "0"
    ray.io/worker-group-replica-index: "0"
    ray.io/worker-group-replica-name: slice-4gw9d
  name: pending-slice-worker-7mp7f
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: pending
    uid: 0bef56f4-b5db-40cf-b8f7-a18f02a399be
  uid: ebcb5f0b-8f7a-4a53-9dc9-1d41192214fb
spec:
  containers:
  - env:
    - name: FQ_RAY_IP
      value: pending-head-svc.takeover.svc.cluster.local
    - name: RAY_IP
      value: pending-head-svc
    - name: RAY_CLUSTER_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['ray.io/cluster']
    - name: RAY_CLUSTER_NAMESPACE
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.namespace
    - name: RAY_CLOUD_INSTANCE_ID
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: RAY_NODE_TYPE_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['ray.io/group']
    - name: KUBERAY_GEN_RAY_START_CMD
      value: 'ray start  --address=pending-head-svc.takeover.svc.cluster.local:6379  --block  --dashboard-agent-listen-port=52365  --memory=1073741824  --metrics-export-port=8080  --num-cpus=1 '
    - name: RAY_PORT
      value: "6379"
    - name: RAY_ADDRESS
      value: pending-head-svc.takeover.svc.cluster.local:6379
    - name: RAY_USAGE_STATS_KUBERAY_IN_USE
      value: "1"
    - name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE
      value: "1"
    image: rayproject/ray:2.54.0
    name: ray
    ports:
    - containerPort: 8080
      name: metrics
      protocol: TCP
    resources:
      limits:
        cpu: "1"
        memory: 1Gi
      requests:
        cpu: "1"
        memory: 1Gi
    volumeMounts:
    - mountPath: /dev/shm
      name: shared-mem
  initContainers:
  - env:
    - name: FQ_RAY_IP
      value: pending-head-svc.takeover.svc.cluster.local
    - name: RAY_IP
      value: pending-head-svc
    image: rayproject/ray:2.54.0
    name: wait-gcs-ready
    resources:
      limits:
        cpu: 200m
        memory: 256Mi
      requests:
        cpu: 200m
        memory: 256Mi
    volumeMounts: []
  nodeSelector:
    pool: none
  restartPolicy: Always
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  volumes:
  - emptyDir:
      medium: Memory
      sizeLimit: 1Gi
    name: shared-mem
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:31:51Z"
    message: '0/1 nodes are available: 1 node(s) didn''t match Pod''s node affinity/selector.
      no new claims to deallocate, preemption: 0/1 nodes are available: 1 Preemption
      is not helpful for scheduling.'
    reason: Unschedulable
    status: "False"
    type: PodScheduled
  phase: Pending
---
apiVersion: v1
kind: Pod
metadata:
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: pending
    ray.io/group: slice
    ray.io/identifier: pending-worker
    ray.io/is-ray-node: "yes"
    ray.io/node-type: worker
    ray.io/replica-host-index: "1"
    ray.io/worker-group-replica-index: "0"
    ray.io/worker-group-replica-name: slice-4gw9d
  name: pending-slice-worker-ph2ch
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: pending
    uid: 0bef56f4-b5db-40cf-b8f7-a18f02a399be
  uid: 5b2af95c-1e91-4068-8cd3-180a5abfa9d1
spec:
  containers:
  - env:
    - name: FQ_RAY_IP
      value: pending-head-svc.takeover.svc.cluster.local
    - name: RAY_IP
      value: pending-head-svc
    - name: RAY_CLUSTER_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['ray.io/cluster']
    - name: RAY_CLUSTER_NAMESPACE
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.namespace
    - name: RAY_CLOUD_INSTANCE_ID
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: RAY_NODE_TYPE_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['ray.io/group']
    - name: KUBERAY_GEN_RAY_START_CMD
      value: 'ray start  --address=pending-head-svc.takeover.svc.cluster.local:6379  --block  --dashboard-agent-listen-port=52365  --memory=1073741824  --metrics-export-port=8080  --num-cpus=1 '
    - name: RAY_PORT
      value: "6379"
    - name: RAY_ADDRESS
      value: pending-head-svc.takeover.svc.cluster.local:6379
    - name: RAY_USAGE_STATS_KUBERAY_IN_USE
      value: "1"
    - name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE
      value: "1"
    image: rayproject/ray:2.54.0
    name: ray
    ports:
    - containerPort: 8080
      name: metrics
      protocol: TCP
    resources:
      limits:
        cpu: "1"
        memory: 1Gi
      requests:
        cpu: "1"
        memory: 1Gi
    volumeMounts:
    - mountPath: /dev/shm
      name: shared-mem
  initContainers:
  - env:
    - name: FQ_RAY_IP
      value: pending-head-svc.takeover.svc.cluster.local
    - name: RAY_IP
      value: pending-head-svc
    image: rayproject/ray:2.54.0
    name: wait-gcs-ready
    resources:
      limits:
        cpu: 200m
        memory: 256Mi
      requests:
        cpu: 200m
        memory: 256Mi
    volumeMounts: []
  nodeSelector:
    pool: none
  restartPolicy: Always
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  volumes:
  - emptyDir:
      medium: Memory
      sizeLimit: 1Gi
    name: shared-mem
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:31:51Z"
    message: '0/1 nodes are available: 1 node(s) didn''t match Pod''s node affinity/selector.
      no new claims to deallocate, preemption: 0/1 nodes are available: 1 Preemption
      is not helpful for scheduling.'
    reason: Unschedulable
    status: "False"
    type: PodScheduled
  phase: Pending
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    ray.io/ft-enabled: "false"
    ray.io/kuberay-version: v1.7.0
    ray.io/upgrade-strategy-recreate-hash: DD9T57SDKEEFPP922C278QJ05S1U5NA7
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: recreate
    ray.io/group: headgroup
    ray.io/identifier: recreate-head
    ray.io/is-ray-node: "yes"
    ray.io/node-type: head
  name: recreate-head-mp8l7
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: recreate
    uid: 139833e4-533d-4355-a375-63401e192ea0
  uid: e0304b1b-eec2-44e9-af77-f815a8e8f570
spec:
  containers:
  - env:
    - name: PYTHONPATH
      value: /code
    - name: RAY_AUTH_MODE
      value: token
    - name: RAY_AUTH_TOKEN
      valueFrom:
        secretKeyRef:
          key: auth_token
          name: recreate
    - name: RAY_CLUSTER_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['ray.io/cluster']
    - name: RAY_CLUSTER_NAMESPACE
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.namespace
    - name: RAY_CLOUD_INSTANCE_ID
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: RAY_NODE_TYPE_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['ray.io/group']
    - name: KUBERAY_GEN_RAY_START_CMD
      value: 'ray start --head  --block  --dashboard-agent-listen-port=52365  --dashboard-host=0.0.0.0  --memory=3221225472  --metrics-export-port=8080  --num-cpus=1 '
    - name: RAY_PORT
      value: "6379"
    - name: RAY_ADDRESS
      value: 127.0.0.1:6379
    - name: RAY_USAGE_STATS_KUBERAY_IN_USE
      value: "1"
    - name: RAY_USAGE_STATS_EXTRA_TAGS
      value: kuberay_version=v1.7.0;kuberay_crd=RayCluster
    - name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE
      value: "1"
    image: rayproject/ray:2.54.0
    name: ray
    ports:
    - containerPort: 8080
      name: metrics
      protocol: TCP
    resources:
      limits:
        memory: 3Gi
      requests:
        cpu: 500m
        memory: 1Gi
    volumeMounts:
    - mountPath: /code
      name: code
    - mountPath: /dev/shm
      name: shared-mem
  restartPolicy: Always
  serviceAccountName: default
  terminationGracePeriodSeconds: 3
  volumes:
  - configMap:
      defaultMode: 420
      name: code
    name: code
  - emptyDir:
      medium: Memory
      sizeLimit: 3Gi
    name: shared-mem
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:34:51Z"
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:31:50Z"
    status: "True"
    type: PodScheduled
  containerStatuses:
  - image: docker.io/rayproject/ray:2.54.0
    lastState:
      terminated:
        containerID: containerd://902f41077f14cf3a5d54e87b61dc0a624119af82519b385d1dab1263709107fe
        exitCode: 1
        finishedAt: "2026-12-25T11:33:49Z"
        reason: Error
        startedAt: "2026-12-25T11:32:40Z"
    name: ray
    ready: true
    restartCount: 2
    started: true
    state:
      running:
        startedAt: "2026-12-25T11:34:04Z"
  phase: Running
  podIP: 10.244.0.121
  podIPs:
  - ip: 10.244.0.121
  startTime: "2026-12-25T11:31:50Z"
---
apiVersion: v1
kind: Pod
metadata:
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: recreate
    ray.io/group: small
    ray.io/identifier: recreate-worker
    ray.io/is-ray-node: "yes"
    ray.io/node-type: worker
    ray.io/worker-group-replica-index: "0"
  name: recreate-small-worker-r5vjx
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: recreate
    uid: 139833e4-533d-4355-a375-63401e192ea0
  uid: cb405746-084f-46c7-88aa-2408b9caf18e
spec:
  containers:
  - env:
    - name: PYTHONPATH
      value: /code
    - name: RAY_AUTH_MODE
      value: token
    - name: RAY_AUTH_TOKEN
      valueFrom:
        secretKeyRef:
          key: auth_token
          name: recreate
    - name: FQ_RAY_IP
      value: recreate-head-svc.takeover.svc.cluster.local
    - name: RAY_IP
      value: recreate-head-svc
    - name: RAY_CLUSTER_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['ray.io/cluster']
    - name: RAY_CLUSTER_NAMESPACE
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.namespace
    - name: RAY_CLOUD_INSTANCE_ID
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: RAY_NODE_TYPE_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['ray.io/group']
    - name: KUBERAY_GEN_RAY_START_CMD
      value: 'ray start  --address=recreate-head-svc.takeover.svc.cluster.local:6379  --block  --dashboard-agent-listen-port=52365  --memory=3221225472  --metrics-export-port=8080  --num-cpus=1 '
    - name: RAY_PORT
      value: "6379"
    - name: RAY_ADDRESS
      value: recreate-head-svc.takeover.svc.cluster.local:6379
    - name: RAY_USAGE_STATS_KUBERAY_IN_USE
      value: "1"
    - name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE
      value: "1"
    image: rayproject/ray:2.54.0
    name: ray
    ports:
    - containerPort: 8080
      name: metrics
      protocol: TCP
    resources:
      limits:
        memory: 3Gi
      requests:
        cpu: 500m
        memory: 1Gi
    volumeMounts:
    - mountPath: /code
      name: code
    - mountPath: /dev/shm
      name: shared-mem
  initContainers:
  - env:
    - name: PYTHONPATH
      value: /code
    - name: RAY_AUTH_MODE
      value: token
    - name: RAY_AUTH_TOKEN
      valueFrom:
        secretKeyRef:
          key: auth_token
          name: recreate
    - name: FQ_RAY_IP
      value: recreate-head-svc.takeover.svc.cluster.local
    - name: RAY_IP
      value: recreate-head-svc
    image: rayproject/ray:2.54.0
    name: wait-gcs-ready
    resources:
      limits:
        cpu: 200m
        memory: 256Mi
      requests:
        cpu: 200m
        memory: 256Mi
    volumeMounts:
    - mountPath: /code
      name: code
  restartPolicy: Always
  serviceAccountName: default
  terminationGracePeriodSeconds: 3
  volumes:
  - configMap:
      defaultMode: 420
      name: code
    name: code
  - emptyDir:
      medium: Memory
      sizeLimit: 3Gi
    name: shared-mem
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:35:07Z"
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:31:50Z"
    status: "True"
    type: PodScheduled
  containerStatuses:
  - image: docker.io/rayproject/ray:2.54.0
    lastState:
      terminated:
        containerID: containerd://ad72d5b48d93c591fb8ed858b54f0801f861a17215da06c6bc69a6b71b09a0f2
        exitCode: 1
        finishedAt: "2026-12-25T11:34:31Z"
        reason: Error
        startedAt: "2026-12-25T11:33:17Z"
    name: ray
    ready: true
    restartCount: 2
    started: true
    state:
      running:
        startedAt: "2026-12-25T11:34:50Z"
  initContainerStatuses:
  - image: docker.io/rayproject/ray:2.54.0
    lastState: {}
    name: wait-gcs-ready
    ready: true
    restartCount: 0
    started: false
    state:
      terminated:
        exitCode: 0
        finishedAt: "2026-12-25T11:32:01Z"
        reason: Completed
        startedAt: "2026-12-25T11:31:51Z"
  phase: Running
  podIP: 10.244.0.122
  podIPs:
  - ip: 10.244.0.122
  startTime: "2026-12-25T11:31:50Z"
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    ray.io/ft-enabled: "false"
    ray.io/kuberay-version: v1.7.0
    ray.io/upgrade-strategy-recreate-hash: M0DB2TH92KCGFBQ1NM1OTVV4S38IE4F5
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: sidecar-6h5hp
    ray.io/group: headgroup
    ray.io/identifier: sidecar-6h5hp-head
    ray.io/is-ray-node: "yes"
    ray.io/node-type: head
  name: sidecar-6h5hp-head-q7szw
  ownerReferences:
  - apiVersion: ray.io/v1
    blockOwnerDeletion: true
    controller: true
    kind: RayCluster
    name: sidecar-6h5hp
    uid: cc31b71a-29a9-479a-98a4-7393e53b6bd1
  uid: d274d70c-93cc-43ce-88d9-b62a20ae0066
spec:
  containers:
  - env:
    - name: PYTHONPATH
      value: /code
    - name: RAY_CLUSTER_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['ray.io/cluster']
    - name: RAY_CLUSTER_NAMESPACE
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.namespace
    - name: RAY_CLOUD_INSTANCE_ID
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: RAY_NODE_TYPE_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['ray.io/group']
    - name: KUBERAY_GEN_RAY_START_CMD
      value: 'ray start --head  --block  --dashboard-agent-listen-port=52365  --dashboard-host=0.0.0.0  --memory=3221225472  --metrics-export-port=8080  --num-cpus=1 '
    - name: RAY_PORT
      value: "6379"
    - name: RAY_ADDRESS
      value: 127.0.0.1:6379
    - name: RAY_USAGE_STATS_KUBERAY_IN_USE
      value: "1"
    - name: RAY_USAGE_STATS_EXTRA_TAGS
      value: kuberay_version=v1.7.0;kuberay_crd=RayJob
    - name: RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE
      value: "1"
    image: rayproject/ray:2.54.0
    name: ray
    ports:
    - containerPort: 8080
      name: metrics
      protocol: TCP
    resources:
      limits:
        memory: 3Gi
      requests:
        cpu: 500m
        memory: 1Gi
    volumeMounts:
    - mountPath: /code
      name: code
    - mountPath: /dev/shm
      name: shared-mem
  - env:
    - name: PYTHONUNBUFFERED
      value: "1"
    - name: RAY_DASHBOARD_ADDRESS
    - name: RAY_JOB_SUBMISSION_ID
      value: sidecar-q7s8r
    image: rayproject/ray:2.54.0
    name: ray-job-submitter
    resources:
      limits:
        cpu: "1"
        memory: 1Gi
      requests:
        cpu: 500m
        memory: 200Mi
    volumeMounts: []
  restartPolicy: Never
  serviceAccountName: default
  terminationGracePeriodSeconds: 3
  volumes:
  - configMap:
      defaultMode: 420
      name: code
    name: code
  - emptyDir:
      medium: Memory
      sizeLimit: 3Gi
    name: shared-mem
status:
  conditions:
  - lastTransitionTime: "2026-12-25T11:34:42Z"
    message: 'containers with unready status: [ray]'
    reason: ContainersNotReady
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T11:34:42Z"
    status: "True"
    type: PodScheduled
  containerStatuses:
  - image: docker.io/rayproject/ray:2.54.0
    lastState: {}
    name: ray
    ready: false
    restartCount: 0
    started: true
    state:
      running:
        startedAt: "2026-12-25T11:34:49Z"
  - image: docker.io/rayproject/ray:2.54.0
    lastState: {}
    name: ray-job-submitter
    ready: true
    restartCount: 0
    started: true
    state:
      running:
        startedAt: "2026-12-25T11:34:49Z"
  phase: Running
  podIP: 10.244.0.129
  podIPs:
  - ip: 10.244.0.129
  startTime: "2026-12-25T11:34:42Z"
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - 192.0.2.1
  conditions:
    ready: true
    serving: true
    terminating: false
  targetRef:
    kind: Pod
    name: greeter-b9t44-head-ldcbd
    uid: 9bf177ff-3d8e-4d2c-8824-c118f581f478
kind: EndpointSlice
metadata:
  labels:
    endpointslice.kubernetes.io/managed-by: endpointslice-controller.k8s.io
    kubernetes.io/service-name: greeter-serve-svc
    ray.io/originated-from-cr-name: greeter
    ray.io/originated-from-crd: RayService
    ray.io/serve: greeter-serve
  name: greeter-serve-svc-4r89t
  ownerReferences:
  - apiVersion: v1
    blockOwnerDeletion: true
    controller: true
    kind: Service
    name: greeter-serve-svc
    uid: 2f37e121-6926-46b6-b6b0-239ac0536a51
  uid: f33d9580-cd12-47af-aca6-74490b9b6279
ports:
- name: serve
  port: 8000
  protocol: TCP
