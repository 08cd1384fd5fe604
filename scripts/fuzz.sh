#!/usr/bin/env bash
# Usage: fuzz.sh DIR [SECONDS]
# Fuzzes each of our parsers under ASan and UBSan, keeping corpora and findings in DIR.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh

apt_install "clang-$llvm" "libclang-rt-$llvm-dev"
mkdir -p "$1"
"clang++-$llvm" -std=c++20 -O1 -g1 -I. -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
  tests/fuzz/parsers.cpp base/{json,json_sieve,quantity,text,time}.cpp clients/kube/framing.cpp \
  -lfmt -labsl_strings -labsl_time -labsl_time_zone -o "$1/parsers"

declare -rA seeds=([quantities]='1.5Gi 500m 8B 1e-3' [durations]='1h30m 1.5d 250ms 2027-01-02T03:04:05.5+01:00' [framing]='{"a":[1]}\n{}\n')
for parser in "${!seeds[@]}"; do
  mkdir -p "$1/$parser"
  read -ra words <<<"${seeds[$parser]}"
  for index in "${!words[@]}"; do printf '%b' "${words[index]}" >"$1/$parser/seed$index"; done
  say "$parser"
  FUZZ_PARSER=$parser "$1/parsers" -max_total_time="${2:-60}" -max_len=512 -verbosity=0 -print_final_stats=1 \
    -artifact_prefix="$1/" "$1/$parser"
done
