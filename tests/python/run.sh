#!/bin/sh
# Installs the package from the C build in build/, and tests that installation.
set -eu
cd "$(dirname "$0")/../.."

directory=$PWD/build/python-tests
# PyPI's PyTorch takes gigabytes. Without micromamba, the tests that need it say that they skipped.
if [ ! -x "$directory/bin/pip" ] && command -v micromamba >/dev/null; then
    micromamba create -q -y --no-pyc -p "$directory" -c conda-forge python=3.13 pip 'pytorch=*=cpu_generic*'
fi
python/environment.sh "$directory" -r tests/python/requirements.txt
unset NUMZOO_PLUGIN_PATH # the package must find its plugins by itself
exec "$directory/bin/python" -m pytest -q -rfEs -p no:cacheprovider tests/python "$@"
