# shellcheck shell=bash
# Shared by the set-up scripts.

# One version for everyone: clang-format's output differs between releases.
# shellcheck disable=SC2034
readonly llvm=22

say() { printf '%s\n' "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

# apt_install PACKAGE...: installs those that are missing.
apt_install() {
  local package missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    say "No apt-get here. If the next step fails, install your system's equivalents of: $*"
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if [[ $(id -u) != 0 ]]; then
    command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "Installing with apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# conda_install PREFIX SPEC...: fails if there is no conda client, or it cannot supply them all.
conda_install() {
  local prefix=$1 client verb=create
  shift
  for client in micromamba mamba conda; do
    command -v "$client" >/dev/null || continue
    if [[ -d $prefix/conda-meta ]]; then verb=install; fi
    say "Installing from conda-forge with $client: $*"
    "$client" "$verb" --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >/dev/null
    return
  done
  return 1
}
