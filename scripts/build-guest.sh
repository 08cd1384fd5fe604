#!/usr/bin/env bash
# Usage: build-guest.sh DIR
# Installs QEMU, and builds in DIR what the guests of `make kubelet-test` boot from: a kernel, an initrd, and a Debian
# disk with containerd and a kubelet. DIR/busybox and DIR/python are the roots of the images that their pods run.
# Nothing is built again until this script or tests/kubelet/guest changes.
set -euo pipefail
(($# == 1)) || { echo "usage: $0 DIR" >&2 && exit 1; }
out=$(realpath --canonicalize-missing "$1")
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh

readonly kubernetes=1.34 overlay=tests/kubelet/guest
readonly packages=(linux-image-cloud-amd64 systemd-sysv dbus udev containerd runc containernetworking-plugins
  iproute2 iptables busybox-static python3)
readonly root=$out/root

[[ $(uname -m) == x86_64 ]] || die "the guest can be built only on x86-64"
apt_install qemu-system-x86 qemu-utils e2fsprogs socat
recipe=$(git ls-files -z --cached --others scripts/build-guest.sh "$overlay" | sort -z | xargs -0 sha256sum)
[[ -f $out/recipe && $(<"$out/recipe") == "$recipe" ]] && exit
[[ $(id -u) == 0 ]] || die "building the guest's disk needs root; run: sudo $0 $out"

apt_install mmdebstrap
rm -rf --one-file-system "$out"/{recipe,root,root.img,busybox,python}
mkdir -p "$out"
[[ -x $out/conda/bin/kubelet ]] || conda_install "$out/conda" "kubernetes-node=$kubernetes" ||
  die "the kubelet comes from conda-forge, which needs micromamba, mamba or conda"

say "Building the guest in $out"
mmdebstrap --quiet --variant=apt --include="${packages[*]}" bookworm "$root"
cp --recursive "$overlay/." "$root"
install "$out/conda/bin/kubelet" "$root/usr/local/bin"
mkdir -p "$root/seed" "$root/var/lib/kubelet"
rm "$root/etc/hostname" # it comes from the kernel's command line
: >"$root/etc/resolv.conf"
echo '127.0.0.1 localhost' >"$root/etc/hosts"
systemctl() { chroot "$root" systemctl --quiet "$@"; }
systemctl enable kubelet operator-log
systemctl mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer fstrim.timer getty.target \
  serial-getty@ttyS0.service
cp "$root"/boot/vmlinuz-* "$out/kernel"
cp "$root"/boot/initrd.img-* "$out/initrd"

install -D "$root/bin/busybox" "$out/busybox/bin/busybox"
chroot "$out/busybox" /bin/busybox --install -s /bin

# Compiling the standard library at each start would take an emulated processor most of a minute.
chroot "$root" python3 -m compileall -q /usr/lib/python3.11
mkdir "$out/python"
cp --archive "$out/busybox/bin" "$out/python"
{
  echo usr/bin/python3 usr/lib/python3.11
  chroot "$root" sh -c 'ldd /usr/bin/python3 /usr/lib/python3.11/lib-dynload/*.so' | grep -oP '\s/\K\S+' | sort -u
} | xargs chroot "$root" tar --create --exclude=sitecustomize.py --dereference --hard-dereference --directory=/ |
  tar --extract --directory "$out/python"

mke2fs -q -t ext4 -d "$root" "$out/root.img" 3G >/dev/null
rm -rf --one-file-system "$root"
printf '%s\n' "$recipe" >"$out/recipe"
