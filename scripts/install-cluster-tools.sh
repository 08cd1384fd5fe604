#!/usr/bin/env bash
# Usage: install-cluster-tools.sh DIR
# Puts the sandbox's programs in DIR/bin: from PATH, else from conda-forge, else from each project's
# official release, checked against its published SHA-256.
# TRIMTAB_RELEASE_MIRROR=URL fetches https://HOST/PATH from URL/HOST/PATH instead.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

readonly kubernetes=1.34.3 helm=3.19.0 etcd=3.5.21 prometheus=2.53.4
declare -rA conda_spec=(
  [kube-apiserver]=kubernetes-server=${kubernetes%.*}
  [kube-controller-manager]=kubernetes-server=${kubernetes%.*}
  [kube-scheduler]=kubernetes-server=${kubernetes%.*}
  [kubectl]=kubernetes-client=${kubernetes%.*}
  [helm]=kubernetes-helm
  [etcd]=etcd
  [prometheus]=prometheus
)

(($# == 1)) || die "usage: $0 DIR"
mkdir -p "$1/bin"
root=$(cd "$1" && pwd)

download() {
  local url=https://$1
  if [[ -n ${TRIMTAB_RELEASE_MIRROR:-} ]]; then url=$TRIMTAB_RELEASE_MIRROR/$1; fi
  curl --fail --silent --show-error --location --retry 2 --output "$2" "$url" || die "cannot download $url"
}

install_release() {
  local tool=$1 arch file sums member=''
  case $(uname -m) in
    x86_64) arch=amd64 ;;
    aarch64) arch=arm64 ;;
    *) die "no release of $tool for $(uname -m); put it on PATH" ;;
  esac
  case $tool in
    helm)
      file=get.helm.sh/helm-v$helm-linux-$arch.tar.gz
      sums=$file.sha256sum member=linux-$arch/helm
      ;;
    etcd)
      file=github.com/etcd-io/etcd/releases/download/v$etcd/etcd-v$etcd-linux-$arch.tar.gz
      sums=${file%/*}/SHA256SUMS member=etcd-v$etcd-linux-$arch/etcd
      ;;
    prometheus)
      member=prometheus-$prometheus.linux-$arch/prometheus
      file=github.com/prometheus/prometheus/releases/download/v$prometheus/${member%/*}.tar.gz
      sums=${file%/*}/sha256sums.txt
      ;;
    *)
      file=dl.k8s.io/release/v$kubernetes/bin/linux/$arch/$tool
      sums=$file.sha256
      ;;
  esac

  say "Installing $tool from its official release: https://$file"
  download "$file" "$scratch/download"
  download "$sums" "$scratch/sums"
  local expected actual
  expected=$(awk -v name="${file##*/}" 'NF == 1 || $2 == name { print $1; exit }' "$scratch/sums")
  actual=$(sha256sum "$scratch/download")
  [[ ${actual%% *} == "$expected" ]] || die "the checksum of ${file##*/} is not the published one; $tool was not installed"

  if [[ -n $member ]]; then tar -xzf "$scratch/download" -C "$scratch" "$member"; fi
  rm -f "$root/bin/$tool"
  install -m 755 "$scratch/${member:-download}" "$root/bin/$tool"
}

missing=() specs=()
for tool in "${!conda_spec[@]}"; do
  [[ -x $root/bin/$tool ]] && continue
  if found=$(command -v "$tool"); then
    ln -sf "$(realpath --no-symlinks "$found")" "$root/bin/$tool"
  else
    missing+=("$tool")
    [[ " ${specs[*]} " == *" ${conda_spec[$tool]} "* ]] || specs+=("${conda_spec[$tool]}")
  fi
done
((${#missing[@]})) || exit 0

if conda_install "$root/conda" "${specs[@]}"; then
  for tool in "${missing[@]}"; do ln -sf "$root/conda/bin/$tool" "$root/bin/$tool"; done
else
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  for tool in "${missing[@]}"; do install_release "$tool"; done
fi
