# Values that KubeRay's ray-cluster chart also has keep their names and meanings.

# For every group that names no image of its own. spec.rayVersion follows a tag such as 2.54.0-gpu.
image:
  repository: rayproject/ray
  tag: 2.54.0
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The cluster is called fullnameOverride, or else <release>-<nameOverride>.
nameOverride: kuberay
fullnameOverride: ""
# Of the RayCluster itself, such as a Kueue queue's label.
labels: {}
annotations: {}

# Any further fields of the RayCluster's spec. They win over what the other values set.
spec: {}
#   authOptions: {secretName: team-token}
#   tlsOptions: {enabled: true}
#   upgradeStrategy: {type: Recreate}

gcsFaultTolerance:
  enabled: false
  # redisAddress, externalStorageNamespace, redisUsername and redisPassword, as in the RayCluster.

service:
  type: ClusterIP

common:
  # Goes before each group's containerEnv.
  containerEnv: []

# Every group also takes:
#   image, rayStartParams
#   for the Ray container: command, args, containerEnv, envFrom, ports, lifecycle, securityContext
#   for the pod: labels, annotations, initContainers, sidecarContainers, serviceAccountName,
#     restartPolicy, runtimeClassName, nodeSelector, affinity, tolerations, topologySpreadConstraints,
#     priorityClassName, priority, dnsConfig, podSecurityContext, resourceClaims
#   spec: further fields of the group, such as enableIngress or idleTimeoutSeconds
head:
  # Also: rayVersion, enableInTreeAutoscaling, autoscalerOptions, headService.
  resources:
    requests: {cpu: "1", memory: 5Gi}
    limits: {cpu: "1", memory: 5Gi}
  volumes: &volumes
    - {name: log-volume, emptyDir: {}}
  volumeMounts: &mounts
    - {name: log-volume, mountPath: /tmp/ray}

worker:
  disabled: false
  groupName: workergroup
  # With autoscaling, null leaves the field out.
  replicas: 1
  minReplicas: 1
  maxReplicas: 5
  numOfHosts: 1
  resources: &resources
    requests: {cpu: "1", memory: 1Gi}
    limits: {cpu: "1", memory: 1Gi}
  volumes: *volumes
  volumeMounts: *mounts

# Further groups by name, with the keys of `worker`. They inherit nothing from it.
additionalWorkerGroups:
  smallGroup:
    disabled: true
    replicas: 0
    minReplicas: 0
    maxReplicas: 3
    resources: *resources
    volumes: *volumes
    volumeMounts: *mounts
