# shellcheck shell=bash disable=SC2034
# What every script starts from: the folders, the versions and the functions that print messages.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# Outside the checkout, so that clones share it and `git clean` spares it.
DEV_HOME=$(realpath -m "${REMORA_DEV_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/remora}")
BIN=$DEV_HOME/bin TOOLS=$DEV_HOME/tools IMAGES=$DEV_HOME/images

# shellcheck source=hack/lib/versions.sh
. "$ROOT/hack/lib/versions.sh"

say() { echo "==> $*" >&2; }

die() { # PROBLEM [ADVICE...]
  printf 'error: %s\n' "$1" >&2
  (($# < 2)) || printf '       %s\n' "${@:2}" >&2
  exit 1
}

usage() { # prints the script's opening comment
  sed -n '2,/^[^#]/s/^# \?//p' "$0" >&2
  exit 2
}
