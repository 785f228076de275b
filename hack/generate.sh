#!/usr/bin/env bash
# Regenerates deep copies, CRDs and RBAC rules from the Go source.
#
#   generate.sh           write them into the checkout
#   generate.sh --check   write nothing; fail if the checkout's differ
set -euo pipefail
cd "$(dirname "$0")/.."

. hack/lib/base.sh
controller_gen=$DEV_HOME/tools/controller-gen-$CONTROLLER_GEN_VERSION/bin/controller-gen
[[ -x $controller_gen ]] || GOBIN=${controller_gen%/*} go install "sigs.k8s.io/controller-tools/cmd/controller-gen@$CONTROLLER_GEN_VERSION"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
out=$scratch/out

"$controller_gen" paths=./api/... \
  object output:object:dir="$out/api/ray/v1" \
  crd:allowDangerousTypes=true,generateEmbeddedObjectMeta=true output:crd:dir="$scratch/crds"
go run ./hack/crds -types api/ray/v1 -in "$scratch/crds" -out "$out/charts/remora/crds"
if [[ -d internal ]]; then
  "$controller_gen" paths=./internal/... rbac:roleName=remora output:rbac:dir="$out/charts/remora/files"
fi

if [[ ${1-} != --check ]]; then
  cp -r "$out/." .
  exit
fi
stale=$(cd "$out" && find . -type f | while read -r file; do cmp -s "$file" "$OLDPWD/$file" || echo "  ${file#./}"; done)
[[ -z $stale ]] || { printf 'These files are stale; run "make generate":\n%s\n' "$stale" >&2; exit 1; }
