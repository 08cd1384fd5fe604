#!/usr/bin/env bash
# Usage: image-root.sh PROGRAM DIR
# Makes DIR a root file system with the program, its libraries and their licences, and the CA roots.
set -euo pipefail
program=$1 root=$2

install -D --strip "$program" "$root/usr/bin/$(basename "$program")"
install -D -m 644 "$(dirname "$0")/../LICENSE" "$root/usr/share/doc/trimtab/LICENSE"
ldd "$program" | grep -o '/[^ ]*' | while read -r library; do
  install -D "$library" "$root$library"
  package=$(dpkg-query --search "*/$(basename "$(realpath "$library")")" | head -n 1)
  install -D -m 644 "/usr/share/doc/${package%%:*}/copyright" "$root/usr/share/doc/${package%%:*}/copyright"
done

# The second is where Debian's OpenSSL looks.
install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/ca-certificates.crt"
mkdir -p "$root/usr/lib/ssl"
ln -s /etc/ssl/certs/ca-certificates.crt "$root/usr/lib/ssl/cert.pem"
echo 'trimtab:x:65532:65532::/:/sbin/nologin' >"$root/etc/passwd"
