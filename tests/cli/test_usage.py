"""Arguments, help, exit statuses, and the commands that describe formats."""

import os
import re

import numpy as np
import pytest
from command import numzoo, run_expecting_error

COMMANDS = ["sweep", "compare", "round", "quantize", "dequantize"]
COMMANDS += ["formats", "explain", "verify", "report", "merge", "plugin"]
ROUND = ["round", "e4m3", "x.npy", "-o", "out.npy"]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_an_example(command):
    assert f"\n  {command} " in numzoo("--help")
    assert f"Example:\n  numzoo {command} " in numzoo(command, "--help")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a command"),
        (["swep"], "sweep"),
        (["round", "e4m3"], "usage: numzoo round SPEC IN"),
        (ROUND[:3], "-o rounded.npy"),
        (ROUND[:4], "-o needs a value"),
        ([*ROUND, "extra"], "unexpected 'extra'"),
        ([*ROUND, "--update"], "no option '--update' (allowed: --output"),
        ([*ROUND, "-f", "nf4"], "no option '-f'"),
        ([*ROUND, "--a\nb"], "no option"),
        ([*ROUND, "-o", "other.npy"], "twice"),
        ([*ROUND, "--threads", "0"], "from 1 to"),
        ([*ROUND, "--seed", "-1"], "from 0 to"),
        ([*ROUND, "--axis", "1x"], "N an integer from -32 to 31, not '1x'"),
        ([*ROUND, "--name", "w"], "no name"),
        ([*ROUND, "--device", "cuda:999"], "device cuda:999"),
        ([*ROUND, "--device", "gpu"], "auto, cpu, cuda"),
        ([*ROUND[:4], "absent/out.npy"], "absent/out.npy"),
        (["compare", "owner/model"], "If it is a hub name, download it first"),
        (["round", "e4m3", "absent.npy", "-o", "out.npy"], "absent.npy: No such file"),
        (["compare", "x.npy", "--name", "a" + "é" * 50], "é?'"),
        (["round", "e4m3", ".", "-o", "out.npy"], "expected a model directory"),
        (["round", "block_fp:widht=4", *ROUND[2:]], "width"),
        (["quantize", "x.npy", "-o", "codes.h5"], "SPEC and IN"),
        (["quantize", "e2m1", "x.npy", "-o", "codes.h5"], "NaN"),
        (["dequantize", "x.npy", "-o", "out.npy"], "numzoo quantize"),
        (["sweep", "x.npy", "-o", "results.h5"], "not an experiment"),
        (["report", "x.npy"], "numzoo sweep"),
        (["report", "x.npy", "--as", "xml"], "table, csv"),
        (["compare", "x.npy", "-f", "mxfp44"], "mxfp4"),
        (["compare", "x.npy", "-o", "table.csv"], "writes a .h5 file, not .csv"),
        (["explain", "e4m3", "1,5"], "not a number"),
        (["verify", "mxfp44"], "mxfp4"),
    ],
    ids=str,
)
def test_bad_usage(arguments, message):
    np.save("x.npy", np.array([1, np.nan], "f4"))
    assert message in run_expecting_error(*arguments)


def test_an_unknown_cpu_variant_is_refused():
    assert "NUMZOO_ISA" in run_expecting_error(
        "formats", env=os.environ | {"NUMZOO_ISA": "z80"}
    )


def test_a_failed_write_to_standard_output_is_a_failure():
    with open("/dev/full", "w") as full:
        assert "standard output" in run_expecting_error(
            "formats", status=1, stdout=full
        )


def test_formats():
    assert {"block_minifloat", "nvfp4", "posit"} <= set(
        numzoo("formats").replace(",", " ").split()
    )
    assert "448" in numzoo("formats", "e4m3")
    assert "an integer from 2 to 32; required" in numzoo("formats", "posit")


def test_explain_takes_negative_values():
    text = numzoo("explain", "e4m3", "-1.3", "--threads", 1, "-inf", "-.3")
    assert all(value in text for value in ("-1.25", "-448", "-0.3125"))


def test_a_space_separated_list_keeps_its_numbers_separate():
    """As NumPy prints an array."""
    np.save("x.npy", np.ones(2, "f4"))
    spec = "codebook:values=[ 1  2 , 3\t4 ]"
    assert " codebook:values=[1,2,3,4] " in numzoo("compare", "x.npy", "-f", spec)
    assert " ok " in numzoo("verify", spec)


def test_long_lists_with_a_common_prefix_have_distinct_labels():
    np.save("x.npy", np.ones(2, "f4"))
    specs = [f"codebook:values={[*range(30), last]}" for last in (30, 31)]
    table = numzoo("compare", "x.npy", "-f", specs[0], "-f", specs[1])
    assert len(set(re.findall(r"codebook:\S{,60} ", table))) == 2
    assert " ok " in numzoo("verify", specs[0])


def test_verify():
    report = numzoo("verify", "e2m1", "log", "--max-width", 4, "--seed", 1)
    assert "e2m1" in report
    assert "log" in report
