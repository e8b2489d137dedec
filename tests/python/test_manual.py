"""The README, the manual and the man page are correct: their examples run, taken from the pages.

Each page's examples run in order in one directory, on small mocks of the files that they name.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import mock_models
import numzoo
import pytest
import yaml
from installed import NUMZOO, SOURCE, check_output
from manual import PAGES, list_anchors, list_examples, read_prose

EXPERIMENT = """
tensors:
  x: {distribution: normal, shape: [2, 32, 4, 4]}
  k: {distribution: normal, shape: [4, 32, 3, 3]}
  m: {distribution: normal, shape: [4, 32]}
workloads:
  - {op: conv, input: x, weight: k}
  - {op: einsum, equation: "mk,nk->mn", input: m, weight: m}
formats: [int8, mxfp4, "block_fp:width=4..9"]
"""
C_PROGRAM = """#include <numzoo.h>
#include <stdio.h>
%s
int main(void) {
%s
}
"""
GPU_VARIABLES = "nz_error error; nz_format *format; void *stream, *device_pointer;"

# Mocks that run a Slurm step and MPI ranks on this machine.
LAUNCHERS = f"""
srun() {{ while [[ $1 == -* ]]; do shift; done; "$@"; }}
mpirun() {{ '{SOURCE}/tests/support/mpirun.sh' "$@"; }}
"""
# These install, build or time; so only the files and targets that they name are checked.
NOT_RUN = re.compile(
    r"(\w+=\S* )*(\./\S+|(build|tests|\.ci)/\S+|autoreconf|conda|cp|curl|git|make|pip|python3?|tar)( |$)"
)
SOURCE_PATH = re.compile(
    r"(?<![\w/.-])(?:\.ci|bench|cuda|docs|experiments|formats|notebooks|python|sim|tests)/[\w/.-]*\w"
)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def shorten_command(line):
    """Verifying a family, or the whole zoo, takes minutes."""
    line = re.sub(r"^numzoo verify(?= *($|#|--))", "numzoo verify e2m1", line)
    return re.sub(r"^numzoo verify posit\b", r"\g<0> --max-width 3", line)


class ExampleRunner:
    """Runs the examples of one page."""

    def __init__(self, prefix):
        self.prefix, self.exports, self.printed = prefix, "", ""
        shutil.copytree(SOURCE / "experiments", "experiments")
        mock_models.save_files()
        Path("experiment.yaml").write_text(EXPERIMENT)
        frame = numzoo.sweep("experiment.yaml", "results.h5")
        self.names = {"numzoo": numzoo, "frame": frame}

    def run_bash(self, script):
        path = f"{NUMZOO.parent}:{os.environ['PATH']}"
        self.printed = check_output(
            "-ec",
            f"{LAUNCHERS}{self.exports}{script}",
            program="bash",
            env=os.environ | {"PATH": path, "NVCC": ""},
        )

    def run_commands(self, text, _):
        for line in text.splitlines():
            if NOT_RUN.match(line):
                continue
            if line.startswith("export "):
                self.exports += line.replace("PREFIX", str(self.prefix)) + "\n"
            if written := re.search(r"^numzoo (sweep|merge).* -o (\S+)", line):
                Path(written[2]).unlink(missing_ok=True)
            self.run_bash(shorten_command(line))

    def run_sh(self, text, _):
        tasks = re.search(r"--array=1-(\d+)", text)
        self.run_bash(
            f"for SLURM_ARRAY_TASK_ID in {{1..{tasks[1] if tasks else 1}}}; do\n{text}done"
        )

    def run_output(self, text, _):
        lines = text.splitlines(), self.printed.splitlines()
        if mock_models.REAL_MODELS:
            assert lines[0] == lines[1]
        expected, actual = (
            next(line for line in side if "SQNR" in line).removesuffix("note").split()
            for side in lines
        )
        assert actual == expected

    def run_yaml(self, text, following):
        if "tensors:" in text:
            Path(re.search(r"\S+\.yaml", following)[0]).write_text(text)
        else:
            frame = numzoo.sweep(yaml.safe_load(EXPERIMENT) | yaml.safe_load(text))
            assert (frame["error"] == "").all()

    def run_c(self, text, following):
        if "int main" in text or "numzoo/module.h" in text:
            Path(re.search(r"\S+\.c\b", following)[0]).write_text(text)
            return
        on_gpu = "nz_set_device" in text
        Path("part.c").write_text(C_PROGRAM % (GPU_VARIABLES if on_gpu else "", text))
        flags = f"$(PKG_CONFIG_PATH={self.prefix}/lib/pkgconfig pkg-config --cflags --libs numzoo)"
        self.run_bash(f"cc -Wall -Werror part.c {flags}")
        assert on_gpu or "dB" in check_output(program="./a.out")

    def run_python(self, text, _):
        if "transformers" in text or "torch" in text:
            pytest.importorskip("torch")
        if "from_pretrained" in text:
            mock_models.save_gpt2("distilbert/distilgpt2", positions=128)
            Path("results.h5").unlink()
        exec(text, self.names)  # noqa: S102

    def run_text(self, *_):
        """Neither a command nor a program."""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The C library, as `make install` leaves it."""
    stage = tmp_path_factory.mktemp("stage")
    make = ["make", "-s", "-C", SOURCE / "build", "install", f"DESTDIR={stage}"]
    subprocess.run(make, check=True)
    [description] = stage.rglob("numzoo.pc")
    assert (description.parents[2] / "share/man/man1/numzoo.1").exists()
    description.write_text(
        description.read_text().replace("prefix=", f"prefix={stage}", 1)
    )
    return description.parents[2]


@pytest.mark.parametrize(
    "page", list(filter(list_examples, PAGES)), ids=lambda p: p.name
)
def test_examples(page, prefix):
    runner, blocks = ExampleRunner(prefix), list_examples(page)
    for index, (language, text) in enumerate(blocks):
        following = "".join(block.text for block in blocks[index + 1 :])
        getattr(runner, f"run_{language}")(text, following)


def test_the_examples_in_the_help(prefix):
    runner = ExampleRunner(prefix)
    runner.run_bash("numzoo sweep experiment.yaml --shard 1/1 -o shard-1.h5")
    page = (SOURCE / "docs/numzoo.1").read_text().replace("\\-", "-")
    blocks = re.findall(r"Example:\n.RS\n.EX\n(.*?).EE", page, re.DOTALL)
    assert len(blocks) == page.count("\n.SS ")
    for text in blocks:
        runner.run_commands(text.replace("--max-width 8", "--max-width 3"), "")


def test_the_man_page_is_made_from_the_help():
    page = check_output(SOURCE / "docs/man_page.py", NUMZOO, program=sys.executable)
    assert page == (SOURCE / "docs/numzoo.1").read_text(), "run docs/man_page.py"


def test_every_option_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    help_text = (SOURCE / "docs/numzoo.1").read_text().replace("\\-", "-")
    options = set(re.findall(r"--[a-z-]+", help_text)) - {"--output", "--format"}
    assert options - set(re.findall(r"--[a-z-]+", manual)) == set()


@each_page
def test_link_targets_exist(page):
    for path, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", read_prose(page)
    ):
        target = page.parent / path if path else page
        assert target.exists(), target
        assert not anchor or anchor in list_anchors(target)


@each_page
def test_the_files_and_targets_that_it_names_exist(page):
    makefile = (SOURCE / "build/Makefile").read_text()
    text = page.read_text()
    targets = re.findall(r"(?:`| {4}|&& )make (?:-\w \S+ )*([a-z][\w/-]*)", text)
    paths = [path for path in SOURCE_PATH.findall(text) if "NAME" not in path]
    for name in targets + [path for path in paths if not (SOURCE / path).exists()]:
        assert re.search(rf"^{name}(\$\(EXEEXT\))?:", makefile, re.MULTILINE), name


def test_the_release_files_name_this_version():
    citation = yaml.safe_load((SOURCE / "CITATION.cff").read_text())
    assert citation["version"] == numzoo.__version__
    newest = re.search(
        r"^## (\S+)", (SOURCE / "CHANGELOG.md").read_text(), re.MULTILINE
    )
    assert newest[1] == numzoo.__version__
