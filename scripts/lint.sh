#!/usr/bin/env bash
# Usage: lint.sh BUILD_DIR [--fix]
# Runs every linter, installing those that are missing. --fix only reformats.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh

build=$(realpath "$1")
linters=$build/tools/linters
PATH=$PATH:$linters/bin

apt_install "clang-format-$llvm" "clang-tidy-$llvm" git shellcheck
if ! command -v ruff >/dev/null || ! command -v mypy >/dev/null; then
  if ! conda_install "$linters" ruff mypy; then
    apt_install python3-venv
    say "Installing with pip: ruff mypy"
    python3 -m venv "$linters"
    "$linters/bin/pip" install --quiet ruff mypy
  fi
fi

# each PATTERN... -- COMMAND...: runs the command on the project's files that match.
each() {
  local patterns=()
  while [[ $1 != -- ]]; do patterns+=("$1") && shift; done
  shift
  git ls-files -z --cached --others --exclude-standard -- "${patterns[@]}" | xargs -0 "$@"
}

if [[ ${2:-} == --fix ]]; then
  each '*.cpp' '*.h' -- "clang-format-$llvm" -i
  ruff format --quiet .
  exit
fi

say "include check"
python3 scripts/check_includes.py .
say "clang-format"
each '*.cpp' '*.h' -- "clang-format-$llvm" --dry-run --Werror
say "shellcheck"
each '*.sh' .ci/run -- shellcheck --external-sources
say "ruff"
ruff check --quiet .
ruff format --quiet --check .
say "mypy"
each '*.py' ':!tests/' -- mypy
say "dashboards"
scripts/dashboards.sh --check
say "API reference"
scripts/api-reference.sh --check
say "clang-tidy"
# clang cannot read GCC's precompiled headers, and they would hide a missing include.
read -ra flags <<<"${CMAKE_FLAGS:-}"
cmake -S . -B "$build/lint" -G Ninja --log-level=WARNING "${flags[@]}" -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON
each '*.cpp' -- -n 1 -P "$(nproc)" "clang-tidy-$llvm" --quiet -p "$build/lint"
