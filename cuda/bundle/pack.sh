#!/bin/sh
# Packs the bundle for a machine with a GPU. Run by `make gpu-bundle`, in the build directory:
# pack.sh SOURCE_DIRECTORY ARCHIVE
set -eu
source=$1 archive=$2
name=$(basename "$archive" .tar.gz)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
bundle=$work/$name

# The Python package holds the command and the library. The tests look for the plugins beside
# themselves, so they join the library.
python3 -m venv "$work/venv"
NUMZOO_BUILD=$PWD "$work/venv/bin/pip" install -q --no-compile --no-deps --disable-pip-version-check \
    --target "$bundle/python" "$(realpath "$source")"
installed=$bundle/python/numzoo/_install
cp -R numzoo-plugins tests/cuda/test_gpu "$installed/lib"
find "$installed" -type f \( -name '*.so*' -o -name test_gpu -o -name numzoo \) -exec strip --strip-unneeded '{}' +

mkdir -p "$bundle/system" "$bundle/bench" "$bundle/tests"
cp "$source"/bench/gpu_*.py "$source/bench/pytorch_formats.py" "$bundle/bench"
cp "$source"/tests/python/*.py "$bundle/tests"
cp "$source/cuda/bundle/run.sh" "$source/LICENSE" "$bundle"

# The C and C++ libraries must be those that the machine's own driver runs with.
ldd .libs/libnumzoo.so.0 numzoo-plugins/blas/openblas.so tests/cuda/test_gpu |
    awk '$2 == "=>" { print $3 }' | sort -u |
    grep -Ev '/lib(c|m|dl|rt|pthread|resolv|mvec|stdc\+\+|gcc_s)\.so' |
    xargs cp -L -t "$bundle/system"

tar -czf "$archive" -C "$work" "$name"
megabytes=$(($(wc -c <"$archive") / 1000000))
echo "$archive: $megabytes MB. Unpack it beside a GPU and start run.sh."
[ "$megabytes" -lt 50 ] || { echo 'That is too large; the limit is 50 MB.' >&2 && exit 1; }
