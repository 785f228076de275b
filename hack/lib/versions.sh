# shellcheck shell=bash disable=SC2034
# Everything that the scripts install. Changing a version installs it anew on next use.

CONTROLLER_GEN_VERSION=v0.23.0
