"""The script that builds everything, in a directory where there is nothing to install or build."""

import os
import shutil
from pathlib import Path

import pytest
from command import SOURCE, run

PROGRAMS = {
    "bin/apt-get": "exit 1",
    "bin/dpkg-query": "echo install ok installed",
    "configure": "exit 1",
    "build/numzoo": "exit 0",
    "python/environment.sh": "exit 1",
}


@pytest.mark.parametrize(
    ("reason", "expected_text"),
    [
        ("this machine has no GPU", "built for the CPU alone: this machine has no GPU"),
        ("", "for CUDA with /some/nvcc\n"),
    ],
)
def test_quickstart_reports_whether_it_built_cuda(reason, expected_text):
    for name, line in PROGRAMS.items():
        path = Path(name)
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{line}\n")
        path.chmod(0o755)
    Path("build/Makefile").write_text(
        f"CUDA_STATUS = {reason}\nNVCC = /some/nvcc\nNVCCFLAGS = -O3\nall:\n"
    )
    shutil.copy(SOURCE / "quickstart", ".")
    search_path = f"{Path('bin').resolve()}:{os.environ['PATH']}"
    completed = run(program="./quickstart", env={"PATH": search_path})
    assert completed.returncode == 0, completed.stderr
    assert expected_text in completed.stderr
