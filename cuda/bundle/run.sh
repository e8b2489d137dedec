#!/bin/sh
# Tests and times numzoo on this machine's first GPU: run.sh [STEP...]. By default it runs every step.
# It needs NVIDIA's driver and cuBLAS; it uses compute-sanitizer and PyTorch where they are there.
set -u
cd "$(dirname "$0")" || exit
python=${PYTHON:-python3}
installed=$PWD/python/numzoo/_install
export PATH="$PATH:/usr/local/cuda/bin" PYTHONPATH="$PWD/python${PYTHONPATH:+:$PYTHONPATH}"
export LD_LIBRARY_PATH="$installed/lib:$PWD/system${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export PYTHONUNBUFFERED=1 # a step that times out keeps what it has printed
export CK_FORK=no         # each new process takes a second to start CUDA
summary='' status=0

record_result() {
    summary="$summary$step: $1
"
}

# run_with_timeout SECONDS COMMAND...
run_with_timeout() {
    echo "== $step"
    timeout -k 2 "$@"
    case $? in
    0) record_result passed ;;
    124 | 137) record_result "FAILED to end within $1 s" && status=1 ;;
    *) record_result FAILED && status=1 ;;
    esac
}

run_sanitizer() {
    if command -v compute-sanitizer >/dev/null; then
        run_with_timeout 90 env NUMZOO_FEW_CASES=1 compute-sanitizer --tool "$step" \
            --error-exitcode 1 "$installed/lib/test_gpu"
    else
        record_result 'skipped, as compute-sanitizer is missing'
    fi
}

run_python() {
    if "$python" -c 'import importlib.util as u; assert all(map(u.find_spec, ["torch", "pandas", "pytest"]))' 2>/dev/null; then
        run_with_timeout 180 "$python" "$@"
    else
        record_result "skipped, as $python lacks PyTorch, pandas or pytest"
    fi
}

[ $# -gt 0 ] || set -- self-check cases memcheck racecheck python rounding points commands
for step; do
    case $step in
    self-check)
        run_with_timeout 20 "$installed/bin/numzoo" verify e2m1 --device cuda
        [ "$status" -eq 0 ] || break
        ;;
    cases) run_with_timeout 180 "$installed/lib/test_gpu" ;;
    memcheck | racecheck) run_sanitizer ;;
    python) run_python -m pytest -q -p no:cacheprovider --tb=short tests/test_*cuda.py ;;
    rounding | points) run_python "bench/gpu_$step.py" ;;
    commands) run_python bench/gpu_commands.py "$installed/bin/numzoo" ;;
    *) record_result 'unknown step; docs/gpu.md lists them' && status=2 ;;
    esac
done
printf '== summary\n%s' "$summary"
exit "$status"
