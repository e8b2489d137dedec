"""An installation works without the build tree, and wherever it is moved."""

import os
import shlex
import subprocess
from pathlib import Path

from command import SOURCE, find_single_file, get_make_variable, numzoo


def test_the_command_finds_its_library_and_plugins(relocated_installation):
    program = find_single_file(relocated_installation, "bin/numzoo")
    assert numzoo("formats", program=program) == numzoo("formats")
    assert str(relocated_installation) in subprocess.check_output(
        ["ldd", program], text=True
    )
    numzoo("plugin", "new", "mine", program=program)
    assert Path("mine.c").exists()


def test_a_program_builds_through_pkg_config(relocated_installation):
    description = find_single_file(relocated_installation, "numzoo.pc")
    prefix = f"--define-variable=prefix={relocated_installation}{get_make_variable('prefix')}"
    flags = subprocess.check_output(
        ["pkg-config", prefix, "--cflags", "--libs", description], text=True
    )
    compiler = [
        *shlex.split(get_make_variable("CC")),
        "-std=c11",
        "-Wall",
        "-Wextra",
        "-Werror",
    ]
    subprocess.run(
        [*compiler, SOURCE / "tests/cli/client.c", *shlex.split(flags)], check=True
    )
    environment = os.environ | {"LD_LIBRARY_PATH": str(description.parents[1])}
    assert numzoo(program="./a.out", env=environment) == "0.5\n"
