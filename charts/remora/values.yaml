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

# --- The server

# remora-server, which keeps the logs and results of clusters after they are gone, counts usage, and
# serves the shared console and the API.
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
  # Who may log in, ask the server with the plugin, and get its CA. Their own rights decide what they see.
  readers:
    - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}

  usage:
    # For an hour of a cpu, of a GiB of memory, of a gpu, or of a GPU's resource such as nvidia.com/gpu.
    prices: {}
    currency: ""
    # In days.
    retention: 400
    # The webhook by which the server hears who creates each object. It refuses nothing.
    witness: true

  # Where browsers reach it: https://HOST[:PORT]. By default the Ingress's host, or the route's first.
  url: ""
  # Serve each cluster's Ray dashboard at a name of its own below this domain. Empty turns that off.
  dashboardDomain: ""
  # Anything but these defaults adds a Service that has the port 8888 alone. So do an Ingress and a route.
  service:
    type: ClusterIP
    annotations: {}
  ingress:
    enabled: false
    className: ""
    host: ""
    # Added to the chart's, which suit ingress-nginx. An empty value removes one of those.
    annotations: {}
    # By default the Secret of `tls` below, or else the controller's own certificate.
    tlsSecretName: ""
  # An HTTPRoute and a BackendTLSPolicy, for Gateway API 1.4 or later.
  httpRoute:
    enabled: false
    # Each needs the sectionName or port of an HTTPS listener.
    parentRefs: []
    hostnames: []
    # 0s lets streams stay open. Empty leaves it out, for a gateway that has no timeouts.
    requestTimeout: 0s
  # The server signs its own certificate. One from a Secret is served for the names that it covers.
  tls:
    # False serves plain HTTP, for behind a mesh that encrypts.
    enabled: true
    secretName: ""
    # Have cert-manager issue it, as with {kind: ClusterIssuer, name: NAME}.
    issuerRef: {}

  sessionLifetime: 12h
  # Without a provider, users log in by pasting a Kubernetes token.
  oidc:
    issuer: ""
    clientID: ""
    # A Secret with the key client-secret.
    secretName: ""
    scopes: [openid, email, profile]
    # A ConfigMap with the key ca.crt, for a provider with a private CA.
    caConfigMap: ""
    # For an API server that does not accept the provider's tokens. A prefix such as "oidc:" turns it
    # on, and gives the server the right to impersonate anyone.
    impersonate:
      prefix: ""
      usernameClaim: email
      groupsClaim: groups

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
