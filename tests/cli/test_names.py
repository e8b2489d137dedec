"""Users' names stay text wherever they are displayed, and tables align in any locale."""

import json
import os
import pty
import random
import subprocess
import unicodedata

import pytest
from command import (
    NUMZOO,
    normal,
    numzoo,
    read_columns,
    run,
    run_expecting_error,
    save_checkpoint,
    write_experiment,
)
from grids import SWEEP

CONTROLS = "\x1b\x7f\x85\x9b\u061c\u200f\u2028\u202e\u2066\u2069"
NAME = f"a{CONTROLS}z"
ESCAPED_NAME = "a" + "".join(f"\\u{ord(c):04x}" for c in CONTROLS) + "z"


def write_workloads(names):
    workloads = [{"name": name, "op": "relu", "input": "x"} for name in names]
    write_experiment({"x": normal(4, 32)}, workloads, ["int4"])


def assert_escaped(text):
    assert not set(text) & set(CONTROLS)
    assert ESCAPED_NAME in text


def test_tables_and_plans_escape_names():
    write_workloads([NAME, "plain"])
    assert_escaped(numzoo(*SWEEP, "--dry-run"))
    assert_escaped(numzoo(*SWEEP))
    latex = numzoo("report", "results.h5", "--as", "latex")
    assert_escaped(latex.replace("\\textbackslash{}", "\\"))
    records = numzoo("report", "results.h5", "--as", "json")
    assert not set(records) & set(CONTROLS)
    assert json.loads(records)[0]["workload"] == read_columns()["workload"][0] == NAME


def test_messages_and_notices_escape_names():
    save_checkpoint("model", {NAME: normal(32), "weight": normal(4, 32)})
    assert_escaped(run("compare", "model", "-f", "int4").stderr)
    assert_escaped(run_expecting_error("round", "int4", "model", "-o", "out.npy"))
    assert_escaped(run_expecting_error("compare", NAME))
    assert_escaped(run_expecting_error(NAME))
    assert_escaped(run_expecting_error("compare", "model", "--seed", NAME))
    assert "a??z" in run_expecting_error("compare", os.fsdecode(b"a\x9b\xe4z"))


def test_csv_on_a_terminal_escapes_names():
    write_workloads([NAME])
    numzoo(*SWEEP)
    controller, terminal = pty.openpty()
    command = [NUMZOO, "report", "results.h5", "--as", "csv"]
    subprocess.run(command, stdout=terminal, check=True)
    output = b""
    while output.count(b"\n") < 2:
        output += os.read(controller, 4096)
    os.close(terminal)
    os.close(controller)
    assert_escaped(output.decode())


def get_display_width(text):
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_wide_and_combining_characters_align(locale):
    generator = random.Random(1)
    characters = ["a", "ü", "e\u0301", "重", "み", "한", "Ａ", "\u202e", "\x9b"]
    write_workloads(
        "".join(generator.choices(characters, k=length)) for length in range(1, 16)
    )
    rows = numzoo(*SWEEP, env=os.environ | {"LC_ALL": locale}).splitlines()[1:]
    assert len(rows) == 15
    assert len({get_display_width(row.partition(" int4")[0]) for row in rows}) == 1
