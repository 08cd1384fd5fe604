#!/usr/bin/env bash
# Usage: fuzz.sh DIR [SECONDS]
# Fuzzes each parser under ASan and UBSan, keeping corpora and findings in DIR. An input fails if it takes
# the process past 512 MiB, or takes more than 10 seconds.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh

readonly folder=$1 seconds=${2:-60}
apt_install "clang-$llvm" "libclang-rt-$llvm-dev"
mkdir -p "$folder"
"clang++-$llvm" -std=c++20 -O1 -g1 -I. -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
  tests/fuzz/parsers.cpp base/{json*,quantity,text,time,yaml*}.cpp clients/kube/framing.cpp core/progress/*.cpp \
  -lfmt -lre2 -lyaml-cpp -labsl_strings -labsl_throw_delegate -labsl_time -labsl_time_zone -o "$folder/parsers"

# fuzz PARSER MAX_BYTES SEED...: each seed is a printf %b string.
fuzz() {
  local parser=$1 max_bytes=$2 index=0 seed
  shift 2
  mkdir -p "$folder/$parser"
  for seed in "$@"; do
    printf '%b' "$seed" >"$folder/$parser/seed$index"
    index=$((index + 1))
  done
  say "$parser"
  # By default, ASan's quarantine of freed memory would take half of the cap.
  ASAN_OPTIONS=quarantine_size_mb=32 FUZZ_PARSER=$parser "$folder/parsers" -max_total_time="$seconds" \
    -max_len="$max_bytes" -rss_limit_mb=512 -timeout=10 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
    -artifact_prefix="$folder/" "$folder/$parser"
}

fuzz quantities 512 1.5Gi 500m 8B 1e-3
fuzz durations 512 1h30m 1.5d 250ms 2027-01-02T03:04:05.5+01:00
fuzz framing 512 '{"a":[1]}\n{}\n'
fuzz json 4096 '{"items":[{"skip":[1,{}],"a":"\\u00e9"},[2.5e3]],"b":{"items":[{"c":null},true,-1]}}'
fuzz logs 2048 '\r 10%|#| 1/10 [00:01<00:09,  1.00it/s]\rEpoch 1: 90%|#| 9/10 [00:21<00:01,  2.00s/it]\n' \
  'Epoch 1/2\n5/9 [==>..] - ETA: 12s - loss: 1\n9/9 - 3s - 30ms/step - loss: 1\n' \
  '2027-01-02T03:04:05Z completed step: 1, seconds\n2027-01-02T03:05:05Z  iteration 5/ 9 | step 7\n'
# yaml-cpp is not instrumented, so the seeds have to show the fuzzer its syntax.
fuzz yaml 4096 '{"kind": "List", "items": [{"a": 1}, null]}\n' \
  'a: &a {x: 1_000, z: [yes, ~, 2.5]}\nb:\n  <<: [*a]\n  c: *a # note\n' \
  '%YAML 1.1\n%TAG !e! tag:e,\n---\n- !e!t a\n- !!str 1\n- ? k\n  : v\n...\n---\n- - b\n' \
  "a: |+2\n  one\n\nb: >-\n  two\nc: 'it''s'\r\n" 'a: "\\x41\\u00e9\\n\\\n  b"\n' \
  '- &a [1, 1]\n- &b [*a, *a]\n- [*b, *b]\n' '\xef\xbb\xbfa: 1' '\xff\xfea\x00:\x00 \x001\x00'
