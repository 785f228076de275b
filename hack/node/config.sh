# shellcheck shell=bash
# Writes the node's credentials and configuration files into $RUN.

write_config() {
  install -d -m 700 "$RUN" "$STORE"
  mkdir "$RUN"/{log,cni,private}
  write_credentials
  write_runtime_config
  write_kubelet_config
  # A line for each request that a service account makes, by which API traffic is counted.
  cat >"$RUN/audit.yaml" <<YAML
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, userGroups: ["system:serviceaccounts"]}]
YAML
  cat >"$RUN/Corefile" <<CONF
.:53 {
  bind $NODE_IP
  kubernetes cluster.local in-addr.arpa {
    kubeconfig $KUBECONFIG dev
    pods insecure
  }
}
CONF
}

write_credentials() {
  local token
  openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=remora-dev -keyout "$RUN/tls.key" -out "$RUN/tls.crt" \
    -addext "subjectAltName=IP:127.0.0.1,IP:$NODE_IP,IP:$API_SERVICE_IP,DNS:kubernetes.default,DNS:kubernetes.default.svc" \
    2>"$RUN/log/openssl.log"
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$RUN/tokens.csv"
  install -m 600 /dev/stdin "$KUBECONFIG" <<YAML
apiVersion: v1
kind: Config
clusters: [{name: dev, cluster: {server: "https://127.0.0.1:$PORT", certificate-authority-data: $(base64 -w0 "$RUN/tls.crt")}}]
users: [{name: dev, user: {token: "$token"}}]
contexts: [{name: dev, context: {cluster: dev, user: dev}}]
current-context: dev
YAML
}

write_runtime_config() {
  cat >"$RUN/containerd.toml" <<TOML
version = 2
root = "$STORE/containerd"
state = "/run/containerd"
grpc.address = "$RUN/containerd.sock"
disabled_plugins = ["io.containerd.internal.v1.opt"] # it would write to /opt
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "local/pause:1"
restrict_oom_score_adj = true # lowering the score needs CAP_SYS_RESOURCE
disable_apparmor = true
disable_hugetlb_controller = true
cni = {bin_dir = "$TOOLS/node/debs/usr/lib/cni", conf_dir = "$RUN/cni"}
TOML
  # ptp routes all pod traffic through the node, so Services work without br_netfilter.
  cat >"$RUN/cni/10-pods.conflist" <<JSON
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipMasq": false,
 "ipam": {"type": "host-local", "subnet": "$POD_CIDR", "routes": [{"dst": "0.0.0.0/0"}]}}]}
JSON
}

write_kubelet_config() {
  cat >"$RUN/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$RUN/containerd.sock
podLogsDir: $RUN/pods
volumePluginDir: /run/volume-plugins
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDNS: [$NODE_IP]
clusterDomain: cluster.local
resolvConf: ""
cgroupDriver: cgroupfs
cgroupsPerQOS: false # it would write the advertised CPUs into a cpuset
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
featureGates: {KubeletInUserNamespace: true} # tolerate sysctls and limits that cannot be set
imageGCHighThresholdPercent: 100 # there is no registry to pull an image back from
evictionHard: {nodefs.available: "0%", imagefs.available: "0%"}
YAML
}
