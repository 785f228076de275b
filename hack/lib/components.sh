# shellcheck shell=bash
# The things that hack/install installs. Each has a description, which holds its versions and so
# also tells when it is out of date, and a function that installs it into the folder $1.

describe() { # COMPONENT
  case $1 in
  controller-gen) echo "controller-gen $CONTROLLER_GEN_VERSION, built with Go" ;;
  etcd) echo "etcd $ETCD_VERSION, built with Go" ;;
  kueue) echo "Kueue $KUEUE_VERSION, built with Go" ;;
  gang-crds) echo "the PodGroup CRDs of Volcano $VOLCANO_APIS_VERSION and scheduler-plugins $SCHEDULER_PLUGINS_VERSION, from Go modules" ;;
  scheduler-plugins) echo "scheduler-plugins $SCHEDULER_PLUGINS_VERSION, built with Go" ;;
  kubernetes) echo "Kubernetes $KUBERNETES_VERSION, from conda-forge" ;;
  helm) echo "${HELM_PACKAGES[*]}, from conda-forge" ;;
  seaweedfs) echo "${SEAWEEDFS_PACKAGES[*]}, from conda-forge" ;;
  linters) echo "${LINT_PACKAGES[*]}, from conda-forge" ;;
  js-linters) echo "${JS_LINT_PACKAGES[*]}, from npm; $JS_LINT_RUNTIME, from conda-forge" ;;
  chromium) echo "${BROWSER_DEBS[*]}, unpacked from apt" ;;
  node) echo "${RUNTIME_DEBS[*]}, unpacked from apt; ${NODE_PACKAGES[*]}, from conda-forge" ;;
  pause-image) echo "an image of ${PAUSE_DEBS[*]}, from apt" ;;
  ray-image) echo "an image of ${RAY_PACKAGES[*]}, from conda-forge; ${BASE_DEBS[*]}, from apt" ;;
  oldest-ray-image) echo "an image of ${OLDEST_RAY_PACKAGES[*]}, from conda-forge; ${BASE_DEBS[*]}, from apt" ;;
  redis-image) echo "an image of ${REDIS_PACKAGES[*]}, from conda-forge; ${BASE_DEBS[*]}, from apt" ;;
  traefik-image) echo "an image of ${TRAEFIK_PACKAGES[*]}, from conda-forge; ${BASE_DEBS[*]}, from apt" ;;
  *) return 1 ;;
  esac
}

link() { # DIR PROGRAM...
  local program
  for program in "${@:2}"; do ln -sf "$1/$program" "$BIN/"; done
}

install_controller-gen() {
  GOBIN=$1 go install "sigs.k8s.io/controller-tools/cmd/controller-gen@$CONTROLLER_GEN_VERSION"
  link "$1" controller-gen
}

install_etcd() {
  # etcd's go.mod has replace lines, which `go install` refuses.
  go -C "$1" mod init etcd
  go -C "$1" get "go.etcd.io/etcd/server/v3@$ETCD_VERSION"
  go -C "$1" build -o etcd go.etcd.io/etcd/server/v3
  link "$1" etcd
}

install_kueue() {
  # Unoptimised, which shortens a long build.
  GOBIN=$1 CGO_ENABLED=0 go install -gcflags=all='-N -l -dwarf=false' -ldflags='-s -w' "sigs.k8s.io/kueue/cmd/kueue@$KUEUE_VERSION"
  cp -r --no-preserve=mode "$(go env GOMODCACHE)/sigs.k8s.io/kueue@$KUEUE_VERSION/config" "$1/"
  link "$1" kueue
}

# Fetches the module, and prints its folder.
scheduler_plugins_source() { # DIR
  local module=sigs.k8s.io/scheduler-plugins@$SCHEDULER_PLUGINS_VERSION
  go -C "$1" mod download "$module" && echo "$(go env GOMODCACHE)/$module"
}

install_gang-crds() {
  local source types=volcano.sh/apis/pkg/apis/scheduling/v1beta1
  go -C "$1" mod init crds
  source=$(scheduler_plugins_source "$1")
  cp --no-preserve=mode "$source/config/crd/bases/scheduling.x-k8s.io_podgroups.yaml" "$1/"
  # Volcano's module has only the types from which its CRDs are generated.
  installed controller-gen || install_one controller-gen
  go -C "$1" get "$types@$VOLCANO_APIS_VERSION"
  (cd "$1" && "$BIN/controller-gen" crd paths="$types" output:crd:dir=.)
}

install_scheduler-plugins() {
  local source
  source=$(scheduler_plugins_source "$1")
  # In its own module, whose replace lines `go install` refuses. Unoptimised, which shortens a long build.
  CGO_ENABLED=0 go -C "$source" build -gcflags=all='-N -l -dwarf=false' -ldflags='-s -w' -o "$1/scheduler-plugins" ./cmd/scheduler
  link "$1" scheduler-plugins
}

install_kubernetes() {
  conda_create "$1/conda" kubernetes-{server,node,client}="$KUBERNETES_VERSION"
  link "$1/conda/bin" kubectl kubelet kube-{apiserver,controller-manager,scheduler,proxy}
}

install_helm() {
  conda_create "$1/conda" "${HELM_PACKAGES[@]}"
  link "$1/conda/bin" helm
}

install_seaweedfs() {
  conda_create "$1/conda" "${SEAWEEDFS_PACKAGES[@]}"
  link "$1/conda/bin" weed
}

install_linters() {
  conda_create "$1/conda" "${LINT_PACKAGES[@]}"
  link "$1/conda/bin" golangci-lint shellcheck actionlint
}

# Not linked, since this Node.js would hide the host's.
install_js-linters() {
  conda_create "$1/conda" "$JS_LINT_RUNTIME"
  PATH=$1/conda/bin:$PATH npm install --prefix "$1" --cache "$1/cache" --save-exact --ignore-scripts --no-audit --no-fund "${JS_LINT_PACKAGES[@]}"
  rm -rf "$1/cache"
}

install_chromium() {
  local usr=$1/debs/usr libraries
  # Ubuntu's package of that name only asks for a snap.
  grep -qsx ID=debian /etc/os-release || {
    ln -s "$(type -P chromium google-chrome | head -n 1)" "$1/chromium" || die "Neither chromium nor google-chrome is on the PATH."
    link "$1" chromium
    return
  }
  unpack_debs "$1/debs" "${BROWSER_DEBS[@]}"
  libraries=$usr/lib/$(uname -m)-linux-gnu
  # Chromium starts copies of itself with the host's loader, which needs the host's C library.
  rm -f "$libraries"/{ld-linux*,lib{c,m,dl,rt,pthread,resolv}.so*}
  cat >"$1/fonts.conf" <<XML
<fontconfig>
  <dir>$usr/share/fonts</dir>
  <cachedir>$1/font-cache</cachedir>
  <alias><family>monospace</family><prefer><family>DejaVu Sans Mono</family></prefer></alias>
</fontconfig>
XML
  printf '#!/bin/bash\nFONTCONFIG_FILE=%q LD_LIBRARY_PATH=%q exec %q "$@"\n' \
    "$1/fonts.conf" "$libraries:$libraries/pulseaudio:$usr/lib/chromium" "$usr/lib/chromium/chromium" >"$1/chromium"
  chmod +x "$1/chromium"
  "$1/chromium" --version
  link "$1" chromium
}

# These go on the node's PATH alone, since they would hide the host's programs of the same names.
install_node() {
  local usr=$1/debs/usr program path
  unpack_debs "$1/debs" "${RUNTIME_DEBS[@]}"
  conda_create "$1/conda" "${NODE_PACKAGES[@]}"
  mkdir "$1/bin"
  ln -s "$1"/conda/bin/{coredns,socat,openssl} "$1/bin/"
  for program in containerd containerd-shim-runc-v2 ctr runc; do
    path=$(PATH=$usr/bin:$usr/sbin type -P "$program")
    ln -s "$path" "$1/bin/"
  done
  for program in iptables{,-save,-restore}; do
    with_unpacked_libraries "$usr" xtables-nft-multi "$program" >"$1/bin/$program"
  done
  for program in conntrack ip; do
    with_unpacked_libraries "$usr" "$program" >"$1/bin/$program"
  done
  chmod +x "$1"/bin/*
}

# Prints a script that runs an unpacked program with the unpacked loader and libraries.
with_unpacked_libraries() { # USR PROGRAM [ARG...]
  local libraries loader path
  libraries=$1/lib/$(uname -m)-linux-gnu
  loader=$(echo "$libraries"/ld-linux-*.so.?)
  path=$(PATH=$1/bin:$1/sbin type -P "$2")
  printf '#!/bin/bash\nXTABLES_LIBDIR=%q exec %s"$@"\n' "$libraries/xtables" \
    "$(printf '%q ' "$loader" --library-path "$libraries" "$path" "${@:3}")"
}

install_pause-image() {
  unpack_debs "$1/rootfs" "${PAUSE_DEBS[@]}"
  pack_image "$1/rootfs" local/pause:1 '{"Entrypoint": ["/bin/busybox", "sleep", "2147483647"]}' "$IMAGES/pause.tar"
  rm -rf "$1/rootfs"
}

install_ray-image() { conda_image ray "rayproject/ray:$RAY_VERSION" /bin/bash "${RAY_PACKAGES[@]}"; }
install_oldest-ray-image() {
  conda_image oldest-ray "rayproject/ray:$OLDEST_RAY_VERSION" /bin/bash "${OLDEST_RAY_PACKAGES[@]}"
}
install_redis-image() { conda_image redis local/redis:1 redis-server "${REDIS_PACKAGES[@]}"; }
install_traefik-image() { conda_image traefik local/traefik:1 traefik "${TRAEFIK_PACKAGES[@]}"; }
