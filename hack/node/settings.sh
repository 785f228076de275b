# shellcheck shell=bash disable=SC2034
# What hack/cluster and the node's own processes agree on.

# shellcheck source=hack/lib/base.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib/base.sh"

PORT=${REMORA_DEV_PORT:-26443}
[[ $PORT =~ ^[1-9][0-9]{0,4}$ && $PORT -le 65535 ]] || die "REMORA_DEV_PORT must be a port number, not \"$PORT\"."

RUN=$DEV_HOME/run-$PORT     # lasts until `down`
STORE=$DEV_HOME/store-$PORT # containerd's images, kept between runs

# These exist only inside the node's network namespace. test/e2e knows the node's address too.
NODE_IP=10.200.0.1 POD_CIDR=10.244.0.0/16 SERVICE_CIDR=10.96.0.0/16 API_SERVICE_IP=10.96.0.1

export REMORA_DEV_HOME=$DEV_HOME PATH=$TOOLS/node/bin:$BIN:$PATH:/usr/sbin:/sbin
export KUBECONFIG=$RUN/admin.conf KUBECACHEDIR=$RUN/kubectl-cache

await() { # SECONDS WHAT CMD...
  local deadline=$((SECONDS + $1))
  until "${@:3}" >/dev/null 2>&1; do
    if ((SECONDS >= deadline)) || [[ -e $RUN/failed ]]; then
      tail -n 20 "$RUN/log/node.log" >&2
      die "$2 did not come up." "The logs are in $RUN/log."
    fi
    sleep 0.3
  done
}
