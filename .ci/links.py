"""Checks the layering of the built library with nm.

- No two directories depend on each other, directly or through others.
- Only sim/backend/ and cuda/ name a particular back end or test for a device.
- libnumzoo contains no code from cuda/.

usage: python .ci/links.py BUILD_DIRECTORY
"""

import graphlib
import itertools
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

LIBRARY_DIRECTORIES = "sim", "formats", "cuda"
DEVICE_DIRECTORIES = "sim/backend/", "cuda/"
BACKEND_TABLE = re.compile(r"nz_(cpu|cuda)_backend")
DEVICE_TEST = re.compile(
    r"(\.|->)on_device\b|\bnz_on_gpu\b|strn?(case)?cmp\(.*\"(cpu|cuda)"
)


def read_symbols(path: Path, *options: str) -> dict[str, str]:
    """Maps each symbol's name to its type in nm, which is U if it is undefined."""
    command = ["nm", "--portability", *options, str(path)]
    lines = subprocess.check_output(command, text=True).splitlines()
    return {name: kind for name, kind, *_ in map(str.split, lines)}


def read_objects(build: Path) -> dict[Path, dict[str, str]]:
    """Maps each source file to the global symbols of its objects, one for each CPU variant."""
    symbols: dict[Path, dict[str, str]] = defaultdict(dict)
    for directory in LIBRARY_DIRECTORIES:
        for path in sorted((build / directory).rglob("*.o")):
            parent = path.parent.parent if path.parent.name == ".libs" else path.parent
            # Automake puts "TARGET-" before the name of an object with its own flags.
            source = parent.relative_to(build) / f"{path.stem.split('-')[-1]}.c"
            if source.exists():
                symbols[source] |= read_symbols(path, "--extern-only")
    return symbols


def find_cycle(objects: dict[Path, dict[str, str]]) -> Iterator[str]:
    definitions = {
        name: source
        for source, symbols in objects.items()
        for name, kind in symbols.items()
        if kind != "U"
    }
    uses: dict[Path, dict[Path, str]] = defaultdict(dict)
    for source, symbols in objects.items():
        for name, kind in symbols.items():
            definition = definitions.get(name, source)
            if kind == "U" and definition.parent != source.parent:
                uses[source.parent][definition.parent] = (
                    f"{source} uses {name} of {definition}"
                )
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        yield "directories depend on each other:"
        yield from (f"  {uses[user][used]}" for used, user in itertools.pairwise(cycle))


def find_backend_references(objects: dict[Path, dict[str, str]]) -> Iterator[str]:
    for source, symbols in objects.items():
        if not str(source).startswith(DEVICE_DIRECTORIES):
            for name in filter(BACKEND_TABLE.fullmatch, symbols):
                yield f"{source} refers to {name}; expected a call of nz_get_backend()"


def find_device_tests() -> Iterator[str]:
    """A test of a struct's member leaves no symbol, so this reads the source."""
    for directory in LIBRARY_DIRECTORIES:
        for source in sorted(Path(directory).rglob("*.[ch]")):
            if str(source).startswith(DEVICE_DIRECTORIES):
                continue
            for number, line in enumerate(source.read_text().splitlines(), 1):
                if DEVICE_TEST.search(line):
                    yield f"{source}:{number}: tests for a device: {line.strip()}"


def find_cuda_code(objects: dict[Path, dict[str, str]], library: Path) -> Iterator[str]:
    linked = read_symbols(library)
    for source, symbols in objects.items():
        if source.parts[0] == "cuda":
            for name, kind in symbols.items():
                if kind != "U" and name in linked:
                    yield f"{library} links {name} of {source}"


def find_violations(build: Path) -> list[str]:
    objects = read_objects(build)
    if not any(BACKEND_TABLE.fullmatch(name) for s in objects.values() for name in s):
        return [f"{build}: no object has a back-end table; expected a complete build"]
    return [
        *find_cycle(objects),
        *find_backend_references(objects),
        *find_device_tests(),
        *find_cuda_code(objects, build / ".libs/libnumzoo.so"),
    ]


if __name__ == "__main__":
    sys.exit("\n".join(find_violations(Path(sys.argv[1]))) or 0)
