#!/usr/bin/env bash
# Installs the compiler and libraries that the build needs, where they are missing.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

apt_install ca-certificates ccache cmake curl dpkg-dev file g++ mold ninja-build openssl pkg-config python3 libre2-dev \
  libabsl-dev libcli11-dev libcpprest-dev libexpected-dev libfmt-dev libgmock-dev libgtest-dev libspdlog-dev \
  libssl-dev librapidcheck-dev libyaml-cpp-dev nlohmann-json3-dev prometheus-cpp-dev libcurl4-openssl-dev zlib1g-dev
