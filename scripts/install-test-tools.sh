#!/usr/bin/env bash
# Usage: install-test-tools.sh DIR
# Installs what only the tests need.
set -euo pipefail
scripts=$(dirname "$0")
# shellcheck source=scripts/lib.sh
source "$scripts/lib.sh"

command -v chromium >/dev/null || apt_install chromium
"$scripts/install-promtool.sh" "$1"
"$scripts/install-frameworks.sh" "$1"
