#!/bin/bash
# Runs in the guest at each boot, before the kubelet.
set -euo pipefail

ip address add 10.96.0.15/24 dev eth0
ip link set eth0 up
ip route add default via 10.96.0.2
iptables --table nat --append POSTROUTING --out-interface eth0 --jump MASQUERADE

if [[ ! -e /var/lib/containerd/imported ]]; then
  for image in /seed/*.tar; do ctr --namespace k8s.io images import "$image"; done
  touch /var/lib/containerd/imported
fi

# Otherwise what the kubelet finds after a power cut would differ from run to run.
sync
mount -o remount,sync /
mount -o remount,sync /var/lib/kubelet
