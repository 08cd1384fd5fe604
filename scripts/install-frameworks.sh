#!/usr/bin/env bash
# Usage: install-frameworks.sh DIR
# Installs what the example trainers import, into DIR/jax and DIR/pytorch: from conda-forge, else with pip.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

(($# == 1)) || die "usage: $0 DIR"
mkdir -p "$1"
root=$(cd "$1" && pwd)

# environment NAME CONDA_SPECS PIP_SPECS
environment() {
  local prefix=$root/$1 wanted="$2 | $3" conda_specs pip_specs
  [[ -f $prefix/installed && $(<"$prefix/installed") == "$wanted" ]] && return
  read -ra conda_specs <<<"$2"
  read -ra pip_specs <<<"$3"
  rm -rf "$prefix"
  if ! conda_install "$prefix" "${conda_specs[@]}"; then
    rm -rf "$prefix"
    apt_install python3-venv
    say "Installing with pip: $3"
    python3 -m venv "$prefix"
    "$prefix/bin/pip" install --quiet "${pip_specs[@]}"
  fi
  printf '%s\n' "$wanted" >"$prefix/installed"
}

# Apart, because sharing native libraries holds both frameworks back to old releases.
environment jax \
  'jax=0.10 jaxlib=*=cpu* orbax-checkpoint=0.11 optax prometheus_client' \
  'jax==0.10.* orbax-checkpoint==0.11.* optax prometheus-client'
environment pytorch \
  'python=3.12 pytorch=2.13.*=cpu* transformers=5 accelerate prometheus_client' \
  'torch==2.13.* transformers==5.* accelerate prometheus-client'
