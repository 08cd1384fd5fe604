#!/usr/bin/env bash
# Usage: dashboards.sh [--check]
# Generates the chart's dashboards, or checks that they are current, and holds them against Grafana's schema.
set -euo pipefail
cd "$(dirname "$0")/../dashboards"
# shellcheck source=scripts/lib.sh
source ../scripts/lib.sh

command -v npm >/dev/null || apt_install nodejs npm
npm ci --silent --ignore-scripts --no-audit --no-fund
node generate.js "$@"
npx --no-install tsc --noEmit --strict --skipLibCheck --module preserve --moduleResolution bundler node_modules/.checked.ts
