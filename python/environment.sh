#!/bin/sh
# Installs the package, from the C build in build/, into the Python environment DIRECTORY, which it
# makes if need be. Further arguments go to pip.
set -eu
cd "$(dirname "$0")/.."

directory=${1:?usage: python/environment.sh DIRECTORY [PIP ARGUMENTS]}
shift
[ -x "$directory/bin/pip" ] || PATH=/usr/bin:$PATH python3 -m venv "$directory"
NUMZOO_BUILD=build "$directory/bin/python" -m pip install -q --no-compile --root-user-action ignore . "$@"
