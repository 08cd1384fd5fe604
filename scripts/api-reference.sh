#!/usr/bin/env bash
# Usage: api-reference.sh [--check]
# Writes docs/reference/api.md from crds/, or fails if it is out of date.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh

apt_install python3-yaml
# Debian's package serves Debian's Python, which need not be first on PATH.
page=$(/usr/bin/python3 scripts/api_reference.py)
if [[ ${1:-} != --check ]]; then
  echo "$page" >docs/reference/api.md
elif [[ $page != "$(<docs/reference/api.md)" ]]; then
  say 'docs/reference/api.md is out of date; run "make generate"'
  exit 1
fi
