# shellcheck shell=bash
# Gives the node cgroups of its own, as near as possible to the caller's so that its limits apply.

cgroup_v2() { [[ -f /sys/fs/cgroup/cgroup.controllers ]]; }

# Prints the folder under which the node's cgroup goes, for each mounted hierarchy.
parent_cgroups() {
  if cgroup_v2; then
    # A cgroup that holds processes cannot pass controllers on, so this is often an ancestor.
    local dir
    dir=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
    until grep -sw cpu "$dir/cgroup.subtree_control" | grep -w memory | grep -qw pids; do
      [[ $dir == /sys/fs/cgroup/* ]] || return 1
      dir=${dir%/*}
    done
    echo "$dir"
    return
  fi
  local id controllers path hierarchy
  while IFS=: read -r id controllers path; do
    hierarchy=/sys/fs/cgroup/${controllers#name=}
    [[ $id != 0 ]] || hierarchy=/sys/fs/cgroup/unified
    [[ ! -d $hierarchy$path ]] || echo "$hierarchy$path"
  done </proc/self/cgroup
}

check_cgroups() {
  local parents dir
  parents=$(parent_cgroups) && [[ $parents ]] || return 1
  while read -r dir; do [[ -w $dir ]] || return 1; done <<<"$parents"
}

enter_own_cgroups() {
  local parent own file
  while read -r parent; do
    own=$parent/remora-dev-$PORT
    echo "$own" >>"$RUN/cgroups"
    mkdir -p "$own"
    if ! cgroup_v2 && [[ -f $parent/cpuset.cpus ]]; then
      for file in cpuset.cpus cpuset.mems; do cat "$parent/$file" >"$own/$file"; done
    fi
    echo $$ >"$own/cgroup.procs"
  done < <(parent_cgroups)
}

# On v2, empties the node's top cgroup so that it can pass its controllers on to the pods.
delegate_controllers() {
  cgroup_v2 || return 0
  local own
  own=$(<"$RUN/cgroups")
  mkdir "$own/init"
  echo $$ >"$own/init/cgroup.procs"
  sed -E 's/[^ ]+/+&/g' "$own/cgroup.controllers" >"$own/cgroup.subtree_control"
}
