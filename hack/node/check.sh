# shellcheck shell=bash
# Finds out beforehand whether this machine can run the cluster, and says what to do if not.

# shellcheck source=hack/node/cgroups.sh
. "$ROOT/hack/node/cgroups.sh"

check_machine() {
  local vm="Use a Debian 12 virtual machine, or install the chart on a cluster that you have (see README.md)." program memory_gb
  [[ $(uname -s) == Linux ]] || die "The cluster runs on Linux only." "$vm"
  ((EUID == 0)) || die "The cluster needs root, to make namespaces and run containers." "Run it again with: sudo env PATH=\"\$PATH\" make ..."
  for program in unshare nsenter setsid flock mount pgrep; do
    hash "$program" 2>/dev/null || die "$program is not on the PATH." "Install the packages util-linux, mount and procps."
  done
  unshare --mount --net --pid --cgroup --fork true 2>/dev/null ||
    die "This machine forbids new namespaces, as an unprivileged container does." "Run the container with --privileged." "$vm"
  check_cgroups || die "No writable cgroup offers the cpu, memory and pids controllers." \
    "In a container, run it with --privileged --cgroupns=host." "$vm"
  memory_gb=$(awk '$1 == "MemTotal:" {print int($2 / 1e6)}' /proc/meminfo)
  ((memory_gb >= 6)) || die "This machine has $memory_gb GB of memory, and Kubernetes with a Ray cluster needs 6."
  check_install_folder
}

check_install_folder() {
  local advice="Set REMORA_DEV_HOME to a short path on a local disk, such as /opt/remora-dev."
  case $DEV_HOME/ in
  /run/* | /var/lib/* | /var/log/*) die "The node has a /run, /var/lib and /var/log of its own, so it would not see $DEV_HOME." "$advice" ;;
  *[^A-Za-z0-9._/@+-]*) die "Not every program of the node accepts the characters in \"$DEV_HOME\"." "$advice" ;;
  esac
  ((${#RUN} <= 70)) || die "$DEV_HOME is too long a path for the Unix sockets below it." "$advice"
  mkdir -p "$DEV_HOME"
  case $(stat --file-system --format=%T "$DEV_HOME") in
  overlay* | nfs* | fuse*) die "containerd cannot keep images on the file system of $DEV_HOME." "$advice" ;;
  esac
}

check_port() {
  ! grep -qE "^ *[0-9]+: (0100007F|0+):$(printf %04X "$PORT") [0:]+ 0A" /proc/net/tcp* ||
    die "Port $PORT is in use." "Set REMORA_DEV_PORT to a free one."
}
