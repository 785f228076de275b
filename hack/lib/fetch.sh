# shellcheck shell=bash
# Gets packages into a folder of ours. Nothing is installed on the host.

conda_create() { # DIR [OPTION...] PACKAGE...
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
}

# apt with the host's sources but state of its own, in which nothing is installed yet.
private_apt() {
  local state=$DEV_HOME/apt
  mkdir -p "$state"/{lists,cache/archives}/partial
  touch "$state/status"
  apt-get --quiet --yes -o Dir::State::lists="$state/lists" -o Dir::State::status="$state/status" \
    -o Dir::State::extended_states="$state/extended_states" -o Dir::Cache="$state/cache" \
    -o APT::Sandbox::User=root -o Debug::NoLocking=true "$@"
}

# Unpacks packages with all that they depend on. No maintainer script runs, so no service starts.
unpack_debs() { # DIR PACKAGE[=VERSION]...
  local dir=$1 packages=("${@:2}") archives=$DEV_HOME/apt/cache/archives name deb
  grep -qsx VERSION_CODENAME=bookworm /etc/os-release || packages=("${packages[@]%%=*}")
  # A broken source that we do not need is no reason to stop; a missing package fails below.
  private_apt update || true
  rm -f "$archives"/*.deb
  private_apt install --download-only --no-install-recommends "${packages[@]}"
  for name in bin sbin lib lib64; do
    mkdir -p "$dir/usr/$name"
    ln -sfn "usr/$name" "$dir/$name"
  done
  for deb in "$archives"/*.deb; do
    dpkg-deb --fsys-tarfile "$deb" | tar -x -C "$dir" --keep-directory-symlink --exclude='./usr/share/'{doc,info,locale,man}
  done
  rm -f "$archives"/*.deb
}
