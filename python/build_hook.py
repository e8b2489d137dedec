"""Puts the C library, its plugins, the command and the extension module into the wheel.

NUMZOO_BUILD names a configured build directory to take them from; else they are compiled afresh,
with any options for `configure` that NUMZOO_CONFIGURE holds.
"""

import os
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

COMPILER = shlex.split(os.environ.get("CC", "cc"))
BINDING_NAME = "_binding.abi3.so"


def run_command(*arguments: str | Path, directory: Path) -> None:
    try:
        subprocess.run(arguments, cwd=directory, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(
            f"numzoo: {error}\nBuilding needs a C compiler, Python's headers, the Autotools and the "
            "libraries that docs/python.md lists; ./quickstart installs them."
        ) from None


def configure_build(source: Path, scratch: Path) -> Path:
    if build_directory := os.environ.get("NUMZOO_BUILD"):
        return source / build_directory
    if (source / "config.status").exists():  # Automake then refuses any other directory
        return source
    if not (source / "configure").exists():
        run_command("autoreconf", "-i", directory=source)
    build = scratch / "build"
    build.mkdir()
    flags = os.environ.get("CFLAGS", "-O2")
    # A relative path, since Automake refuses one with a space.
    (scratch / "source").symlink_to(source)
    options = shlex.split(os.environ.get("NUMZOO_CONFIGURE", ""))
    run_command("../source/configure", f"CFLAGS={flags}", *options, directory=build)
    return build


def install_build(build: Path, scratch: Path, destination: Path) -> None:
    stage = scratch / "stage"
    job_count = len(os.sched_getaffinity(0))
    run_command(
        "make", "-s", f"-j{job_count}", "install", f"DESTDIR={stage}", directory=build
    )
    [command] = stage.rglob("bin/numzoo")
    shutil.rmtree(destination, ignore_errors=True)
    # A wheel holds no links, so the library is kept under its soname alone.
    unused = shutil.ignore_patterns(
        "*.la", "man", "pkgconfig", "libnumzoo.so", "libnumzoo.so.*.*"
    )
    shutil.copytree(command.parents[1], destination, ignore=unused)


def compile_binding(source: Path, destination: Path) -> None:
    package = destination.parent
    [library] = package.glob("_install/lib*/**/libnumzoo.so.0")
    run_command(
        *COMPILER,
        *("-std=gnu23", "-O2", "-Wall", "-shared", "-fPIC", "-fvisibility=hidden"),
        *("-Isim", "-isystem", sysconfig.get_path("include")),
        *sorted(source.glob("python/binding/*.c")),
        library,
        f"-Wl,-rpath,$ORIGIN/{library.parent.relative_to(package)}",
        *("-o", destination),
        directory=source,
    )


class NativeParts(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        source, scratch = Path(self.root), Path(self.scratch.name)
        editable = version == "editable"
        package = source / "python/numzoo" if editable else scratch
        install_build(configure_build(source, scratch), scratch, package / "_install")
        compile_binding(source, package / BINDING_NAME)
        for name in () if editable else ("_install", BINDING_NAME):
            build_data["force_include"][str(package / name)] = f"numzoo/{name}"
        build_data["pure_python"] = False
        build_data["tag"] = "cp310-abi3-" + sysconfig.get_platform().replace("-", "_")
