# shellcheck shell=bash
# Makes image archives from folders.

pack_image() { # ROOTFS REF CONFIG_JSON ARCHIVE
  local dir layer
  dir=$(mktemp -d "$4.XXXXXX")
  chmod 755 "$1"
  layer=$(tar -C "$1" --numeric-owner -c . | tee "$dir/layer.tar" | sha256sum)
  cat >"$dir/config.json" <<JSON
{"architecture": "$(dpkg --print-architecture)", "os": "linux", "config": $3,
 "rootfs": {"type": "layers", "diff_ids": ["sha256:${layer%% *}"]}}
JSON
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$2\"], \"Layers\": [\"layer.tar\"]}]" >"$dir/manifest.json"
  tar -C "$dir" --remove-files -cf "$4" manifest.json config.json layer.tar
  rmdir "$dir"
}

# A shell and its usual tools, with what the packages' maintainer scripts would have added.
base_rootfs() { # ROOTFS
  unpack_debs "$1" "${BASE_DEBS[@]}"
  ln -sf mawk "$1/usr/bin/awk"
  ln -sf which.debianutils "$1/usr/bin/which"
  printf '%s\n' root:x:0:0::/root:/bin/bash ray:x:1000:100::/home/ray:/bin/bash >"$1/etc/passwd"
  printf '%s\n' root:x:0: users:x:100: >"$1/etc/group"
  echo 'hosts: files dns' >"$1/etc/nsswitch.conf"
  install -d -o 1000 -g 100 "$1/home/ray"
  install -d -m 1777 "$1/tmp"
}

# An image of conda-forge's packages, on the PATH of an unprivileged user.
conda_image() { # NAME REF COMMAND PACKAGE...
  local rootfs=$TOOLS/$1-image/rootfs prefix=/opt/$1
  base_rootfs "$rootfs"
  conda_create "$rootfs$prefix" --always-copy --no-pyc --relocate-prefix "$prefix" "${@:4}"
  if [[ -x $rootfs$prefix/bin/python ]]; then
    # Otherwise every process of every pod compiles Ray anew. Some sources are not meant to compile.
    "$rootfs$prefix/bin/python" -m compileall -qq -j 0 -s "$rootfs" -p / "$rootfs$prefix/lib" || true
  fi
  pack_image "$rootfs" "$2" "{\"User\": \"1000\", \"WorkingDir\": \"/home/ray\", \"Cmd\": [\"$3\"],
    \"Env\": [\"PATH=$prefix/bin:/usr/bin\", \"HOME=/home/ray\", \"RAY_USAGE_STATS_ENABLED=0\"]}" "$IMAGES/$1.tar"
  rm -rf "$rootfs"
}
