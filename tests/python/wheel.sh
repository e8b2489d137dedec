#!/bin/sh
# Repairs a wheel, and tries it in the environment that run.sh made.
set -eu
cd "$(dirname "$0")/../.."

directory=$PWD/build/python-tests
rm -rf build/wheel
NUMZOO_BUILD=build python/wheel.sh build/wheel
"$directory/bin/python" -m pip install -q --no-deps --force-reinstall --root-user-action ignore build/wheel/*.whl
ldd "$directory"/lib/python3*/site-packages/numzoo/_install/bin/numzoo >build/wheel/libraries
if grep -E 'not found|hdf5|blas|gsl|mpfr|gomp' build/wheel/libraries | grep -v numzoo.libs; then
    echo 'The wheel needs those libraries from the system.' >&2
    exit 1
fi
exec "$directory/bin/python" -m pytest -q -p no:cacheprovider tests/python -k 'sweeps or shares_a_process'
