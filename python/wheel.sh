#!/bin/sh
# Writes a wheel that carries every library that it needs, but for CUDA's and MPI's, to the given
# directory or else dist/.
set -eu
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python3 -m venv "$work"
"$work/bin/pip" install -q --no-compile 'auditwheel>=6.2' patchelf
"$work/bin/pip" wheel -q --no-deps --wheel-dir "$work" .
PATH=$work/bin:$PATH auditwheel repair --strip --exclude 'libcu[db]*' --exclude 'libmpi*' \
    --wheel-dir "${1:-dist}" "$work"/numzoo-*.whl
