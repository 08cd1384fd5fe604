#!/usr/bin/env bash
# Usage: build-release.sh COMMIT DIR
# Unpacks an earlier commit into DIR, and builds its operator in DIR/build.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh

apt_install git
if ! git cat-file -e "$1^{commit}" 2>/dev/null; then
  say "this checkout does not have commit $1; run \"git fetch --unshallow\""
  exit 1
fi
mkdir -p "$2"
git archive "$1" | tar --extract --directory "$2"
cmake -S "$2" -B "$2/build" -G Ninja -DBUILD_TESTING=OFF --log-level=WARNING
cmake --build "$2/build" --target trimtab-operator
