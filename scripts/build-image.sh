#!/usr/bin/env bash
# Usage: build-image.sh TAG [BASE [PLATFORM]]
# Builds the operator's image with Docker if an engine runs, else with buildah.
# PLATFORM, such as linux/amd64, is that of the cluster's nodes. The default is this machine's.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh

arguments=(--tag "$1")
if [[ -n ${2:-} ]]; then arguments+=(--build-arg "BASE=$2"); fi
if [[ -n ${3:-} ]]; then arguments+=(--platform "$3"); fi
if docker info >/dev/null 2>&1; then
  docker build "${arguments[@]}" .
else
  command -v buildah >/dev/null || apt_install buildah
  buildah bud "${arguments[@]}" .
fi
