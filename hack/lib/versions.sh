# shellcheck shell=bash disable=SC2034
# Everything that the scripts install. A changed version is installed on next use.

# Built from Go modules.
CONTROLLER_GEN_VERSION=v0.23.0
ETCD_VERSION=v3.6.5 # the packaged 3.4 sends no watch progress, so consistent watches time out on it
KUEUE_VERSION=v0.17.8
SCHEDULER_PLUGINS_VERSION=v0.34.1-devel # built on Kubernetes 1.34
VOLCANO_APIS_VERSION=v1.15.2

# From conda-forge.
KUBERNETES_VERSION=1.34.3
RAY_VERSION=2.54.0
OLDEST_RAY_VERSION=2.39.0
HELM_PACKAGES=(kubernetes-helm=4.2.0)
LINT_PACKAGES=(golangci-lint=2.12.2 shellcheck=0.11.0 actionlint=1.7.12)
JS_LINT_RUNTIME=nodejs=26.10.0
NODE_PACKAGES=(coredns=1.8.4 socat=1.8.1.3 openssl=3.6.5)
REDIS_PACKAGES=(redis-server=8.8.0)
TRAEFIK_PACKAGES=(traefik=3.7.1)
SEAWEEDFS_PACKAGES=(seaweedfs=4.18) # an S3 server
RAY_EXTRAS=(fastapi=0.136.3 starlette=1.6.0 uvicorn=0.48.0 watchfiles=1.1.1 # Serve
  pip=26.2.1 virtualenv=21.14.7)                                            # `pip` in a runtime env
RAY_PACKAGES=(python=3.11 "ray-default=$RAY_VERSION" "${RAY_EXTRAS[@]}")
# Its command line fails with click 8.3.
OLDEST_RAY_PACKAGES=(python=3.11 "ray-default=$OLDEST_RAY_VERSION" click=8.2.1 "${RAY_EXTRAS[@]}")

# From npm.
JS_LINT_PACKAGES=(eslint@10.17.0 @eslint/js@10.0.1 globals@17.15.1 typescript@7.1.2 prettier@3.10.3)

# From the host's distribution. The pins are Debian 12's and leave its security revisions free,
# since the archive drops the old ones. Another release has other versions, and gets its own.
RUNTIME_DEBS=('containerd=1.6.20*' 'runc=1.1.5*' 'containernetworking-plugins=1.1.1*'
  'iptables=1.8.9*' 'conntrack=1:1.4.7*' 'iproute2=6.1.0*')
PAUSE_DEBS=('busybox-static=1:1.35.0*')
# Not pinned: Debian replaces its Chromium every few weeks, and keeps no old one.
BROWSER_DEBS=(chromium fonts-inter fonts-dejavu-core)
# What manifests expect of a Ray image besides Ray.
BASE_DEBS=(base-files bash coreutils curl dash findutils grep gzip hostname libc-bin mawk openssl procps sed tar wget)
