# shellcheck shell=bash
# Sets up the node's new namespaces, so that nothing that Kubernetes does reaches the host.

isolate() {
  local dir
  mount --make-rprivate /
  remount_sys
  advertise_cpus
  mask_kernel_settings
  mask_resolver
  for dir in /var/lib /var/log; do mount -t tmpfs tmpfs "$dir"; done
  mount --make-rshared /
  echo node >/proc/sys/kernel/hostname
  create_network
}

# A new /sys shows the node's own network devices and cgroups.
remount_sys() {
  local hierarchies dir type options
  hierarchies=$(awk '$3 ~ /^cgroup/ && $2 ~ "^/sys/fs/cgroup" {print $2, $3, $4}' /proc/mounts)
  umount --recursive /sys
  mount -t sysfs sysfs /sys
  [[ $hierarchies == '/sys/fs/cgroup '* ]] || mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r dir type options; do
    mkdir -p "$dir"
    mount -t "$type" -o "$options" "$type" "$dir"
  done <<<"$hierarchies"
}

# The node advertises 32 CPUs, so that ordinary manifests fit on a small machine.
advertise_cpus() {
  local cpus=/sys/devices/system/cpu i
  mount -t tmpfs tmpfs $cpus
  echo 0-31 >$cpus/online
  [[ ! -d /sys/devices/system/node ]] || mount -t tmpfs tmpfs /sys/devices/system/node
  for i in {0..31}; do
    mkdir -p "$cpus/cpu$i/"{topology,cache}
    echo "$i" >"$cpus/cpu$i/topology/core_id"
    echo 0 >"$cpus/cpu$i/topology/physical_package_id"
  done
}

# The kubelet would set these for the whole host. It gets private copies.
mask_kernel_settings() {
  local key
  mount --bind /dev/null /dev/kmsg
  for key in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_max{keys,bytes}; do
    [[ -e /proc/sys/$key ]] || continue
    cat "/proc/sys/$key" >"$RUN/private/${key##*/}"
    mount --bind "$RUN/private/${key##*/}" "/proc/sys/$key"
  done
}

# Also replaces /run, into which systemd-resolved makes resolv.conf a link.
mask_resolver() {
  local target
  target=$(realpath -m /etc/resolv.conf)
  mount -t tmpfs tmpfs /run
  [[ $target != /run/* ]] || install -D /dev/null "$target"
  printf 'nameserver %s\nsearch svc.cluster.local cluster.local\n' "$NODE_IP" >"$RUN/private/resolv.conf"
  mount --bind "$RUN/private/resolv.conf" "$target"
}

create_network() {
  ip link set lo up
  ip link add node0 type bridge
  ip address add "$NODE_IP/24" dev node0
  ip link set node0 up
  ip route add "$SERVICE_CIDR" dev node0 # and no default route: any other address is unreachable
  echo 1 >/proc/sys/net/ipv4/ip_forward
}
