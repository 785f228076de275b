# shellcheck shell=bash
# What every script starts from: the folders, the versions and how to speak to the user.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# Outside the checkout, so that clones share it and `git clean` spares it.
DEV_HOME=${REMORA_DEV_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/remora}

# shellcheck source=hack/lib/versions.sh
. "$ROOT/hack/lib/versions.sh"

say() { echo "==> $*" >&2; }

die() {
  printf 'error: %s\n' "$1" >&2
  (($# < 2)) || printf '       %s\n' "${@:2}" >&2
  exit 1
}
