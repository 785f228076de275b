# Values that KubeRay's operator chart also has keep their names and meanings.

image:
  repository: remora/operator
  tag: dev
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The small image that submits jobs and makes TLS certificates in tenants' pods. Without it, or
# where a pod cannot pull it, jobs are submitted from the Ray image.
submitterImage:
  enabled: true
  # By default image.repository with its final "operator" changed to "submitter".
  repository: ""
  # By default image.tag.
  tag: ""

nameOverride: ""
fullnameOverride: ""
componentOverride: ""

# --- What the operator does

# The namespaces to watch. Empty means all, or with singleNamespaceInstall the release's own.
watchNamespace: []
# What a new cluster without authOptions gets: a token, or with "disabled" none, as under KubeRay.
# "disabled" also turns off the NetworkPolicies that close what a token leaves open.
defaultAuth: token
leaderElectionEnabled: true
# Reach Ray through the API server, for networks where the operator cannot reach pods. This also
# grants the rights to its proxy.
useKubernetesProxy: false
# A list of {name, enabled}.
featureGates: []
batchScheduler:
  # volcano, yunikorn, kai-scheduler or scheduler-plugins.
  name: ""
  # Deprecated: the same as name: volcano.
  enabled: false

# The operator's own defaults suit large fleets, so these three are best left unset.
# reconcileConcurrency: 16
kubeClient: {}
#   qps: 500
#   burst: 1000

# Added to every Ray pod. Whatever is set applies, whether or not `enabled` is.
configuration:
  enabled: false
  defaultContainerEnvs: []
  defaultPodLabels: {}
  defaultPodAnnotations: {}
  headSidecarContainers: []
  workerSidecarContainers: []

logging:
  # json or console.
  stdoutEncoder: json
  fileEncoder: json
  # With both of these, the log is also written to that file, on an emptyDir of sizeLimit.
  baseDir: ""
  fileName: ""
  sizeLimit: ""

metrics:
  # The series about each Ray object. The operator's own are always served.
  enabled: true
  serviceMonitor:
    enabled: false
    interval: 30s
    honorLabels: true
    additionalLabels: {}
    namespace: ""
  # The alerts in files/alerts.yaml, and with the server those in files/server-alerts.yaml.
  prometheusRule:
    enabled: false
    additionalLabels: {}
    namespace: ""
  # files/dashboard.json in a ConfigMap, with the label by which Grafana's sidecar finds it.
  dashboard:
    enabled: false
    additionalLabels: {grafana_dashboard: "1"}
    namespace: ""
service:
  type: ClusterIP
  port: 8080

# Refuse invalid objects when they are applied. Without this, their status says what is wrong.
webhooks:
  enabled: false
  # Ignore lets objects through while the operator is down. Fail also holds up Ray's autoscaler then.
  failurePolicy: Ignore
  # Have cert-manager issue the certificate, instead of Helm. Choose this under `helm template` or
  # Argo CD, which would make a new one at every render.
  certManager: false

crds:
  # Apply this version's CRDs in a Job, before each install and upgrade. Helm alone never upgrades them.
  upgrade: false

operatorCommand: /manager
extraArgs: []
env: []

# --- Its rights

serviceAccount:
  create: true
  name: ""
rbacEnable: true
# A Role in each watched namespace instead of a ClusterRole.
singleNamespaceInstall: false
# False leaves those Roles for someone else to make.
crNamespacedRbacEnable: true
# Add the Ray kinds to Kubernetes' view, edit and admin roles. Unset, it is on unless rbacEnable is
# false or singleNamespaceInstall is true.
# aggregateRoles: true
# With those roles, refuse the few fields that have the operator use a right that their author lacks.
admissionPolicy: true
# The unbound ClusterRoles {rayjob,rayservice,raycronjob}-{editor,viewer}-role.
userRoles: true

# --- Its pod

replicas: 1
resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 1Gi
labels: {}
annotations: {}
nodeSelector: {}
affinity: {}
tolerations: []
priorityClassName: ""
podSecurityContext: {}
securityContext:
  runAsNonRoot: true
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
  seccompProfile:
    type: RuntimeDefault
livenessProbe:
  initialDelaySeconds: 10
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 5
readinessProbe:
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 5

# --- History

# remora-server, which keeps the logs and results of clusters after they are gone.
server:
  # Unset, it is on unless rbacEnable is false or singleNamespaceInstall is true.
  # enabled: true
  image:
    # By default image.repository with its final "operator" changed to "server".
    repository: ""
    # By default image.tag.
    tag: ""

  store:
    # A bucket instead of the volume: s3://NAME?region=REGION, gs://NAME or azblob://NAME. Its
    # credentials come from envFrom or workload identity, never from the URL.
    url: ""
  # The claim outlives the release. Where Helm sees that nothing would bind it, an emptyDir stands in.
  volume:
    size: 10Gi
    # Empty means the cluster's default.
    storageClass: ""
    existingClaim: ""
  # In days.
  retention: 30
  # The most that is kept. By default 80% of the volume's size, or 100Gi with store.url.
  maxSize: ""
  # An archive of KubeRay's history server, to copy into the store.
  import:
    url: ""
    # Show its runs also in a namespace that was made after them.
    intoNewerNamespaces: false
  # Who may ask the server. Each sees the runs that they may get, and with pods/log their logs.
  readers:
    - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}

  # GOMEMLIMIT is 90% of the memory limit.
  resources:
    requests:
      cpu: 100m
      memory: 128Mi
    limits:
      memory: 1Gi
  env: []
  envFrom: []
  extraArgs: []
  extraVolumes: []
  extraVolumeMounts: []
  serviceAccount:
    annotations: {}
  # Of its pod.
  labels: {}
  annotations: {}
  # Added to fsGroup: 65532, which is left out on OpenShift.
  podSecurityContext: {}
  # Unset, these four are the operator's.
  # nodeSelector: {}
  # affinity: {}
  # tolerations: []
  # priorityClassName: ""
