#!/bin/sh
# run.sh SECONDS [TARGET]...: fuzzes each parser for SECONDS, in the directory of `fuzzer`.
# `make fuzz` calls this. A crashing input is left there; each target's corpus is kept for next time.
set -eu
seconds=$1
shift
[ $# -gt 0 ] || set -- spec equation npy safetensors experiment
for target; do
    mkdir -p "corpus/$target"
    "${PYTHON:-python3}" "$(dirname "$0")/seeds.py" "$target" "corpus/$target"
    NUMZOO_FUZZ_TARGET=$target ./fuzzer -max_total_time="$seconds" -max_len=1024 -timeout=120 \
        -rss_limit_mb=4096 -artifact_prefix="$target-" "corpus/$target" 2>"$target.log" || {
        tail -n 60 "$target.log"
        exit 1
    }
    echo "$target: $(tail -n 1 "$target.log")"
done
