"""Checks that no code bypasses sim/base/scope.h or sim/base/parallel.h.

Every public function starts with NZ_ENTRY_SCOPE, and only sim/base starts OpenMP regions or
reads and sets OpenMP's thread count.

usage: python .ci/scopes.py [SOURCE_DIRECTORY]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LIBRARY_DIRECTORIES = "sim", "cuda", "formats"
# These do no floating-point arithmetic, no locale-dependent work and no long loop.
UNSCOPED_FUNCTIONS = re.compile(
    r"""nz_(\w+_(free|close|count|name)|version|set_threads|set_interrupt_callback
    |set_cuda_stream|device_warning|abandon_outputs|format_(spec|label|is_none)|stream_of
    |tensor_view|dtype_size|results_column|job_set_cache_limit)""",
    re.VERBOSE,
)
RAW_OPENMP = re.compile(
    r"\bomp\s+(parallel|for|teams|task\w*|sections|barrier)\b"
    r"|\bomp_(set_\w+|get_(max_threads|num_threads|thread_num))\b"
)
OPENMP_OWNERS = re.compile(
    r"sim/base/(parallel|threads)\.[ch]|sim/cpu/gemm/openblas_module\.c"
)


def find_unscoped_functions(sources: dict[str, str]) -> Iterator[str]:
    headers = "".join(sources[p] for p in sources if p.startswith("sim/numzoo/"))
    definitions = {
        name: (path, first_line)
        for path, text in sources.items()
        for name, first_line in re.findall(
            r"^(?:\w[\w *]*?)?\b(nz_\w+)\([^;{]*\{\n(.*)", text, re.MULTILINE
        )
    }
    for name in re.findall(r"^NZ_API [^(;]*?(\w+)\(", headers, re.MULTILINE):
        path, first_line = definitions.get(name, ("no definition found", ""))
        if first_line.strip() != "NZ_ENTRY_SCOPE;" and not UNSCOPED_FUNCTIONS.fullmatch(
            name
        ):
            yield f"{path}: the public function {name} must start with NZ_ENTRY_SCOPE"


def find_raw_openmp(sources: dict[str, str]) -> Iterator[str]:
    for path, text in sources.items():
        if not OPENMP_OWNERS.fullmatch(path):
            for match in RAW_OPENMP.finditer(text):
                line = text.count("\n", 0, match.start()) + 1
                yield f"{path}:{line}: '{match[0]}' bypasses sim/base/parallel.h"


def find_violations(root: Path) -> list[str]:
    sources = {
        str(path.relative_to(root)): path.read_text()
        for directory in LIBRARY_DIRECTORIES
        for path in sorted((root / directory).rglob("*.[ch]"))
    }
    return [*find_unscoped_functions(sources), *find_raw_openmp(sources)]


if __name__ == "__main__":
    sys.exit("\n".join(find_violations(Path(*sys.argv[1:]))) or 0)
