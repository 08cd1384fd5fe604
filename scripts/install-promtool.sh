#!/usr/bin/env bash
# Usage: install-promtool.sh DIR
# Puts promtool in DIR/bin: from PATH, else out of Debian's package, which would start a server if installed.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

(($# == 1)) || die "usage: $0 DIR"
mkdir -p "$1/bin"
target=$(cd "$1/bin" && pwd)/promtool
[[ -x $target ]] && exit
if found=$(command -v promtool); then
  ln -sf "$found" "$target"
  exit
fi

command -v apt-get >/dev/null || die "put promtool on PATH; it comes with Prometheus's releases"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
package=prometheus
if apt-cache show promtool >/dev/null 2>&1; then package=promtool; fi
say "Taking promtool from the package $package"
apt-get download -qq "$package" 2>/dev/null || die "cannot download $package; run: apt-get update"
dpkg-deb --extract ./*.deb .
install -m 755 usr/bin/promtool "$target"
