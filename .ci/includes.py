"""Checks that includes follow the table in docs/architecture.md, and form no cycle.

usage: python .ci/includes.py FILE...
"""

import graphlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

DIRECTORIES = re.findall(
    r"^\| `([\w/]+/)` \|", Path("docs/architecture.md").read_text(), re.MULTILINE
) + ["bench/", "tests/"]
PUBLIC_HEADER = "sim/numzoo.h"
INCLUDE_PATH = ".", "sim", "formats", "tests"


def get_directory(path: str) -> str:
    path = "sim/numzoo/" if path == PUBLIC_HEADER else path
    if matches := [name for name in DIRECTORIES if path.startswith(name)]:
        return max(matches, key=len)
    sys.exit(f"{path}: its directory is not in docs/architecture.md")


def find_includes(path: str) -> Iterator[str]:
    for name in re.findall(
        r'^# *include ["<](.+?)[">]', Path(path).read_text(), re.MULTILINE
    ):
        candidates = [Path(root, name) for root in (Path(path).parent, *INCLUDE_PATH)]
        yield from [os.path.normpath(file) for file in candidates if file.is_file()][:1]


def may_include(directory: str, header: str) -> bool:
    if directory == "sim/cli/":  # a client of the public API
        return header == PUBLIC_HEADER or get_directory(header) == directory
    return DIRECTORIES.index(get_directory(header)) <= DIRECTORIES.index(directory)


def find_violations(paths: list[str]) -> Iterator[str]:
    includes = {path: list(find_includes(path)) for path in paths}
    for path, headers in includes.items():
        directory = get_directory(path)
        for header in headers:
            if not may_include(directory, header):
                yield f"{path} may not include {header}"
    try:
        graphlib.TopologicalSorter(includes).prepare()
    except graphlib.CycleError as error:
        yield "includes form a cycle: " + " <- ".join(error.args[1])


if __name__ == "__main__":
    sys.exit("\n".join(find_violations(sys.argv[1:])) or 0)
